"""Models against subjects: check the request, split the data, and score every draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

import jax
import numpy as np

from rsajax.arrays._checks import check_integer, check_option, quote
from rsajax.backends import backend_for
from rsajax.compare._cross_validation import Candidate, CrossValidation, Splits
from rsajax.compare._evaluation import CHANCE, REFITTED, UNFOLDED, Evaluation
from rsajax.compare._stored_sides import is_side
from rsajax.compare._weighted import Weighted
from rsajax.engine import _limits
from rsajax.engine._description import describe, describe_sides
from rsajax.engine._plan import named_inventories, named_rows
from rsajax.engine._strata import among_deals, scored_parts
from rsajax.inputs._inputs import Inputs, Subjects, make_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import counted
from rsajax.inputs._sources import Layers, Systems, by_name
from rsajax.inputs._strata import Strata, members_of
from rsajax.io._progress import progress_bar
from rsajax.measures._cka import is_linear_cka
from rsajax.measures._measure import Measure, NanPolicy
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.measures._side import Side
from rsajax.results._strata import described_strata, with_parts
from rsajax.sampling._draws import draw_indices
from rsajax.sampling._pilots import kept_without, left_out, left_out_pairs
from rsajax.sampling._random import Seed, random_table, seed_words
from rsajax.sampling._strata import Members, members_among
from rsajax.sampling._tables import DEBIASED, FULL, JACKKNIFE, PAIRS_LEFT_OUT

Factor = Literal["subjects", "conditions"]
FACTORS: tuple[Factor, ...] = get_args(Factor)
MOST_FOLDS, FEWEST_SPLITS = 5, 10
MOST_DEALS, DRAWS_FOR_A_DEAL = 200, 5
BATCH_SCORES = 2**22


def evaluate(
    models: Systems | Weighted | Mapping[Any, Layers | Weighted],
    references: Systems,
    measure: MeasureLike = "rsa",
    subjects: Subjects = None,
    *,
    over: Factor | Sequence[Factor] = FACTORS,
    strata: Strata = None,
    inventories: Mapping[str, Sequence[Any]] | None = None,
    conditions: Sequence[Any] | np.ndarray | None = None,
    draws: int = 1000,
    folds: int | None = None,
    protocol: Protocol | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy | None = None,
    seed: Seed = 0,
    progress: bool = True,
) -> Evaluation:
    """Score models against subjects, with intervals and tests that hold for new subjects and new conditions.

    models: inputs by name, as in `sweep`, or `Weighted` ones. Weights, and the best of a model's layers, are
        fitted by cross-validation over what `over` names. All models are then scored on the same folds,
        but for the gap between two that are not fitted.
    references: inputs by name, a list of them, or one with a leading axis.
    subjects: a label for each reference, or a mapping from their names, to join a person's sessions.
        By default the subjects are the keys of a mapping, each with its sessions, or the items of a stack.
    over: "subjects", "conditions" or both: what the results should generalise to.
    strata, inventories: as in `sweep`. `Evaluation.by_stratum` has rows for both.
    conditions: the labels of those to keep. By default all are kept.
    draws: of the subjects, for a fitted model. Past 256 conditions, the jackknife leaves out only so many.
    folds: of the conditions, if anything is fitted. By default 2 to 5, by their number.
    protocol, flatten, nan_policy: as in `sweep`.

    >>> truth, *noise = np.random.default_rng(0).normal(size=(7, 20, 3))  # synthetic data
    >>> evaluation = evaluate({"true": truth, "other": noise[0]}, truth + np.array(noise[1:]) / 2)
    >>> bool(evaluation.gaps()["p"][0] < 0.001)
    True
    """
    factors = checked_factors(over)
    check_integer("draws", draws, 2)
    named, words = by_name(models, "model"), np.asarray(seed_words(seed))
    weighted = {name: model for name, model in named.items() if isinstance(model, Weighted)}
    inputs = make_inputs(
        named | {name: model.parts for name, model in weighted.items()},
        references,
        as_measure(measure),
        protocol=protocol,
        nan_policy=nan_policy,
        flatten=flatten,
        roles=("model", "reference"),
    )
    if weighted:
        _check_fits(inputs.measure, inputs.protocol)
    members = members_of(strata, inputs.inventory, models, references)
    if shared := members.keys() & (listed := named_inventories(inventories, inputs.inventory)).keys():
        raise ValueError(f"{quote(shared)} names both a stratum and an inventory; rename one")
    members |= listed
    if conditions is not None:
        if isinstance(conditions, Mapping):
            raise ValueError("conditions is one list of labels; give named lists as `inventories`")
        kept = np.sort(named_rows("conditions", conditions, inputs.inventory))
        inputs, members = inputs.only(kept), members_among(members, kept)
        inputs.measure._check_count(len(kept))
    scored = partial(
        _evaluated, weighted=weighted, subjects=subjects, factors=factors, draws=draws, words=words
    )
    whole = scored(inputs, folds=folds, progress=progress)
    return _with_strata(whole, inputs, members, scored, folds, progress) if members else whole


def checked_factors(over: Factor | Sequence[Factor]) -> list[Factor]:
    factors = [over] if isinstance(over, str) or not np.iterable(over) else list(over)
    for factor in factors or [None]:  # type: ignore[list-item]
        check_option("value of over", factor, FACTORS)
    return factors


def check_subjects(factors: Sequence[Factor], count: int) -> None:
    if "subjects" in factors and count < 2:
        raise ValueError('there is one subject, so nothing can be said of others; give over="conditions"')


def _with_strata(
    whole: Evaluation,
    inputs: Inputs,
    members: Members,
    scored: Callable[..., Evaluation],
    folds: int | None,
    progress: bool,
) -> Evaluation:
    """Each part is evaluated as if its conditions were all. One that is too small has fewer folds."""
    scores, fewest, merits = whole._scores, inputs.measure.min_conditions, whole._merits
    has_folds = whole.fitted and "conditions" in scores.description["over"]
    parts, found = scored_parts(members, merits.n, fewest * (2 if has_folds else 1)), []
    with progress_bar("strata", len(parts), "parts", progress) as bar:
        for rows in parts:
            part = scored(inputs.only(rows), folds=folds and min(folds, len(rows) // fewest), progress=False)
            extras = {key: array for key, array in part._scores.extras.items() if not is_side(key)}
            found.append(replace(part._scores, extras=extras))
            bar.update()

    def deals(subsets: np.ndarray) -> np.ndarray:
        return scores.merit(merits(subsets).T[:, None, None], 0)

    parted = zip(
        parts, found, among_deals(deals, parts, merits.n, scores.seed, [inputs.measure]), strict=True
    )
    described = replace(scores, description=scores.description | described_strata(members))
    return Evaluation(with_parts(described, parted), inputs.measure)


def _evaluated(
    inputs: Inputs,
    weighted: Mapping[str, Weighted],
    subjects: Subjects,
    factors: Sequence[Factor],
    draws: int,
    words: np.ndarray,
    folds: int | None,
    progress: bool,
) -> Evaluation:
    named = dict.fromkeys(name for name, _ in inputs.layer_keys)
    (people, owners), n = inputs.subjects(subjects), len(inputs.inventory.labels)
    check_subjects(factors, len(people))
    splits = Splits.none(n, len(people))
    if weighted or len(inputs.layers) > len(named):
        splits = _splits(splits, factors, folds, inputs.measure, words)
    elif folds is not None:
        raise ValueError("folds are for models that have layers or are Weighted, and there is none")
    cells = len(inputs.layers) * len(inputs.references) * len(splits.tests)
    _limits.check_draws(draws, n, cells)
    _limits.check_fits(draws * max(n, len(people) * (len(named) + 2)), "ask for fewer draws")
    candidates = {name: Candidate({}, weighted.get(name)) for name in named}
    for (name, layer), side in zip(inputs.layer_keys, _reduced(inputs, 0), strict=True):
        candidates[name].sides[layer] = side
    standardize = inputs.protocol.standardize_reference
    sides = inputs.observed(1) if standardize else _reduced(inputs, 1)
    validation = CrossValidation(inputs.measure, sides, owners, standardize, candidates, splits)
    counts = (
        counted(draw_indices(words, "subjects", len(people), range(1, draws + 1)))
        if "subjects" in factors
        else None
    )
    resampled = partial(_resampled, counts=counts, draws=draws * ("conditions" in factors), progress=progress)
    whole, dealt = Splits.none(n, len(people)), splits
    if len(splits.tests) > 1:
        dealt = _splits(
            whole, factors, folds, inputs.measure, words, min(MOST_DEALS, draws // DRAWS_FOR_A_DEAL)
        )
    fixed = {name: model for name, model in candidates.items() if not model.is_fitted}
    tables: dict[str, np.ndarray] = {}
    for prefix, form in {"": validation, DEBIASED: validation.debiased}.items():
        if form is None:
            continue
        found = resampled(form)
        if dealt is not splits:
            found = _recentred(found, replace(form, splits=dealt))
            # Two fixed models need no folds, so a fitted one beside them must not change their gap.
            if len(fixed) > 1:
                unfolded = resampled(replace(form, models=fixed, splits=whole))
                found |= {UNFOLDED + name: table for name, table in unfolded.items()}
        tables |= {prefix + name: table for name, table in found.items()}
    validation = replace(validation, splits=dealt)
    description = describe(inputs, words) | {"references": people.tolist(), "over": factors}
    description |= describe_sides(inputs)
    return Evaluation._of(description, tables, counts, validation)


def _reduced(inputs: Inputs, index: int) -> list[Side]:
    """Once, since every shuffle and every search for a reversal makes a request of its own."""
    reduce = partial(backend_for(inputs.measure).reduce, inputs.measure, index=index)
    return [
        jax.tree.map(lambda leaf: leaf[0, 0], reduce(jax.tree.map(lambda leaf: leaf[None, None], side)))
        for side in inputs.observed(index)
    ]


def _check_fits(measure: Measure, protocol: Protocol) -> None:
    if not (measure._compares_pairs or is_linear_cka(measure)) or measure._controls:
        raise ValueError(f"a Weighted model takes RSA without controls, or linear CKA; not {measure!r}")
    if protocol.standardize_reference == "subset":
        raise ValueError('with a Weighted model, the reference can be standardised only over the "inventory"')


def _splits(
    whole: Splits, over: Sequence[str], folds: int | None, measure: Measure, seed: np.ndarray, deals: int = 0
) -> Splits:
    n, people = whole.tests.shape[1], len(whole.folds)
    if "subjects" in over:
        held = np.arange(people) % MOST_FOLDS
        whole = whole._replace(folds=held, training=held != np.unique(held)[:, None])
    if "conditions" not in over:
        if folds is not None:
            raise ValueError(
                'folds are of the conditions, which are held out only if over names "conditions"'
            )
        return whole
    # A fold should have a score even without two of its conditions.
    fewest = measure.min_conditions
    folds = int(np.clip(n // (3 * fewest), 2, MOST_FOLDS)) if folds is None else folds
    check_integer("folds", folds, 2)
    if n // folds < fewest:
        raise ValueError(
            f"each fold needs {fewest} conditions, and {folds} folds of {n} have {n // folds}; "
            'give fewer folds, or over="subjects"'
        )
    words = random_table(seed, {"folds": n}, range(max(deals, -(-FEWEST_SPLITS // folds))))
    tests = (np.argsort(words, kind="stable")[:, None] % folds == np.arange(folds)[:, None]).reshape(-1, n)
    return whole._replace(tests=tests, trains=~tests)


def _resampled(
    validation: CrossValidation, counts: np.ndarray | None, draws: int, progress: bool
) -> dict[str, np.ndarray]:
    """By table, [draws, subjects, series]: of the models, and then of the lower and the upper ceiling."""
    (whole, everyone), measure = validation.once, validation.measure
    n, asked = whole.size, {FULL: validation.once}
    if counts is not None and any(model.is_fitted for model in validation.models.values()):
        asked[REFITTED] = whole, counts
    if draws:
        singles = left_out(n, draws)
        asked[JACKKNIFE] = 1 * kept_without(n, singles[:, None]), everyone
        asked[PAIRS_LEFT_OUT] = 1 * kept_without(n, singles[left_out_pairs(len(singles))]), everyone
    cells = sum(len(model.sides) for model in validation.models.values()) * len(validation.references)
    step = max(1, BATCH_SCORES // (max(cells, n) * len(validation.splits.tests)))
    tables, lengths = {}, {name: max(map(len, both)) for name, both in asked.items()}
    with progress_bar("evaluate", sum(lengths.values()), "draws", progress) as bar:
        for name, both in asked.items():
            batches = []
            for start in range(0, lengths[name], step):
                copies, drawn = (item if len(item) == 1 else item[start : start + step] for item in both)
                batches.append(validation.with_ceilings(copies, drawn))
                bar.update(len(batches[-1]))
            tables[name] = np.concatenate(batches)
    if not measure._is_centred:
        tables[CHANCE] = validation.chance()
    return tables


def _recentred(tables: dict[str, np.ndarray], validation: CrossValidation) -> dict[str, np.ndarray]:
    """Around the scores of many deals of the folds, which the seed hardly moves. Draws afford only a few."""
    observed = validation.with_ceilings(*validation.once)
    return {
        name: table if name == CHANCE else table + (observed - tables[FULL]) for name, table in tables.items()
    }
