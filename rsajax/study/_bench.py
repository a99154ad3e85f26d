"""What all analyses of a comparison share: its pooled tokens, its chosen layers and its subsets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rsajax._threads import in_threads
from rsajax.conditions import _sources
from rsajax.conditions._inventory import match
from rsajax.conditions._pooling import conditions
from rsajax.conditions._protocol import AGGREGATES
from rsajax.conditions._resampling import TokenDraws
from rsajax.conditions._sources import Source
from rsajax.measures._checks import check_option, per_side
from rsajax.measures._measure import Measure
from rsajax.measures._platform import worker_count
from rsajax.sampling._random import random_table, seed_words
from rsajax.sampling._subsets import enumerate_subsets, sample_subsets
from rsajax.study._design import Design, members
from rsajax.study._scoring import WIDE, Stack, subset_scores

SPLITS = 4  # of the tokens into halves
Weights = Callable[[Source], list[np.ndarray]]  # for each category, [weightings, tokens]


class Unsupported(ValueError):
    """The data cannot support an analysis, for the reason given."""


class Pooled(NamedTuple):
    """The conditions under one weighting of the tokens."""

    systems: list[np.ndarray]  # each [n, d]
    reference: np.ndarray  # before its transform


class Bench:
    def __init__(
        self, systems: Any, reference: Any, design: Design, durations: Any, layers: Mapping[str, Any]
    ) -> None:
        self.design, self.given, self._fixed = design, _sources.by_name(systems, "system"), dict(layers)
        self.sources = _sources.system_layers(systems, "raise")
        self.reference, *others = _sources.references(reference, "raise").values()
        every = [self.reference, *self.sources.values()]
        if others or any(source.width is None for source in every):
            raise ValueError(
                "a study takes features and one reference; for RDMs or several references, use a sweep"
            )
        self.roles = {system: design.roles.get(system, "trained") for system, _ in self.sources}
        self.systems = list(self.roles)
        for name in design.gap:
            members(name, self.roles)
        for system, layer in self._fixed.items():
            check_option("system", system, self.systems)
            check_option(f"layer of {system}", layer, [own for name, own in self.sources if name == system])
        self.inventory, self._seed = match(every, design.protocol.min_tokens), seed_words(design.seed)
        self.durations = None if durations is None else np.asarray(durations, float)
        if self.durations is not None and {source.rows for source in every} != {self.durations.size}:
            raise ValueError("durations must have one value for each token, and all sides the same tokens")
        counts = np.array([self.inventory.counts(source) for source in every if source.has_tokens], int)
        self._can_split, self.resampler = bool(counts.size and counts.min() > 1), None
        if counts.size and counts.max() > 1:
            self.resampler = TokenDraws(self._seed, self.inventory, every)
            self.inventory = self.resampler.inventory
        self.labels = self.inventory.labels.astype(str)
        widths = [source.width or 0 for source in self.sources.values()]
        self.width = max((width for width in widths if width <= WIDE), default=0)
        self.aggregates = per_side("aggregate", design.protocol.aggregate, AGGREGATES)
        self.drawn, self.subset_scores = cache(self._drawn), cache(self._subset_scores)

    # Weightings of the tokens

    def resampling(self, draws: int) -> Weights:
        """The tokens as observed, and then that many bootstrap draws, if there are tokens to draw."""
        if (resampler := self.resampler) is None or not draws:
            return lambda source: [np.ones((1, count), int) for count in self.inventory.counts(source)]
        return self._shared(lambda source: resampler.weights(source, range(draws + 1)))

    def halving(self) -> Weights:
        """Each split's first half, and then each one's second."""
        if self.resampler is None or not self._can_split:
            raise Unsupported("it takes two tokens or more of every category")
        draws = self.resampler
        return self._shared(
            lambda s: [np.vstack([h, ~h]).astype(int) for h in draws.halves(s, range(SPLITS))]
        )

    def _shared(self, make: Weights) -> Weights:
        made: dict[object, list[np.ndarray]] = {}

        def weights(source: Source) -> list[np.ndarray]:
            if self.resampler is None or not source.has_tokens:
                return []
            if (key := self.resampler.key(source)) not in made:
                made[key] = make(source)
            return made[key]

        return weights

    def pool(
        self,
        weights: Weights,
        sources: Iterable[Source] | None = None,
        aggregates: tuple[str, str] | None = None,
    ) -> list[Pooled]:
        """For each weighting; by default of the systems at their layers, by the protocol."""
        first, second = aggregates or self.aggregates
        sources = [self.sources[own] for own in self.layers.items()] if sources is None else sources
        sides = [
            conditions(source, self.inventory, aggregate, weights(source)).values
            for source, aggregate in [(self.reference, second), *((source, first) for source in sources)]
        ]
        count = max(map(len, sides))
        y, *xs = (np.broadcast_to(side, (count, *side.shape[1:])) for side in sides)
        return [Pooled([x[k] for x in xs], y[k]) for k in range(count)]

    def _drawn(self, draws: int) -> list[Pooled]:
        return self.pool(self.resampling(draws))

    @property
    def observed(self) -> Pooled:
        return self.drawn(0)[0]

    @cached_property
    def halves(self) -> list[Pooled]:
        return self.pool(self.halving())

    # Scores

    def plane(self, reference: np.ndarray) -> np.ndarray:
        transform = self.design.protocol.reference_transform
        return reference if transform is None else np.asarray(transform(reference), float)

    def measure(self, name: str | None = None) -> Measure:
        return self.design.measures[name or self.design.measure]

    def score(
        self,
        pooled: Pooled,
        measure: str | None = None,
        masks: np.ndarray | None = None,
        single: bool = False,
    ) -> np.ndarray:
        """[systems] on the full inventory; or with `masks`, [masks, systems]."""
        y, standardize = self.plane(pooled.reference), self.design.protocol.standardize_reference
        scores = Stack(pooled.systems, self.width, single).scores(
            y, self.measure(measure), standardize, masks
        )
        return scores[0] if masks is None else scores

    def score_each(
        self, drawn: Sequence[Pooled], measure: str | None = None, single: bool = False
    ) -> np.ndarray:
        """[weightings, systems]. Each takes one core; the first goes alone, so that it compiles once."""
        score = partial(self.score, measure=measure, single=single)
        return np.array([score(drawn[0]), *in_threads(score, drawn[1:], worker_count())])

    def layer_sources(self, system: str) -> dict[Any, Source]:
        return {layer: source for (name, layer), source in self.sources.items() if name == system}

    @cached_property
    def layers(self) -> dict[str, Any]:
        chosen = dict(self._fixed)
        for system in self.systems:
            if system not in chosen:
                own = self.layer_sources(system)
                scores = self.score(self.pool(self.resampling(0), own.values())[0]) if len(own) > 1 else [0]
                chosen[system] = list(own)[np.argmax(np.nan_to_num(scores, nan=-np.inf))]
        return {system: chosen[system] for system in self.systems}

    def stand_at(self, names: Mapping[str, str]) -> None:
        """The best layers, by their names as text, where those are known already."""
        self._fixed = {system: layer for system, layer in self.sources if str(layer) == names[system]}

    def group(self, scores: np.ndarray, name: str) -> np.ndarray:
        """From [..., systems], a system's score, or a role's median."""
        return np.median(scores[..., [self.systems.index(own) for own in members(name, self.roles)]], axis=-1)

    def gap(self, scores: np.ndarray) -> np.ndarray:
        return self.group(scores, self.design.gap[0]) - self.group(scores, self.design.gap[1])

    def option(self, name: str, scores: Any, measure: str | None = None, **more: Any) -> pd.DataFrame:
        """The rows of one option of a choice, from its scores [draws, systems]."""
        draw, system = np.indices((len(scores), len(self.systems))).reshape(2, -1)
        columns = {"option": name, "measure": measure or self.design.measure, "draw": draw}
        return pd.DataFrame(
            columns | {"system": np.array(self.systems)[system], "score": np.ravel(scores), **more}
        )

    # Subsets

    def sizes(self, wanted: Iterable[int] | None = None) -> list[int]:
        """Those of the design, or those wanted, that leave a choice of categories."""
        wanted = list(self.design.sizes if wanted is None else wanted)
        if not (sizes := [size for size in wanted if size < len(self.labels)]):
            raise Unsupported(f"its {len(self.labels)} categories leave no choice of {min(wanted)}")
        return sizes

    def is_exact(self, size: int) -> bool:
        return comb(len(self.labels), size) <= self.design.subsets

    def subsets(self, size: int) -> np.ndarray:
        """All of them if the budget allows, and otherwise a sample."""
        n = len(self.labels)
        if self.is_exact(size):
            return enumerate_subsets(n, size, 0, comb(n, size))
        return sample_subsets(n, size=size, count=self.design.subsets, seed=self.design.seed)

    def over_subsets(self, pooled: Pooled, size: int, measure: str | None = None) -> np.ndarray:
        """[subsets, systems]"""
        y, standardize = self.plane(pooled.reference), self.design.protocol.standardize_reference
        rows, count = self.subsets(size), self.design.subsets
        return subset_scores(pooled.systems, y, self.measure(measure), standardize, rows, count)

    def _subset_scores(self, size: int) -> np.ndarray:
        return self.over_subsets(self.observed, size)

    def uniform(self, purpose: str, number: int, count: int) -> np.ndarray:
        """Draw `number` of a stream that is this purpose's and this inventory's alone, in (0, 1)."""
        words = random_table(self._seed, {f"{purpose}/{'/'.join(self.labels)}": count}, [number])
        return (words[0] + 0.5) / 2**32
