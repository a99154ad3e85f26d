"""Choosing the conditions of an experiment, from its models alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import jax
import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from rsajax._allowance import check_bytes
from rsajax._threads import one_blas_thread
from rsajax.arrays._checks import check_integer, check_option, quote
from rsajax.arrays._numbers import as_numbers
from rsajax.compare._condition_search import Leads, Search, random_sets
from rsajax.compare._cross_validation import read_distances
from rsajax.compare._evaluate import _reduced
from rsajax.compare._evaluation import Evaluation
from rsajax.compare._recovery import Noise, Recovery, signals
from rsajax.engine._request import request_of
from rsajax.engine._strata import is_quick, subsets_above_chance
from rsajax.inputs._inputs import Inputs, make_inputs
from rsajax.inputs._labels import as_labels, rows_of
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._sources import Systems
from rsajax.inputs._strata import Strata, members_of
from rsajax.io._progress import progress_bar
from rsajax.measures._measure import Measure
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.measures._rsa import RSA
from rsajax.report._plan import selection_text
from rsajax.sampling._random import Seed, random_table, seed_words
from rsajax.sampling._strata import blocks_of
from rsajax.statistics._choice import best_of, merit
from rsajax.statistics._intervals import known_mean

# By goal: what the correlation of the most alike pair of models weighs, against `Leads.clarity`. Recovery
# heeds it too, which costs a point or two under the assumed noise, and gains as much under other kinds.
WEIGHTS = {"recovery": 0.7, "correlation": 10}
FEWEST_CONDITIONS = 4  # so that distances are more than their row effects
STEPS, STEPS_EACH, CHAINS, FINALISTS, RANDOM_SETS = 2500, 30, 4, 64, 50
SEARCH_VALUES = 2**27  # steps × conditions × pairs of models, past which there are fewer chains


@dataclass(frozen=True, repr=False)
class Selection:
    """The conditions that `select_conditions` chose, and how well they tell the models apart.

    `recovery` has a row for each model. `recovered` is how often it scores best on noisy data that it made.
    `nearest` is the model most like it, and `likeness` their score above chance. The columns that end in
    `_random` are means over random sets, which have the same size, strata and required conditions.

    >>> x = np.random.default_rng(0).normal(size=(12, 3))  # synthetic data
    >>> chosen = rsajax.select_conditions({"a": x[:, :2], "b": x[:, 1:]}, 6, effort=0.1)
    >>> len(chosen.labels), chosen.recovery["system"].tolist()
    (6, ['a', 'b'])
    """

    labels: np.ndarray
    recovery: pd.DataFrame
    spread: float  # the mean distance among them, over that among all the conditions
    signal: float  # the assumed correlation of the data with the true model, over all the conditions

    def __repr__(self) -> str:
        return selection_text(self)


def select_conditions(
    models: Systems,
    size: int,
    measure: MeasureLike = "rsa",
    strata: Strata = None,
    seed: Seed = 0,
    *,
    required: Sequence[Any] = (),
    spread: tuple[float, float] | None = None,
    pilot: Evaluation | None = None,
    goal: Literal["recovery", "correlation"] = "recovery",
    effort: float = 1,
    protocol: Protocol | None = None,
    flatten: bool = False,
    progress: bool = True,
) -> Selection:
    """Choose `size` conditions on which noisy data would show best which of the models is true.

    A gap on the chosen conditions is no estimate of the gap on ordinary ones.

    models: inputs by name, each of one layer; or the layers of one model.
    strata: as in `sweep`. Each stratum gets equally many conditions, as far as it has them.
    required: the labels of conditions that must be among them.
    spread: the least and the most that their mean distance may be, as a multiple of that of all conditions.
    pilot: an evaluation, on any conditions, that sets the noise. By default the noise is such that random
        sets get about halfway from guessing the true model to always finding it.
    goal: "recovery" of the true model; or a low "correlation" of the two models that are most alike.
    effort: how many times the usual work to spend on the search and on the simulations.
    protocol, flatten: as in `sweep`.

    >>> x = np.random.default_rng(0).normal(size=(40, 4))  # synthetic data
    >>> chosen = select_conditions({"a": x[:, :3], "b": x[:, 1:]}, 8, effort=0.2)
    >>> bool((chosen.recovery["recovered"] > chosen.recovery["recovered_random"]).all())
    True
    """
    check_option("goal", goal, WEIGHTS)
    if (factor := as_numbers(effort, "effort")).shape or not 0 < factor < np.inf:
        raise ValueError(f"effort must be a number above 0, not {effort!r}")
    if not isinstance(pilot, Evaluation | None):
        raise ValueError(f"pilot must be what rsajax.evaluate gives, not {type(pilot)!r}")
    inputs = make_inputs(
        models, None, as_measure(measure), protocol=protocol, flatten=flatten, roles=("model", "model")
    )
    names, by, words = _names(inputs), inputs.measure, np.asarray(seed_words(seed))
    blocks, n = _blocks(inputs, size, strata, required, models), len(inputs.inventory.labels)
    check_bytes(24 * len(names) * n**2, f"{len(names)} models of {n:,} conditions", "give fewer of either")
    sides = _reduced(inputs, 0)
    vectors = np.array([read_distances(by, side, 0) for side in sides])
    truths, starts = _signals(by, vectors, names), random_sets(words, blocks, size, RANDOM_SETS)
    noise = Noise(1) if pilot is None else Noise.of(pilot)
    is_plain = isinstance(by, RSA) and "whitened" not in by.statistic
    share, distances = noise.share if is_plain else None, _relative_distances(by, vectors)
    search = Search(Search.squares(truths), share, distances, _bounds(spread))
    noise = noise._replace(size=search.hard_noise(starts)) if pilot is None else noise
    batched = jax.tree.map(lambda leaf: leaf[None], sides)
    request = request_of(by, batched, batched)

    def likeness(subsets: np.ndarray) -> np.ndarray:
        """[models, models, subsets], by the measure itself. A model is not its own neighbour."""
        scores = merit(subsets_above_chance(request, subsets), by.higher_is_better)
        return np.where(np.eye(len(names), dtype=bool)[..., None], -np.inf, scores)

    def merits(leads: Leads) -> np.ndarray:
        return leads.clarity(noise.size) - WEIGHTS[goal] * leads.correlations.max(axis=(0, 1))

    steps = int(np.ceil(effort * max(STEPS, STEPS_EACH * size)))
    chains = int(np.clip(effort * SEARCH_VALUES // (steps * n * len(names) ** 2), 1, CHAINS))
    recovered = Recovery(by, sides, truths, noise, words)
    each = int(np.ceil(effort * (20 if is_quick(by) else 4)))  # simulated studies for each random set
    with progress_bar("select", chains + 2, "parts", progress) as bar, one_blas_thread():
        visited: dict[tuple[int, ...], tuple[float, float]] = {}
        for chain in range(chains):
            stream = random_table(words, {f"swaps/{chain}": 2}, range(steps))
            visited |= search.annealed(starts[chain], blocks, merits, stream)
            bar.update()
        if not visited:
            raise ValueError(f"found no {size} conditions with a spread within {spread}; widen that range")
        # The search's correlations are only close to the measure's, so the measure has the last word.
        finalists = sorted(visited, key=lambda rows: -visited[rows][0])[:FINALISTS]
        (merit_of, correlation), alike = (
            np.transpose([visited[f] for f in finalists]),
            likeness(np.array(finalists)),
        )
        best = best_of(merit_of + WEIGHTS[goal] * (correlation - alike.max(axis=(0, 1))))
        rows, alike = np.array(finalists[best]), np.nan_to_num(alike[..., best], nan=-np.inf, neginf=-np.inf)
        table = {"system": names, "recovered": recovered(rows, range(each * len(starts)))}
        bar.update()
        at_random = [recovered(start, range(k * each, (k + 1) * each)) for k, start in enumerate(starts)]
        table |= {"recovered_random": np.mean(at_random, axis=0)}
        table |= {"nearest": np.array(names)[alike.argmax(axis=0)], "likeness": alike.max(axis=0)}
        table |= {"likeness_random": known_mean(likeness(starts).max(axis=0), axis=-1)}
        bar.update()
    found = float(squareform(distances[np.ix_(rows, rows)]).mean())
    return Selection(inputs.inventory.labels[rows], pd.DataFrame(table), found, (1 + noise.size**2) ** -0.5)


def _names(inputs: Inputs) -> list[str]:
    systems, names = [name for name, _ in inputs.layer_keys], inputs.reference_names
    if 1 < len({*systems}) < len(systems):
        raise ValueError(
            f"{max(systems, key=systems.count)!r} has layers, of which you may test one, or each against the "
            "others; give that one alone, or each as a model of its own"
        )
    if len(names) < 2:
        raise ValueError("conditions are chosen to tell models apart, so give at least two")
    if not inputs.measure.takes_rdms or inputs.protocol.aggregate is None:
        raise ValueError("the simulated data are RDMs of conditions; give a measure and a protocol for those")
    return names


def _blocks(
    inputs: Inputs, size: int, strata: Strata, required: Sequence[Any], models: Systems
) -> np.ndarray:
    """Each condition's block of strata. For a required one it is −1 less that."""
    labels = inputs.inventory.labels
    check_integer("size", size, max(FEWEST_CONDITIONS, inputs.measure.min_conditions))
    if size >= len(labels):
        raise ValueError(f"a size of {size} leaves no choice among {len(labels)} conditions; ask for fewer")
    blocks = blocks_of(members_of(strata, inputs.inventory, models), len(labels))
    wanted = as_labels(required, "required") if np.size(required) else labels[:0]
    if ((rows := rows_of(wanted, labels)) < 0).any():
        raise ValueError(
            f"the required {quote(wanted[rows < 0])} are not among the conditions {quote(labels)}"
        )
    if len({*rows}) > size:
        raise ValueError(f"{len({*rows})} conditions are required, which is more than the size of {size}")
    blocks[rows] = -1 - blocks[rows]
    return blocks


def _signals(measure: Measure, vectors: np.ndarray, names: list[str]) -> np.ndarray:
    found = signals(measure, vectors) if np.isfinite(vectors).all() else vectors
    if unusable := [name for name, row in zip(names, found, strict=True) if not np.isfinite(row).all()]:
        raise ValueError(f"the distances of {quote(unusable)} are all equal, or some are missing")
    if len(same := np.argwhere(np.triu(np.corrcoef(found) > 1 - 1e-9, 1))):
        raise ValueError(f"no conditions can tell {quote(np.array(names)[same[0]])} apart; leave one out")
    return found


def _relative_distances(measure: Measure, vectors: np.ndarray) -> np.ndarray:
    """[n, n]: over their mean, and as a mean over the models."""
    plain = (vector if measure._compares_pairs else np.sqrt(abs(vector)) for vector in vectors)
    return squareform(sum(vector / abs(vector).mean() for vector in plain) / len(vectors))


def _bounds(spread: tuple[float, float] | None) -> tuple[float, float]:
    bounds = as_numbers((-np.inf, np.inf) if spread is None else spread, "spread")
    if bounds.shape != (2,) or not bounds[0] < bounds[1]:
        raise ValueError(f"spread is the least and the most, such as (0.95, 1.05); not {spread!r}")
    return bounds[0], bounds[1]
