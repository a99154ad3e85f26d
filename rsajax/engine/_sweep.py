"""The labelled sweep: check the request, run it, keep the result."""

import os
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import jax
import numpy as np

from rsajax.conditions import _sources
from rsajax.conditions._inventory import Inventory, match
from rsajax.conditions._pooling import conditions
from rsajax.conditions._protocol import Protocol
from rsajax.conditions._resampling import DRAWS, Bootstrap
from rsajax.conditions._sources import Source
from rsajax.engine import _limits
from rsajax.engine._checkpoints import Workspace, run_in_folder
from rsajax.engine._description import describe_measure, fingerprint, settings
from rsajax.engine._job import Job
from rsajax.engine._plan import make_plan
from rsajax.engine._run import Run
from rsajax.measures._checks import check_integer, check_option
from rsajax.measures._inputs import NAN_POLICIES
from rsajax.measures._measure import Measure
from rsajax.measures._names import DEFAULT_MEASURES, as_measure
from rsajax.results._result import Result
from rsajax.results._saved import result_folder
from rsajax.results._scores import MOST_PAIRED_SYSTEMS, Scores
from rsajax.sampling._draws import draw_indices, draw_permutations, leave_one_out
from rsajax.sampling._random import seed_words
from rsajax.sampling._tables import DRAWN, JACKKNIFE, PERMUTATIONS, Table


def sweep(
    systems: Any,
    reference: Any,
    *,
    measures: Mapping[str, Any] | Sequence[str] | None = None,
    protocol: Protocol | None = None,
    sizes: Sequence[int] = (),
    subsets: int | str = 10_000,
    inventories: Mapping[str, Sequence[Any]] | None = None,
    resample: Bootstrap | None = None,
    permutations: int = 0,
    nan_policy: str | None = None,
    layers: Mapping[str, Any] | None = None,
    keep: bool | None = None,
    baseline: str | None = None,
    seed: Any = 0,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Result:
    """Score every layer of every system against every reference, on many subsets of the conditions.

    An input is an array whose rows are conditions, a DataFrame, an `RDM` or `Tokens`. Inputs are
    matched by label, or by position where one has none.

    systems: inputs by name. A leading axis, or a mapping by name, gives a system layers.
    reference: an input, or inputs by name.
    measures: measures by name. The default is "rsa", "cka" and "procrustes", or "rsa" alone with an RDM.
    protocol: how tokens are pooled and the reference is prepared. The default is `Protocol()`.
    sizes, subsets: how many subsets of each size to sample, or "all". The full inventory is always scored.
    inventories: lists of labels, by name, to score as well.
    resample: a `Bootstrap`, for intervals. Draws of tokens or clusters cross every subset.
    permutations: how many label permutations test each score on the full inventory.
    nan_policy: replaces the measures' own.
    layers: the layer at which the result's tables give a system, instead of its best.
    keep: whether to keep every score, or only summaries. By default, up to 200 million are kept.
    baseline: if only summaries are kept, follow the gaps to this system rather than between all pairs.
    out: a folder to work and save in. An interrupted sweep goes on from there; another result is replaced.
    """
    protocol = Protocol() if protocol is None else protocol
    if not isinstance(protocol, Protocol) or not isinstance(resample, Bootstrap | None):
        raise ValueError("protocol must be an rsajax.Protocol, and resample an rsajax.Bootstrap or None")
    words = np.asarray(seed_words(seed))
    folder = None if out is None else result_folder(out)
    if folder is not None:
        folder.check_writable()
    check_integer("permutations", permutations, 0)
    check_option("value of keep", keep, (None, False, True))
    if not isinstance(layers, Mapping | None):
        raise ValueError('layers maps systems to their layers, such as {"wav2vec2": 6}')
    job, names = _job(systems, reference, measures, protocol, resample, nan_policy, words)
    description = names | {
        "conditions": job.inventory.labels.tolist(),
        "plan": make_plan(job.inventory, sizes, subsets, inventories),
        "fixed_layers": {system: str(layer) for system, layer in (layers or {}).items()},
        "baseline": baseline,
        "settings": settings(job, resample, permutations, words),
    }
    empty = Scores(description)
    for system in [*(layers or {}), *([] if baseline is None else [baseline])]:
        empty.candidates(system, None)  # which refuses an unknown system or layer
    run = _sized(
        Run(job, empty.tables | _inference_tables(job, resample, permutations, words), False),
        keep,
        folder is not None,
    )
    if run.streams and baseline is None and len(empty.systems) > MOST_PAIRED_SYSTEMS:
        raise ValueError(
            f"summaries follow the gaps of all pairs for up to {MOST_PAIRED_SYSTEMS} systems, "
            f"but there are {len(empty.systems)}; name a baseline, or keep the scores"
        )

    def complete(workspace: Workspace) -> None:
        run.complete(workspace, Scores(description, run.anchors()) if run.streams else None, progress)

    if folder is not None:
        return run_in_folder(
            folder, fingerprint(job, description, run.streams), description, run.kept_shapes(), complete
        )
    workspace = Workspace(run.kept_shapes())
    complete(workspace)
    return Result(Scores(description, workspace.scores, workspace.digests))


def _sized(run: Run, keep: bool | None, on_disk: bool) -> Run:
    total = sum(map(prod, run.shapes().values()))
    _limits.check_finishes(sum(table.count for table in run.tables.values()), total)
    run = Run(run.job, run.tables, streams=total > _limits.KEPT_SCORES if keep is None else not keep)
    if not on_disk:
        _limits.check_fits(sum(map(prod, run.kept_shapes().values())), "give `out`, to keep them on disk")
    return run


def _job(
    systems: Any,
    reference: Any,
    measures: Any,
    protocol: Protocol,
    resample: Bootstrap | None,
    nan_policy: str | None,
    seed: np.ndarray,
) -> tuple[Job, dict[str, Any]]:
    """The checked inputs, and their names."""
    named = _named_measures("rsa" if measures is None else measures, nan_policy)
    policy = min((measure.nan_policy for measure in named.values()), key=NAN_POLICIES.index)
    layers, references = _sources.system_layers(systems, policy), _sources.references(reference, policy)
    # References come first, and names decide the rest, since the first source orders the tokens of all.
    sources = [s for side in (references, layers) for s in sorted(side.values(), key=lambda s: s.name)]
    if measures is None and all(source.width is not None for source in sources):
        named = _named_measures(list(DEFAULT_MEASURES), nan_policy)
    protocol._check(list(references.values()), list(named.values()))
    controls = {
        name: [_sources.layers_of(rdm, f"a control of {name!r}", m.nan_policy)[0] for rdm in m._controls()]
        for name, m in named.items()
    }
    inventory = match([*sources, *(s for own in controls.values() for s in own)], protocol.min_tokens)
    resampler, draws = None, 1
    if resample is not None and resample.over in DRAWS:
        resampler, draws = DRAWS[resample.over](seed, inventory, sources), 1 + resample.draws
        inventory = resampler.inventory
    matched = [_with_controls(measure, controls[name], inventory) for name, measure in named.items()]
    widths = [next(iter(side.values())).width or 1 for side in (layers, references)]
    matched = [measure._as_it_is_now(len(inventory.labels), *widths) for measure in matched]
    job = Job([*layers.values()], [*references.values()], matched, protocol, inventory, draws, resampler)
    return job, {
        "layers": [list(key) for key in layers],
        "references": list(references),
        "measures": {name: describe_measure(measure) for name, measure in named.items()},
    }


def _inference_tables(
    job: Job, resample: Bootstrap | None, permutations: int, seed: np.ndarray
) -> dict[str, Table]:
    n, tables = len(job.inventory.labels), {}
    if resample is not None and resample.over == "conditions":
        tables[DRAWN] = draw_indices(seed, "conditions", n, range(1, resample.draws + 1))
        if not all(measure._compares_pairs for measure in job.measures):
            tables[JACKKNIFE] = leave_one_out(n)
    if permutations:
        tables[PERMUTATIONS] = draw_permutations(seed, n, permutations)
    return {key: Table.listed("", rows) for key, rows in tables.items()}


def _with_controls(measure: Measure, controls: list[Source], inventory: Inventory) -> Measure:
    matched = [jax.tree.map(lambda leaf: leaf[0], conditions(source, inventory)) for source in controls]
    return measure._with(controls=tuple(matched)) if matched else measure


def _named_measures(measures: Any, nan_policy: str | None) -> dict[str, Measure]:
    if not isinstance(measures, Mapping):
        listed = measures if isinstance(measures, list | tuple) else [measures]
        if not all(isinstance(item, str) for item in listed):
            raise ValueError('measures maps names to measures, such as {"rsa": rsajax.RSA()}')
        measures = {item: item for item in listed}
    return {
        name: as_measure(item, nan_policy) for name, item in _sources.by_name(measures, "measure").items()
    }
