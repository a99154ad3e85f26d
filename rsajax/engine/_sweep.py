"""The labelled sweep: check the request, run it, keep the result."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from rsajax.data._progress import progress_bar
from rsajax.engine import _sources
from rsajax.engine._conditions import Inventory, match
from rsajax.engine._description import describe_measure, settings
from rsajax.engine._job import PERMUTATIONS, Job
from rsajax.engine._named_measures import DEFAULT_MEASURES, as_measure
from rsajax.engine._plan import check_total, make_plan
from rsajax.engine._pooling import conditions
from rsajax.engine._protocol import Protocol
from rsajax.engine._random import seed_words
from rsajax.engine._resampling import DRAWS, Bootstrap, draw_indices, draw_permutations, leave_one_out
from rsajax.engine._result import JACKKNIFE, Result
from rsajax.engine._saved import result_folder, save_result
from rsajax.engine._sources import Source
from rsajax.measures._checks import check_integer
from rsajax.measures._inputs import NAN_POLICIES
from rsajax.measures._measure import Measure

DRAWN = "drawn"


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
    out: a folder to save the result in: new, empty, or holding an earlier result, which is replaced.
    """
    protocol = Protocol() if protocol is None else protocol
    if not isinstance(protocol, Protocol) or not isinstance(resample, Bootstrap | None):
        raise ValueError("protocol must be an rsajax.Protocol, and resample an rsajax.Bootstrap or None")
    words = np.asarray(seed_words(seed))
    folder = None if out is None else result_folder(out)
    if folder is not None:
        folder.check_writable()
    check_integer("permutations", permutations, 0)
    named = None if measures is None else _named_measures(measures, nan_policy)
    policy = min(
        (m.nan_policy for m in (named or _named_measures("rsa", nan_policy)).values()), key=NAN_POLICIES.index
    )
    layers, references = _sources.system_layers(systems, policy), _sources.references(reference, policy)
    # References come first, and names decide the rest, since the first source orders the tokens of all.
    sources = [s for side in (references, layers) for s in sorted(side.values(), key=lambda s: s.name)]
    if named is None:
        any_rdm = any(source.width is None for source in sources)
        named = _named_measures("rsa" if any_rdm else list(DEFAULT_MEASURES), nan_policy)
    protocol._check(list(references.values()), list(named.values()))
    controls = {
        name: [_sources.layers_of(rdm, f"a control of {name!r}", m.nan_policy)[0] for rdm in m._controls()]
        for name, m in named.items()
    }
    inventory = match(
        [*sources, *(source for own in controls.values() for source in own)], protocol.min_tokens
    )
    resampler, draws = None, 1
    if resample is not None and resample.over in DRAWS:
        resampler, draws = DRAWS[resample.over](words, inventory, sources), 1 + resample.draws
        inventory = resampler.inventory
    cells = len(layers) * len(references) * len(named)
    plan = make_plan(inventory, sizes, subsets, inventories, words, cells * draws)
    matched = [_with_controls(measure, controls[name], inventory) for name, measure in named.items()]
    tables = _inference_tables(len(inventory.labels), resample, permutations, words, matched, cells)
    job = Job(
        [*layers.values()],
        [*references.values()],
        matched,
        protocol,
        inventory,
        plan.subsets | tables,
        draws,
        resampler,
    )
    scores = _run(job, progress)

    description = {
        "layers": [list(key) for key in layers],
        "references": list(references),
        "measures": {name: describe_measure(measure) for name, measure in named.items()},
        "conditions": inventory.labels.tolist(),
        "settings": settings(job, subsets, resample, permutations, words),
    }
    result = Result(description, plan, scores)
    if folder is not None:
        save_result(result, folder)
    return result


def _inference_tables(
    n: int,
    resample: Bootstrap | None,
    permutations: int,
    seed: np.ndarray,
    measures: list[Measure],
    cells: int,
) -> dict[Any, np.ndarray]:
    tables = {}
    if resample is not None and resample.over == "conditions":
        check_total(resample.draws + n, cells)
        tables[DRAWN] = draw_indices(seed, "conditions", n, range(1, resample.draws + 1))
        if not all(measure._compares_pairs for measure in measures):
            tables[JACKKNIFE] = leave_one_out(n)
    if permutations:
        tables[PERMUTATIONS] = draw_permutations(seed, n, permutations)
        check_total(len(tables[PERMUTATIONS]), cells)
    return tables


def _run(job: Job, progress: bool) -> dict[int | str, np.ndarray]:
    scores = {table: np.empty(job.shape(table)) for table in job.tables}
    with progress_bar("sweep", sum(array.size for array in scores.values()), "scores", progress) as bar:
        for piece in job.pieces():
            scores[piece.table][piece.place] = piece.scores
            bar.update(piece.scores.size)
    if DRAWN in scores:  # scored as subsets of draw 0, but they are the draws of the full inventory
        n = len(job.inventory.labels)
        drawn = np.repeat(scores.pop(DRAWN).mT, scores[n].shape[-1], axis=-1)
        scores[n] = np.concatenate([scores[n], drawn], axis=-2)
    return scores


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
