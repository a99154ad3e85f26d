"""Models against subjects: check the request, split the data, and score every draw."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from rsajax.arrays._checks import check_integer, check_option, quote
from rsajax.compare._ceiling import has_pool, pool_request
from rsajax.compare._cross_validation import Candidate, CrossValidation, Splits
from rsajax.compare._evaluation import Evaluation
from rsajax.compare._weighted import Weighted
from rsajax.engine import _limits
from rsajax.engine._request import Request
from rsajax.engine._unreduced import is_linear
from rsajax.inputs import _sources
from rsajax.inputs._inputs import matched_inputs
from rsajax.inputs._labels import as_labels
from rsajax.inputs._layers import numbered
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import counted
from rsajax.io._progress import progress_bar
from rsajax.measures._measure import Measure
from rsajax.measures._names import as_measure
from rsajax.sampling._draws import draw_indices
from rsajax.sampling._random import random_table, seed_words
from rsajax.statistics._intervals import known_mean
from rsajax.statistics._two_factor import Resampled

FACTORS = "subjects", "conditions"
MOST_FOLDS, FEWEST_SPLITS = 5, 10
BATCH_SCORES = 2**22


def evaluate(
    models: Any,
    references: Any,
    measure: Any = "rsa",
    subjects: Any = None,
    *,
    over: str | Sequence[str] = FACTORS,
    draws: int = 1000,
    folds: int | None = None,
    protocol: Protocol | None = None,
    nan_policy: str | None = None,
    seed: Any = 0,
    progress: bool = True,
) -> Evaluation:
    """Score models against subjects, with intervals and tests that hold for new subjects and new conditions.

    models: inputs by name, as in `sweep`, or `Weighted` ones. Weights, and the best of a model's layers, are
        fitted by cross-validation over what `over` names. All models are then scored on the same folds.
    references: inputs by name, a list of them, or one with a leading axis.
    subjects: a label for each reference, or a mapping from their names, to join a person's sessions.
    over: "subjects", "conditions" or both: what the results should generalise to.
    draws: of the bootstrap.
    folds: of the conditions, if anything is fitted. By default 2 to 5, by their number.

    >>> truth, *noise = np.random.default_rng(0).normal(size=(7, 20, 3))  # synthetic data
    >>> evaluation = evaluate({"true": truth, "other": noise[0]}, truth + np.array(noise[1:]) / 2)
    >>> bool(evaluation.gaps()["p"][0] < 0.001)
    True
    """
    measure, words = as_measure(measure, nan_policy), np.asarray(seed_words(seed))
    over = [over] if isinstance(over, str) or not np.iterable(over) else list(over)
    for factor in over or [None]:  # type: ignore[list-item]
        check_option("value of over", factor, FACTORS)
    check_integer("draws", draws, 2)
    if not isinstance(protocol := Protocol() if protocol is None else protocol, Protocol):
        raise ValueError("protocol must be an rsajax.Protocol")
    named = _sources.by_name(models, "model")
    weighted = {name: own for name, own in named.items() if isinstance(own, Weighted)}
    if weighted:
        _check_fits(measure, protocol)
    layers = {
        name: _sources.layers_of(
            numbered(own.parts if name in weighted else own), f"model {name!r}", measure.nan_policy
        )
        for name, own in named.items()
    }
    sources = _sources.references(numbered(references), measure.nan_policy)
    people, owners = _subjects(subjects, list(sources))
    if "subjects" in over and len(people) < 2:
        raise ValueError('there is one subject, so nothing can be said of others; give over="conditions"')
    flat = [source for own in layers.values() for source in own.values()]
    inputs = matched_inputs(flat, list(sources.values()), {"": measure}, protocol)
    measure, n = inputs.measures[""], len(inputs.inventory.labels)
    measure._check_count(n)

    def side(source: _sources.Source, index: int) -> Any:
        return jax.tree.map(lambda leaf: leaf[0], inputs.side(measure, source, index))

    entrants = {
        name: Candidate({key: side(own[key], 0) for key in own}, weighted.get(name))
        for name, own in layers.items()
    }
    splits = Splits.none(n, len(people))
    if any(own.is_fitted for own in entrants.values()):
        splits = _splits(splits, over, folds, measure.min_conditions, words)
    elif folds is not None:
        raise ValueError("folds are for models that have layers or are Weighted, and there is none")
    cells = len(flat) * len(sources) * len(splits.tests)
    _limits.check_draws(draws, n, cells)
    _limits.check_fits(draws * max(n, len(people) * (len(named) + 2)), "ask for fewer draws")
    sides = [side(own, 1) for own in sources.values()]
    contest = CrossValidation(measure, entrants, sides, owners, splits, protocol.standardize_reference)
    resampled = _resampled(
        contest, over, draws, words, max(1, BATCH_SCORES // max(cells, n * len(splits.tests))), progress
    )
    return Evaluation(contest, resampled, inputs.inventory.labels, people, words)


def _check_fits(measure: Measure, protocol: Protocol) -> None:
    if not (measure._family.compares_pairs or is_linear(measure)) or measure._controls:
        raise ValueError(f"a Weighted model takes RSA without controls, or linear CKA; not {measure!r}")
    if protocol.standardize_reference == "subset":
        raise ValueError('with a Weighted model, the reference can be standardised only over the "inventory"')


def _subjects(subjects: Any, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Their labels, and the number of each reference's."""
    if subjects is None:
        return np.array(names), np.arange(len(names))
    if isinstance(subjects, Mapping):
        given = _sources.by_name(subjects, "subject")
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"subjects has no label for the references {quote(missing)}")
        subjects = [given[name] for name in names]
    if len(labels := as_labels(subjects, "subjects")) != len(names):
        raise ValueError(
            f"there are {len(names)} references but {len(labels)} subjects; give a label for each"
        )
    return np.unique(labels, return_inverse=True)


def _splits(whole: Splits, over: Sequence[str], folds: int | None, fewest: int, seed: np.ndarray) -> Splits:
    n, people = whole.tests.shape[1], len(whole.folds)
    if "subjects" in over:
        own = np.arange(people) % MOST_FOLDS
        whole = whole._replace(folds=own, teachers=own != np.unique(own)[:, None])
    if "conditions" not in over:
        if folds is not None:
            raise ValueError(
                'folds are of the conditions, which are held out only if over names "conditions"'
            )
        return whole
    # A draw has two thirds of a fold's conditions, and should still have a score.
    folds = int(np.clip(n // (3 * fewest), 2, MOST_FOLDS)) if folds is None else folds
    check_integer("folds", folds, 2)
    if n // folds < fewest:
        raise ValueError(
            f"each fold needs {fewest} conditions, and {folds} folds of {n} have {n // folds}; "
            'give fewer folds, or over="subjects"'
        )
    deals = (
        np.argsort(random_table(seed, {"folds": n}, range(-(-FEWEST_SPLITS // folds))), kind="stable") % folds
    )
    tests = (deals[:, None] == np.arange(folds)[:, None]).reshape(-1, n)
    return whole._replace(tests=tests, trains=~tests)


def _copies(seed: np.ndarray, stream: str, n: int, draws: int) -> np.ndarray:
    return counted(draw_indices(seed, stream, n, range(1, draws + 1)))


def _ceilings(contest: CrossValidation) -> Callable[[np.ndarray], np.ndarray]:
    """From copies to [draws, subjects, 2]. The pools are made once, and then scored as models are."""
    request: Request | None = None
    if has_pool(contest.measure) and len(contest.joins) > 1:
        request = pool_request(contest.measure, contest.references, contest.owners, contest.standardize)

    def score(rows: np.ndarray, _: Any) -> Any:
        return np.nan if request is None else np.moveaxis(request.scores(rows)[:, 0], -1, 0)

    def of_copies(copies: np.ndarray) -> np.ndarray:
        scores = contest.on_copies(score, copies[:, None] * contest.splits.tests, len(contest.owners), 2)
        return known_mean(contest.joined(scores), axis=1)

    return of_copies


def _resampled(
    contest: CrossValidation, over: Sequence[str], draws: int, seed: np.ndarray, step: int, progress: bool
) -> Resampled:
    """Of the models, and then of the lower and the upper ceiling."""
    (whole, everyone), ceilings = contest.once, _ceilings(contest)
    n, asked = whole.size, {"observed": contest.once}
    counts = _copies(seed, "subjects", everyone.size, draws) if "subjects" in over else None
    if counts is not None and any(own.is_fitted for own in contest.models.values()):
        asked["refitted"] = whole, counts
    if "conditions" in over:
        asked["drawn"] = _copies(seed, "conditions", n, draws), everyone
        if not contest.measure._family.compares_pairs:
            asked["left_out"] = 1 - np.eye(n, dtype=int), everyone
    found: dict[str, Any] = dict.fromkeys(("refitted", "drawn", "left_out"))
    with progress_bar(
        "evaluate", sum(max(map(len, own)) for own in asked.values()), "draws", progress
    ) as bar:
        for name, both in asked.items():
            batches = []
            for start in range(0, max(map(len, both)), step):
                copies, own = (item if len(item) == 1 else item[start : start + step] for item in both)
                scores = contest.scores(copies, own)
                bounds = np.broadcast_to(ceilings(copies), (*scores.shape[:2], 2))
                batches.append(np.concatenate([scores, bounds], axis=2))
                bar.update(len(scores))
            found[name] = np.concatenate(batches)
    return Resampled(found.pop("observed")[0], counts, conditions=n, **found)
