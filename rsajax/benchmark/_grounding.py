"""Does a measure follow what networks do, and how they were trained? Does that depend on the inputs?

The tests are of the kinds in ReSi (Klabunde et al. 2025). Each compares the last hidden layers of all pairs
of networks. Each is repeated on halves of the vowels, to see whether it still ranks the measures alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.stats import rankdata

from rsajax.benchmark._trials import TaskScore, Trials
from rsajax.compare._score_subsets import score_subsets
from rsajax.statistics._choice import merit
from rsajax.statistics._jackknife import Jackknife

if TYPE_CHECKING:
    from rsajax.benchmark._classifiers import Classifiers

SPLITS, DIGITS = 8, 9
OVERALL = "all tests"


def follows(differences: np.ndarray, merits: np.ndarray, networks: np.ndarray) -> np.ndarray:
    """Spearman's ρ, over pairs of networks, between how alike a measure finds them and how alike they act."""
    first, second = networks[np.array(np.nonzero(~np.eye(len(networks), dtype=bool)))]
    acts, found = (rankdata(values[..., first, second], axis=-1) for values in (-differences, merits))
    acts, found = (ranks - (len(first) + 1) / 2 for ranks in (acts, found))
    lengths = np.linalg.norm(found, axis=-1) * np.linalg.norm(acts)
    return found @ acts / np.where(lengths == 0, 1, lengths)


def tells_apart(groups: np.ndarray, merits: np.ndarray, networks: np.ndarray) -> np.ndarray:
    """How often a network is more like another of its group than one of another group. Ties count half."""
    same = groups[networks, None] == groups[networks]
    triples = (same & ~np.eye(len(networks), dtype=bool))[..., None] & ~same[:, None]
    anchor, inside, outside = networks[np.array(np.nonzero(triples))]
    return (1 + np.sign(merits[..., anchor, inside] - merits[..., anchor, outside]).mean(axis=-1)) / 2


class Test(NamedTuple):
    task: str
    case: str
    value: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of merits [..., networks, networks], and those
    networks: np.ndarray
    bounds: tuple[int, int]


class Grounding:
    """Five tests, on the same networks for every measure."""

    def __init__(self, classifiers: Classifiers, rng: np.random.Generator) -> None:
        self._layers, vowels = classifiers.layers[:, -1], classifiers.vowels
        kinds, levels, accuracy = (
            classifiers.trainings[key].to_numpy() for key in ("kind", "level", "accuracy")
        )
        said = classifiers.predictions
        differences = {
            "accuracy": abs(accuracy[:, None] - accuracy).round(DIGITS),
            "predictions": np.array(
                [np.nanmean(jensenshannon(one[None], said, axis=2) ** 2, 1) for one in said]
            ),
        }
        self._tests = [
            Test("behaviour", case, partial(follows, values), np.arange(len(levels)), (-1, 1))
            for case, values in differences.items()
        ]
        for kind in dict.fromkeys(kinds[levels > 0]):
            networks = np.flatnonzero((kinds == kind) | (levels == 0))
            self._tests.append(Test("training", kind, partial(tells_apart, levels), networks, (0, 1)))
        halves = np.concatenate([rng.permutation(np.unique(vowels)).reshape(2, -1) for _ in range(SPLITS)])
        self._whole = np.arange(len(vowels))[None]
        self._halves = np.array([np.flatnonzero(np.isin(vowels, half)) for half in halves])

    def _merits(self, trials: Trials, subsets: np.ndarray) -> np.ndarray:
        """[subsets, networks, networks]. Scores that differ only by rounding tie."""
        scores = score_subsets(self._layers[:, None], self._layers[None], subsets, trials.measure)
        merits = merit(np.moveaxis(np.asarray(scores), -1, 0), trials.measure.higher_is_better)
        return np.round(merits / (np.abs(merits[np.isfinite(merits)]).max(initial=0) or 1), DIGITS)

    def __call__(self, trials: Trials) -> Iterator[TaskScore]:
        """Each test on all the inputs. Its interval is for new networks, by leaving each out in turn."""
        merits = self._merits(trials, self._whole)[0]
        for test in self._tests:
            value, count = float(test.value(merits, test.networks)), len(test.networks)
            without = np.array([test.value(merits, np.delete(test.networks, k)) for k in range(count)])
            error = Jackknife(count, without, None).error(value)._replace(bias=0)
            yield TaskScore(test.task, test.case, value, *np.clip(error.interval(value), *test.bounds))

    def by_half(self, trials: Trials) -> np.ndarray:
        """[tests, 1 + halves]: on all the inputs, and then on halves, of which each two share no vowel."""
        merits = np.concatenate([self._merits(trials, subsets) for subsets in (self._whole, self._halves)])
        return np.array([test.value(merits, test.networks) for test in self._tests])

    def rankings(self, values: np.ndarray) -> Iterator[list[TaskScore]]:
        """The rows of each measure, from the `by_half` of them all.

        Its "rank" is on all the inputs, with its range over the halves. Its "order kept" is how often it is
        on the same side of another measure in both halves of a split. A tie counts half.
        """
        ranks = rankdata(-np.nan_to_num(values.round(DIGITS), nan=-np.inf), axis=0)
        ranks = np.concatenate([rankdata(ranks.sum(axis=1, keepdims=True), axis=0), ranks], axis=1)
        cases = [OVERALL, *(test.case for test in self._tests)]
        for places in ranks:
            orders = np.sign(places - ranks)
            kept = (1 + (orders[..., 1::2] * orders[..., 2::2]).sum(axis=0) / (len(ranks) - 1)) / 2
            yield [
                *map(partial(TaskScore, "rank"), cases, places[:, 0], places.min(1), places.max(1)),
                *map(partial(TaskScore, "order kept"), cases, kept.mean(1), kept.min(1), kept.max(1)),
            ]
