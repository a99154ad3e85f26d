"""Layers, references and measures, matched on one inventory. Every labelled request starts from these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import jax
import numpy as np

from rsajax.inputs._inventory import Inventory, match
from rsajax.inputs._mistakes import warn_of_bare_distances
from rsajax.inputs._pooling import conditions, crossed, folds_of, in_order, transformed, under_noise
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import DRAWS, Draws, Weights, shared
from rsajax.inputs._sides import NAN_POLICIES
from rsajax.inputs._sources import Source, layers_of
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side


@dataclass(frozen=True)
class Inputs:
    layers: list[Source]
    references: list[Source]
    measures: dict[str, Measure]  # with their controls matched
    protocol: Protocol
    inventory: Inventory
    resampler: Draws | None = None

    def resampled(self, over: str, seed: np.ndarray, sources: list[Source]) -> "Inputs":
        """The first of the sources puts the tokens of all in order."""
        resampler = DRAWS[over](seed, self.inventory, sources)
        return replace(self, inventory=resampler.inventory, resampler=resampler)

    def drawn(self, draws: Sequence[int]) -> Weights:
        return shared(self.resampler, lambda resampler, source: resampler.weights(source, draws))

    def halved(self, splits: Sequence[int]) -> Weights:
        """Each split's first half, and then each one's second."""
        return shared(
            self.resampler,
            lambda resampler, source: [
                np.vstack([h, ~h]).astype(int) for h in resampler.halves(source, splits)
            ],
        )

    def pooled(self, source: Source, index: int, omit: bool, weights: Weights | None = None) -> Side:
        """The conditions [draws, n, ...] of a layer (index 0) or a reference (index 1), by the protocol."""
        aggregate = self.protocol._aggregates[index]
        return conditions(source, self.inventory, aggregate, weights and weights(source), omit)

    def unpooled(self, source: Source) -> Side:
        """[1, rows, ...], category by category."""
        return in_order(source, self.inventory)

    def is_crossed(self, measure: Measure, source: Source, index: int) -> bool:
        return measure._crosses(index) and self.inventory.counts(source).max() > 1

    def side(self, measure: Measure, source: Source, index: int, weights: Weights | None = None) -> Side:
        """Pooled and seen; or cross-validated, which no pooled side would serve."""
        omit = measure.nan_policy == "omit"
        if not self.is_crossed(measure, source, index):
            return self.seen(measure, self.pooled(source, index, omit, weights), source, index)
        if index and self.protocol._changes_references:
            raise ValueError(f"{source.name} is cross-validated, so it cannot be transformed or standardised")
        folds = folds_of(source, self.inventory, measure, index)
        return measure._as_read(crossed(source, self.inventory, folds, weights and weights(source), omit))

    def seen(self, measure: Measure, side: Side, source: Source, index: int) -> Side:
        """Pooled conditions as a measure takes them: transformed, or under the noise of their tokens."""
        if self.is_crossed(measure, source, index):
            raise ValueError(
                "crossnobis cannot be made here; give this the RDMs of rsajax.crossnobis instead"
            )
        if index and self.protocol.reference_transform:
            labels = self.inventory.labels
            labels = labels if side.n == len(labels) else labels[self.inventory.codes(source)]
            return transformed(side, self.protocol.reference_transform, source.name, labels)
        measure._check_counts(side, index, source.name)
        estimates = measure._option("distance", index) == "mahalanobis"
        if (
            estimates
            and measure._option("precision", index) is None
            and self.inventory.counts(source).max() > 1
        ):
            return under_noise(side, source, self.inventory)
        return measure._as_read(side)


def strictest_policy(measures: Mapping[str, Measure]) -> str:
    return min((measure.nan_policy for measure in measures.values()), key=NAN_POLICIES.index)


def _warn_of_mistakes(
    layers: list[Source], references: list[Source], measures: Mapping[str, Measure]
) -> None:
    """One layer stands for its system. Tokens are not read."""
    firsts = ({own.name: own for own in side[::-1]} for side in (layers, references))
    sides = tuple(
        {name: None if own.has_tokens else own.read() for name, own in side.items()} for side in firsts
    )
    warn_of_bare_distances(*({name: own for name, own in side.items() if own} for side in sides))
    for measure in measures.values():
        measure._warn_of_squares(sides, [own.name for own in layers + references if own.may_be_squared])


def _check_shared(sources: list[Source], inventory: Inventory) -> None:
    """Unpooled tokens are matched by position, so their labels and clusters must run alike."""

    def columns(source: Source) -> tuple[np.ndarray, np.ndarray | None]:
        rows = inventory.flat(source)
        return inventory.codes(source)[
            np.argsort(rows)
        ], None if source.clusters is None else source.clusters[rows]

    distinct = list({id(source.labels): source for source in sources}.values())
    if bare := [source for source in distinct if not source.has_tokens]:
        raise ValueError(
            f"with aggregate=None every side needs the same tokens, but {bare[0].name.rstrip(',')} has none; "
            "pass rsajax.Tokens(values, labels), or pool the others"
        )
    for source in distinct[1:]:
        for name, a, b in zip(("labels", "clusters"), columns(distinct[0]), columns(source), strict=True):
            if a is not None and b is not None and not np.array_equal(a.astype(str), b.astype(str)):
                raise ValueError(
                    f"with aggregate=None every side needs the same tokens in the same order, but the {name} "
                    f"of {source.name} differ from those of {distinct[0].name.rstrip(',')}"
                )


def matched_inputs(
    layers: list[Source], references: list[Source], measures: Mapping[str, Measure], protocol: Protocol
) -> Inputs:
    protocol._check(references, list(measures.values()))
    controls = {
        name: [layers_of(rdm, f"a control of {name!r}", own.nan_policy)[0] for rdm in own._controls]
        for name, own in measures.items()
    }
    inventory = match([*references, *layers, *chain(*controls.values())], protocol.min_tokens)
    _warn_of_mistakes(layers or references, references, measures)
    n = len(inventory.labels)
    if protocol.aggregate is None:
        _check_shared([*references, *layers, *chain(*controls.values())], inventory)
        n = int(inventory.counts(references[0]).sum())
    widths, matched = [side[0].width or 1 for side in (layers or references, references)], {}
    repeats = [
        any(inventory.counts(own).max() > 1 for own in side) for side in (layers or references, references)
    ]
    for name, measure in measures.items():
        measure._check_crossed((repeats[0], repeats[1]))
        if own := [jax.tree.map(lambda leaf: leaf[0], conditions(rdm, inventory)) for rdm in controls[name]]:
            measure = measure._with(controls=tuple(map(measure._as_read, own)))
        matched[name] = measure._as_it_is_now(n, *widths)
    return Inputs(layers, references, matched, protocol, inventory)
