"""The result of `evaluate`, and its tables."""

from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from rsajax import plot
from rsajax.arrays._checks import check_integer, check_option
from rsajax.backends._digest import TIE
from rsajax.compare._ceiling import NoiseCeiling
from rsajax.compare._cross_validation import CrossValidation
from rsajax.compare._model_pair import MOST_SEARCHED, ModelPair
from rsajax.io._progress import progress_bar
from rsajax.results._html import html_table
from rsajax.sampling._draws import draw_permutations
from rsajax.sampling._subsets import check_listable, sampled_subsets
from rsajax.statistics._intervals import known_mean
from rsajax.statistics._multiple import adjust_p
from rsajax.statistics._two_factor import Resampled

GAP_COLUMNS = ["system", "baseline", "gap", "se", "low", "high", "p"]
ORDER_COLUMNS = [
    "system",
    "baseline",
    "gap",
    "holds",
    "drivers",
    "removed",
    "labels",
    "exact",
    "removed_if_stable",
]
LARGEST_DEFAULT_SIZE, DRIVERS = 100, 3
CHANCE_ORDERS = 31


class Evaluation:
    """Models against subjects. `evaluate` makes one.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=(20, 2))
    >>> subjects = truth + 0.5 * rng.normal(size=(6, 20, 2))
    >>> evaluation = rsajax.evaluate({"plane": truth, "line": truth[:, :1]}, subjects, draws=200)
    >>> evaluation.gaps()["gap"].round(2).tolist()
    [0.08]
    """

    def __init__(
        self,
        contest: CrossValidation,
        resampled: Resampled,
        labels: np.ndarray,
        subjects: np.ndarray,
        seed: np.ndarray,
    ) -> None:
        self._contest, self._resampled = contest, resampled
        self._labels, self._subjects, self._seed = labels, subjects, seed
        self._systems, self._sign = list(contest.models), 1 if contest.measure.higher_is_better else -1

    def __repr__(self) -> str:
        counts = len(self._systems), len(self._subjects), len(self._labels)
        return "<Evaluation: {} models, {} subjects, {} conditions>".format(*counts)

    def _repr_html_(self) -> str:
        return html_table(self, self.scores())

    @property
    def conditions(self) -> np.ndarray:
        return self._labels.copy()

    @property
    def fitted(self) -> list[str]:
        """The models that have layers or are `Weighted`."""
        return [name for name, own in self._contest.models.items() if own.is_fitted]

    @property
    def ceiling(self) -> NoiseCeiling:
        """The noise ceiling's lower and upper bound. NaN with one subject, or a measure that has no pool."""
        return NoiseCeiling(*self._resampled.observed[:, -2:].mean(axis=0).tolist())

    @cached_property
    def _null(self) -> np.ndarray:
        """[orders, models]: the scores when the conditions of all references are shuffled alike."""
        if (contest := self._contest).measure._is_centred:
            return np.zeros((2, len(self._systems)))
        orders = draw_permutations(self._seed, len(self._labels), CHANCE_ORDERS)[1:]
        return np.array([contest.shuffled(own).scores(*contest.once)[0].mean(axis=0) for own in orders])

    @property
    def chance(self) -> pd.Series:
        """Each model's mean score when the conditions are shuffled."""
        return pd.Series(known_mean(self._null, axis=0), self._systems, name="chance")

    def by_subject(self) -> pd.DataFrame:
        """The scores, with a row for each subject and a column for each model."""
        return pd.DataFrame(self._resampled.observed[:, :-2], self._subjects, self._systems, copy=True)

    def scores(self) -> pd.DataFrame:
        """Each model's mean score over subjects, its standard error and its 95% interval.

        `p` is small if it is better than chance, and `p_ceiling` if it is worse than the lower ceiling.
        Both are one-sided, and not corrected for the other models.
        """
        rows, lower = [], len(self._systems)
        for number, (system, chance) in enumerate(self.chance.items()):
            own, null = self._resampled.of(number), pd.Series(self._null[:, number])
            error, short = own.error(), self._resampled.of(*(lower, number)[:: self._sign])
            low, high = error.interval(own.mean, self._contest.measure.bounds)
            against = error._replace(bias=0, deviation=np.hypot(error.deviation, null.sem()))
            rows.append(
                {"system": system, "score": own.mean, "se": error.deviation, "low": low, "high": high}
                | {"p": against.p_above(self._sign * (own.mean - chance))}
                | {"p_ceiling": short.skewed().down.p_above(short.mean)}
            )
        return pd.DataFrame(rows)

    def gaps(self, *, adjust: str = "holm") -> pd.DataFrame:
        """For each pair, one model's score less the other's, with its 95% interval and its two-sided p.

        adjust: how `p_adjusted` allows for all the pairs: "holm" or "fdr", as in `adjust_p`.
        """
        rows = []
        for (a, system), (b, baseline) in combinations(enumerate(self._systems), 2):
            skewed = (own := self._resampled.of(a, b)).skewed()
            rows.append(
                [
                    system,
                    baseline,
                    own.mean,
                    own.error().deviation,
                    *skewed.interval(own.mean),
                    skewed.p_value(own.mean),
                ]
            )
        gaps = pd.DataFrame(rows, columns=GAP_COLUMNS)
        return gaps.assign(p_adjusted=adjust_p(gaps["p"].to_numpy(float), method=adjust))

    def weights(self, system: str, *, by_fold: bool = False) -> Any:
        """A `Weighted` model's weights, of length 1, fitted on all the data. For layers, 1 marks the best.

        by_fold: give those that were scored instead, with a row for the conditions and subjects of each fold.
        """
        check_option("fitted model", system, self.fitted)
        contest, splits = self._contest, self._contest.splits
        parts = pd.Index(list(contest.models[system].sides), tupleize_cols=False)
        if not by_fold:
            return pd.Series(contest.whole_fits[system], parts, name=system, copy=True)
        tested = [
            (tuple(self._labels[own].tolist()), tuple(self._subjects[splits.folds == fold].tolist()))
            for own in splits.tests
            for fold in range(len(splits.teachers))
        ]
        index = pd.MultiIndex.from_tuples(tested, names=["conditions", "subjects"])
        return pd.DataFrame(contest.fits(*contest.once)[system].reshape(len(tested), -1), index, parts)

    def _duel(self, system: str, baseline: str) -> ModelPair:
        for name in (system, baseline):
            check_option("model", name, self._systems)
        if len(self._labels) > MOST_SEARCHED:
            raise ValueError(
                f"a reversal is sought among {MOST_SEARCHED:,} conditions at most, not {len(self._labels):,}"
            )
        return ModelPair(self._contest, self._contest.final_side(system), self._contest.final_side(baseline))

    def reversal(self, system: str, baseline: str) -> list[Any] | None:
        """The fewest conditions found whose removal reverses the order of two models; None if none is found.

        `orders` says whether fewer could do. A fitted model is held at its fit on all the data.
        """
        found = self._duel(system, baseline).reversal().removed
        return None if found is None else self._labels[found].tolist()

    def orders(
        self,
        *,
        pairs: str = "all",
        size: int | None = None,
        subsets: int = 1000,
        simulations: int = 5,
        progress: bool = True,
    ) -> pd.DataFrame:
        """How far the order of each pair of models rests on these conditions. `system` is the one that leads.

        Columns: `holds`, the share of subsets in which it still leads; `drivers`, the three conditions whose
        removal costs it most; `removed` and `labels`, as from `reversal`; `exact`, whether no fewer would do;
        and `removed_if_stable`, the median count for simulated models with this gap, whose errors are random.

        pairs: "all", or "next" for each model and the next best.
        size: of the subsets. By default half of the conditions, and 100 at most.
        """
        check_option("value of pairs", pairs, ("all", "next"))
        n, fewest = len(self._labels), self._contest.measure.min_conditions
        size = max(min(n // 2, LARGEST_DEFAULT_SIZE), fewest) if size is None else size
        for name, value, least in (
            ("size", size, fewest),
            ("subsets", subsets, 1),
            ("simulations", simulations, 0),
        ):
            check_integer(name, value, least)
        if size > n:
            raise ValueError(f"size {size} is above the inventory of {n} conditions")
        check_listable(subsets, size)
        ranked = (
            self.by_subject().mean(skipna=False).dropna().sort_values(ascending=self._sign < 0, kind="stable")
        )
        chosen = list(combinations(ranked.index, 2) if pairs == "all" else pairwise(ranked.index))
        sampled, rows = sampled_subsets(self._seed, n, size, 0, subsets), []
        with progress_bar("orders", len(chosen), "pairs", progress) as bar:
            for names in chosen:
                duel = self._duel(*names)
                leads, found = pd.Series(duel.leads(sampled)).dropna(), duel.reversal()
                labels = None if found.removed is None else tuple(self._labels[found.removed].tolist())
                drivers = tuple(self._labels[duel.path[:DRIVERS]].tolist())
                order = *names[:: duel.direction], abs(duel.gap), (leads > TIE).mean(), drivers
                reversal = len(labels) if labels else np.nan, labels, found.exact
                rows.append([*order, *reversal, duel.removed_if_stable(self._seed, simulations)])
                bar.update()
        return pd.DataFrame(rows, columns=ORDER_COLUMNS)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the scores, their intervals, the ceiling and the significant gaps. It returns the Axes."""
        return plot.scores(self, ax=ax)
