"""The labelled sweep: check the request, run it, keep the result."""

import os
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.data._progress import progress_bar
from rsajax.engine import _sources
from rsajax.engine._bootstrap import Bootstrap
from rsajax.engine._conditions import Inventory, match
from rsajax.engine._job import Job
from rsajax.engine._named_measures import DEFAULT_MEASURES, as_measure
from rsajax.engine._plan import make_plan
from rsajax.engine._protocol import Protocol
from rsajax.engine._random import seed_words
from rsajax.engine._result import Result
from rsajax.engine._saved import result_folder, save_result
from rsajax.engine._sources import Source
from rsajax.measures._measure import Measure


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
    resample: token draws. Each crosses every subset.
    out: a folder to save the result in: new, empty, or holding an earlier result, which is replaced.
    """
    protocol = Protocol() if protocol is None else protocol
    if not isinstance(protocol, Protocol) or not isinstance(resample, Bootstrap | None):
        raise ValueError("protocol must be an rsajax.Protocol, and resample an rsajax.Bootstrap or None")
    words = np.asarray(seed_words(seed))
    folder = None if out is None else result_folder(out)
    if folder is not None:
        folder.check_writable()
    layers, references = _sources.system_layers(systems), _sources.references(reference)
    sources = [*layers.values(), *references.values()]
    named = _named_measures(measures, sources)
    _check_references(list(references.values()), protocol)
    inventory = match(sources, protocol.min_tokens)
    if resample is not None and all(inventory.counts(source).max() == 1 for source in sources):
        raise ValueError(
            "a token bootstrap needs several tokens of a condition, but every input has one row for each; "
            "pass rsajax.Tokens(values, labels), or a table whose labels repeat"
        )
    shape = len(layers), len(references), len(named), 1 + (resample.draws if resample else 0)
    plan = make_plan(inventory, sizes, subsets, inventories, words, prod(shape))
    job = Job(
        [*layers.values()],
        [*references.values()],
        [*named.values()],
        protocol,
        inventory,
        plan,
        shape[3],
        words,
    )

    scores = {size: np.empty((*shape, len(rows))) for size, rows in plan.subsets.items()}
    with progress_bar("sweep", sum(array.size for array in scores.values()), "scores", progress) as bar:
        for piece in job.pieces():
            scores[piece.size][piece.place] = piece.scores
            bar.update(piece.scores.size)

    description = {
        "layers": [list(key) for key in layers],
        "references": list(references),
        "measures": {name: _describe_measure(measure) for name, measure in named.items()},
        "conditions": inventory.labels.tolist(),
        "settings": _settings(job, sources, inventory, subsets, resample),
    }
    result = Result(description, plan, scores)
    if folder is not None:
        save_result(result, folder)
    return result


def _named_measures(measures: Any, sources: list[Source]) -> dict[str, Measure]:
    if measures is None:
        measures = ["rsa"] if any(source.width is None for source in sources) else list(DEFAULT_MEASURES)
    if not isinstance(measures, Mapping):
        listed = measures if isinstance(measures, list | tuple) else [measures]
        if not all(isinstance(item, str) for item in listed):
            raise ValueError('measures maps names to measures, such as {"rsa": rsajax.RSA()}')
        measures = {item: item for item in listed}
    return {name: as_measure(item) for name, item in _sources.by_name(measures, "measure").items()}


def _check_references(references: list[Source], protocol: Protocol) -> None:
    for source in references:
        if source.width is None and (protocol.reference_transform or protocol.standardize_reference):
            raise ValueError(f"{source.name} is an RDM, which has no coordinates to transform or standardise")


def _describe_measure(measure: Measure) -> dict[str, Any]:
    bounds = measure.bounds and list(measure.bounds)
    return {"definition": repr(measure), "higher_is_better": measure.higher_is_better, "bounds": bounds}


def _settings(
    job: Job, sources: list[Source], inventory: Inventory, subsets: int | str, resample: Bootstrap | None
) -> dict[str, Any]:
    transform = job.protocol.reference_transform
    counts = [inventory.counts(source) for source in sources if source.has_tokens]
    return {
        "protocol": {
            "aggregate": np.asarray(job.protocol.aggregate).tolist(),
            "reference_transform": None
            if transform is None
            else getattr(transform, "__name__", repr(transform)),
            "standardize_reference": job.protocol.standardize_reference,
            "min_tokens": int(job.protocol.min_tokens),
        },
        "subsets": subsets if isinstance(subsets, str) else int(subsets),
        "resample": resample and {"draws": int(resample.draws), "over": resample.over},
        "seed": int(job.seed[0]) << 32 | int(job.seed[1]),
        "tokens": np.min(counts, axis=0).tolist() if counts else None,
        "left_out": inventory.left_out,
        "versions": {"rsajax": __version__, "jax": jax.__version__, "numpy": np.__version__},
    }
