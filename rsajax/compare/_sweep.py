"""The labelled sweep: check the request, run it, keep the result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rsajax.arrays._checks import check_integer, check_option
from rsajax.arrays._devices import keeping_devices
from rsajax.backends._seam import Rows
from rsajax.engine import _limits
from rsajax.engine._chance import AnyRequest, observed_scores
from rsajax.engine._checkpoints import Workspace, run_in_folder
from rsajax.engine._description import describe, fingerprint
from rsajax.engine._loop import Sweep
from rsajax.engine._noise import with_matched_noise
from rsajax.engine._plan import balanced_over, inference_tables, planned, with_debiased
from rsajax.engine._strata import among_deals, scored_parts, subsets_above_chance
from rsajax.engine._token_draws import with_token_draws
from rsajax.inputs._inputs import Inputs, make_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import Bootstrap
from rsajax.inputs._sources import Systems
from rsajax.inputs._strata import Strata, members_of
from rsajax.inputs._subsets import By
from rsajax.measures._measure import NanPolicy
from rsajax.measures._names import Measures
from rsajax.results._result import Result
from rsajax.results._saved import scores_folder
from rsajax.results._scores import Scores
from rsajax.results._standings import MOST_PAIRED_SYSTEMS, Standings
from rsajax.results._strata import described_strata, with_parts
from rsajax.sampling._random import Seed, seed_words
from rsajax.sampling._strata import Members, members_among
from rsajax.sampling._tables import DEBIASED


@keeping_devices
def sweep(
    systems: Systems,
    reference: Systems,
    *,
    measures: Measures | None = None,
    protocol: Protocol | None = None,
    sizes: Sequence[int] = (),
    subsets: int | Literal["all"] | ArrayLike = 10_000,
    by: By | None = None,
    inventories: Mapping[str, Sequence[Any]] | None = None,
    strata: Strata = None,
    balanced: bool = False,
    resample: Bootstrap | None = None,
    permutations: int = 0,
    flatten: bool = False,
    nan_policy: NanPolicy | None = None,
    layers: Mapping[str, Any] | None = None,
    keep: bool | None = None,
    baseline: str | None = None,
    raw: bool = False,
    seed: Seed = 0,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Result:
    """Score every layer of every system against every reference, on many subsets of the conditions.

    An input is an array whose rows are conditions, a DataFrame, an `RDM` or `Tokens`. Inputs are
    matched by label, or by position where one has none.

    systems: inputs by name. A leading axis, a list or a mapping by name gives a system layers.
    reference: an input; or several, in any of those ways.
    measures: one, a list, or a mapping by name. The default is "rsa", "cka" and "procrustes", or "rsa" alone
        with an RDM.
    protocol: how tokens are pooled and the reference is prepared. The default is `Protocol()`.
    sizes, subsets: how many subsets of each size to sample, or "all". The full inventory is always scored.
        Or `subsets` lists them, [count, size], with `by` as in `score_subsets`.
    inventories: lists of labels, by name, to score as well.
    strata: each condition's kind, for `Result.by_stratum`: a list, a mapping or Series by label, or the name
        of a descriptor. Or a table of several such columns, or lists of labels by stratum.
        Permutations stay within the strata.
    balanced: draw each sampled subset evenly from the strata.
    resample: a `Bootstrap`, for intervals. Draws of tokens or clusters cross every subset.
    permutations: how many label permutations test each score on the full inventory.
    flatten: each array is one layer [n, ...], such as [n, C, H, W] or [n, T, d], with all else as features.
    nan_policy: replaces the measures' own.
    layers: the layer at which the result's tables give a system, instead of its best.
    keep: whether to keep every score, or only summaries. By default, up to 200 million are kept.
    baseline: if only summaries are kept, follow the gaps to this system rather than between all pairs.
    raw: compare scores as they are, rather than above chance and less the luck of their layers.
    out: a folder to work and save in. An interrupted sweep goes on from there; another result is replaced.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> result = sweep({"wide": x[:, :3], "narrow": x[:, :1]}, x, measures=["rsa"], sizes=[6], subsets="all")
    >>> result.scores()["count"].tolist()
    [1, 924, 1, 924]
    """
    words = np.asarray(seed_words(seed))
    folder = None if out is None else scores_folder(out, "result")
    if folder is not None:
        folder.check_writable()
    check_integer("permutations", permutations, 0)
    check_option("value of keep", keep, (None, False, True))
    check_option("value of raw", raw, (False, True))
    if not isinstance(layers, Mapping | None):
        raise ValueError('layers maps systems to their layers, such as {"wav2vec2": 6}')
    inputs = make_inputs(
        systems, reference, measures, protocol=protocol, nan_policy=nan_policy, flatten=flatten
    )
    members, whole = members_of(strata, inputs.inventory, systems, reference), inputs
    inputs, resample = _under(inputs, resample, words)
    chosen = {
        "fixed_layers": {system: str(layer) for system, layer in (layers or {}).items()},
        "baseline": baseline,
        "raw": raw,
    } | described_strata(members)
    empty = planned(
        inputs, describe(inputs, words, resample, permutations) | chosen, sizes, subsets, by, inventories
    )
    empty = balanced_over(members, empty) if balanced else empty
    Standings(empty).candidates(
        next(iter(empty.systems)) if baseline is None else baseline
    )  # which checks the names
    work = _work(inputs, empty, resample, members)
    total, asked = work.total(), (table for key, table in work.tables.items() if not key.startswith(DEBIASED))
    _limits.check_finishes(sum(table.count for table in asked), total)
    work = replace(work, streams=total > _limits.KEPT_SCORES if keep is None else not keep)
    if folder is None:
        _limits.check_fits(sum(map(prod, work.kept_shapes().values())), "give `out`, to keep them on disk")
    if work.streams and baseline is None and len(empty.systems) > MOST_PAIRED_SYSTEMS:
        raise ValueError(
            f"summaries follow the gaps of all pairs for up to {MOST_PAIRED_SYSTEMS} systems, "
            f"but there are {len(empty.systems)}; name a baseline, or keep the scores"
        )

    def of_part(rows: np.ndarray) -> Scores:
        """Those conditions alone, without subsets."""
        part, drawn = _under(whole.only(rows), resample, words)
        plan = planned(part, describe(part, words, drawn, permutations) | chosen, (), 1, None)
        work = _work(part, plan, drawn, members_among(members, rows))
        return with_matched_noise(part, work.complete(Workspace(work.shapes()), progress=False))

    def complete(workspace: Workspace) -> Scores:
        scores, n = work.complete(workspace, progress), len(whole.inventory.labels)
        parts = scored_parts(members, n, min(measure.min_conditions for measure in whole.measures.values()))
        found = list(map(of_part, parts))
        if not scores.scores:  # a follower keeps none
            return scores
        scores = with_token_draws(inputs, with_matched_noise(inputs, scores))
        return (
            with_parts(scores, zip(parts, found, _deals(whole, scores, parts), strict=True))
            if members
            else scores
        )

    if folder is None:
        return Result(complete(Workspace(work.kept_shapes())))
    return run_in_folder(folder, fingerprint(work), work.kept_shapes(), complete)


def _under(inputs: Inputs, resample: Bootstrap | None, seed: np.ndarray) -> tuple[Inputs, Bootstrap | None]:
    # References come first, and names decide the rest, since the first source orders the tokens of all.
    sides = (sorted(side, key=lambda source: source.name) for side in (inputs.references, inputs.layers))
    return inputs.under(resample, seed, list(chain(*sides)))


def _work(inputs: Inputs, empty: Scores, resample: Bootstrap | None, members: Members) -> Sweep:
    permutations = empty.description["settings"]["permutations"]
    tables = inference_tables(inputs, resample, permutations, empty.seed, members, for_intervals=True)
    draws = 1 + resample.draws if resample and inputs.resampler else 1
    return Sweep(inputs, empty, with_debiased(inputs, empty.tables | tables), draws)


def _deals(inputs: Inputs, scores: Scores, parts: list[np.ndarray]) -> list[np.ndarray]:
    """For each part, [systems, references, measures, deals], with each system at its best layer."""
    standings = Standings(scores)
    requests: list[AnyRequest] = []
    for m, (name, measure) in enumerate(inputs.measures.items()):
        layers = [inputs.layers[standings.best(system, 0, m)[0]] for system in scores.systems]
        requests += Sweep(replace(inputs, layers=layers, measures={name: measure}), scores, {})._requests([0])

    def score(subsets: np.ndarray) -> np.ndarray:
        found = [
            observed_scores(request, Rows.listed(subsets))
            if standings.raw
            else subsets_above_chance(request, subsets)
            for request in requests
        ]
        return np.transpose(found, (2, 1, 0, 3))

    return among_deals(score, parts, len(inputs.inventory.labels), scores.seed, inputs.measures.values())
