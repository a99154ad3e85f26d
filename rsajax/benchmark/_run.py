"""The benchmark: every task for every measure, as a table and a page."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from rsajax import __version__
from rsajax._threads import in_threads, one_blas_thread
from rsajax.arrays._checks import check_option
from rsajax.arrays._platform import worker_count
from rsajax.benchmark import _synthetic
from rsajax.benchmark._formants import formants, read_speakers
from rsajax.benchmark._grounding import Grounding
from rsajax.benchmark._networks import Networks
from rsajax.benchmark._trials import CONDITIONS, TRIALS, WIDTH, TaskScore, Trials, features
from rsajax.inputs._sources import Layers
from rsajax.inputs._tokens import Tokens
from rsajax.io._folder import Folder
from rsajax.io._progress import progress_bar
from rsajax.io._tables import write_table
from rsajax.measures._function import make_measure
from rsajax.measures._measure import Measure
from rsajax.measures._names import DEFAULT_MEASURES, MeasureLike, as_measure, measure_from_text
from rsajax.measures._side import Points
from rsajax.sampling._random import Seed, seed_words

TABLE, PAGE = "measures.csv", "measures.html"
LAYERED = 4  # of the plainly trained networks, for the tasks on layers


def sorted_distances(x: Array, y: Array) -> Array:
    """Broken on purpose: sorting each side's distances forgets which conditions they are between."""
    a, b = (jnp.sort(Points(side).distances("euclidean")) for side in (x, y))
    return jnp.corrcoef(a, b)[0, 1]


CONTROL = "broken on purpose"
USUAL = (
    *("rsa", "rsa:distance=cosine", "rsa:statistic=pearson", "rsa:statistic=tau-a"),
    *("cka", "cka:debiased=true", "cka:kernel=rbf", "procrustes", "svcca", "mutual_knn"),
)
FURTHER = (  # some take a rank: with about as many features as conditions, any two sides would match
    *("cca:rank=4", "pwcca:rank=4", "linear_regression:rank=4", "eigenspace_overlap:rank=4"),
    *("distance_correlation", "gulp", "bures", "riemannian", "shape_metric:alpha=0.5"),
    *("permutation_matching", "soft_matching", "jaccard", "rank_similarity", "second_order_cosine", "cknna"),
)
BUILT_IN = {name: measure_from_text(name, DEFAULT_MEASURES) for name in (*USUAL, *FURTHER)}
BUILT_IN[CONTROL] = make_measure(sorted_distances, bounds=(-1, 1))


def benchmark_measures(
    measures: Mapping[str, MeasureLike] | None = None,
    *,
    built_in: bool | Literal["all"] = True,
    networks: Mapping[str, Layers] | None = None,
    seed: Seed = 0,
    out: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Score measures on tasks whose answer is known, and flag those that fail what any measure should pass.

    measures: your own, by name: measures, or traceable functions f(x, y) -> scalar.
    built_in: whether to run rsajax's ten usual measures beside them, with one that is broken on purpose.
        "all" adds those of the wider literature.
    networks: by name, the layers of trained networks on the same inputs, as `pairwise` takes them.
        By default small ones are trained on real vowels. Only those have the tasks on behaviour and training.
    out: a folder for measures.csv and measures.html.

    Returns a row for each measure, task and case: its value, the interval from low to high, and any flag.

    >>> table = benchmark_measures({"mine": rsajax.CKA()}, built_in=False, progress=False)
    >>> table.query("task == 'bias'")["value"].round(1).tolist()
    [0.6, 0.4, 0.3, 1.0, 0.9, 0.8]
    """
    chosen, words = _chosen(measures, built_in), np.asarray(seed_words(seed))
    folder = None if out is None else Folder(out, "benchmark", 1)
    if folder is not None:
        folder.check_writable()
    for name, measure in chosen.items():
        if measure is not BUILT_IN.get(name):  # a fault shows now, rather than after all the others have run
            Trials(measure, words).scores(*features(np.random.default_rng(0), 2))
    with nullcontext() if folder is None else folder.writing():
        grounding, trained = None, {"accuracy": None}
        if networks is None:
            networks, grounding, trained = _trained(Trials(BUILT_IN["cka"], words).rng("training"))
        table = _table(chosen, Networks(networks), grounding, words, progress)
        if folder is not None:
            _save(folder, table, chosen, words, {"networks": list(map(str, networks))} | trained)
    return table


def _trained(rng: np.random.Generator) -> tuple[dict[str, Tokens], Grounding, dict[str, Any]]:
    """The networks for the tasks on layers, the tests on all of them, and what the page says of them."""
    from rsajax.benchmark._classifiers import train_classifiers  # Flax is slow to import

    found = train_classifiers(rng)
    networks = {f"seed {seed}": Tokens(found.layers[seed], found.vowels) for seed in range(LAYERED)}
    groups = found.trainings.groupby(["kind", "level"], sort=False, as_index=False)["accuracy"]
    trainings = groups.agg(networks="size", accuracy="mean").to_dict("records")
    return networks, Grounding(found, rng), {"accuracy": trainings[0]["accuracy"], "trainings": trainings}


def _chosen(measures: Any, built_in: bool | str) -> dict[str, Measure]:
    check_option("value of built_in", built_in, (False, True, "all"))
    if not isinstance(measures, Mapping | None):
        raise ValueError('measures maps names to measures, such as {"mine": my_function}')
    names = BUILT_IN if built_in == "all" else (*USUAL, CONTROL) if built_in else ()
    chosen = {name: BUILT_IN[name] for name in names}
    for name, given in (measures or {}).items():
        measure = as_measure(given)
        if repr(chosen.setdefault(str(name), measure)) != repr(measure):
            raise ValueError(f"{name!r} already names another measure; choose another name")
        if measure.min_conditions > CONDITIONS:
            raise ValueError(
                f"{name!r} needs {measure.min_conditions} conditions, and most tasks have {CONDITIONS}; "
                "give it smaller options"
            )
    if not chosen:
        raise ValueError("there is nothing to score; give a measure, or keep the built-in ones")
    return chosen


def _table(
    measures: dict[str, Measure],
    networks: Networks,
    grounding: Grounding | None,
    seed: np.ndarray,
    progress: bool,
) -> pd.DataFrame:
    tasks: tuple[Callable[[Trials], Iterable[TaskScore]], ...] = (
        _synthetic.invariance,
        _synthetic.ordering,
        _synthetic.bias,
        _synthetic.resolution,
        _synthetic.detection,
        _synthetic.stability,
        partial(formants, speakers=read_speakers()),
        _synthetic.validity,
        networks,
        *([grounding] if grounding else []),
    )

    # The broken measure is not ranked, since it would make any two rankings look alike.
    ranked = [name for name in measures if name != CONTROL]
    ranking = grounding if len(ranked) > 1 else None
    by_half: dict[str, np.ndarray] = {}
    every = {name: Trials(measure, seed) for name, measure in measures.items()}

    def run(name: str) -> list[TaskScore]:
        rows: list[TaskScore] = []
        for task in tasks:
            rows += task(every[name])
            bar.update()
        if ranking and name in ranked:
            by_half[name] = ranking.by_half(every[name])
        return rows

    with progress_bar("benchmark", len(every) * (len(tasks) + 1), "tasks", progress) as bar:
        with one_blas_thread():  # each core has a measure of its own
            results = dict(zip(every, in_threads(run, every, worker_count()), strict=True))
        if ranking:
            for name, rows in zip(
                ranked, ranking.rankings(np.array([*map(by_half.get, ranked)])), strict=True
            ):
                results[name] += rows
        for name, trials in every.items():
            results[name] += _synthetic.speed(trials)  # with nothing else running
            bar.update()
    table = [(name, *row) for name, rows in results.items() for row in rows]
    return pd.DataFrame(table, columns=["measure", *TaskScore._fields])


def _save(
    folder: Folder,
    table: pd.DataFrame,
    measures: dict[str, Measure],
    seed: np.ndarray,
    networks: dict[str, Any],
) -> None:
    from rsajax.report._benchmark import write_benchmark

    settings = {
        "rsajax": __version__,
        "seed": int(seed[0]) << 32 | int(seed[1]),
        "trials": TRIALS,
        "conditions": CONDITIONS,
        "features": WIDTH,
        "measures": {name: repr(measure) for name, measure in measures.items()},
    } | networks
    with folder.replacing(settings, (TABLE, PAGE)) as staging:
        write_table(staging / TABLE, table)
        write_benchmark(staging / PAGE, table, settings, CONTROL)
