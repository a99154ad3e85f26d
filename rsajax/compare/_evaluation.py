"""The result of `evaluate`, and its tables."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import combinations, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from rsajax import plot
from rsajax._threads import one_blas_thread
from rsajax.arrays._checks import check_integer, check_option
from rsajax.backends._digest import TIE
from rsajax.compare._ceiling import NoiseCeiling, no_ceiling
from rsajax.compare._cross_validation import CrossValidation
from rsajax.compare._found_strata import found_strata
from rsajax.compare._model_pair import MOST_SEARCHED, ModelPair
from rsajax.compare._power import power_table
from rsajax.compare._stored_sides import restored_sides, stored_sides
from rsajax.compare._subset_merits import SubsetMerits
from rsajax.engine._description import plain_key
from rsajax.io._progress import progress_bar
from rsajax.measures._measure import Measure
from rsajax.results._maps import layer_index
from rsajax.results._saved import scores_folder
from rsajax.results._scores import Scores
from rsajax.results._strata import strata_table
from rsajax.results._view import GAP_COLUMNS, SystemsView
from rsajax.sampling._subsets import check_listable, sampled_subsets
from rsajax.sampling._tables import DEBIASED, FULL, JACKKNIFE, PAIRS_LEFT_OUT
from rsajax.statistics._chance import of_score
from rsajax.statistics._gaps import why_untestable
from rsajax.statistics._power import Counts
from rsajax.statistics._ranks import rank_table
from rsajax.statistics._tests import Adjustment, adjust_p
from rsajax.statistics._two_factor import Resampled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ORDER_COLUMNS = [
    *GAP_COLUMNS[:3],
    "holds",
    "drivers",
    "removed",
    "labels",
    "exact",
    "removed_if_stable",
    "at_least",
]
LARGEST_DEFAULT_SIZE, DRIVERS = 100, 3
REFITTED = "refitted"  # the table of the draws of subjects, where something is fitted
CHANCE = "chance"  # the table of shuffles
CEILING = "ceiling-"  # before the name of a table
UNFOLDED = "unfolded-"  # likewise: of the fixed models on all conditions, where others are fitted


class Evaluation(SystemsView):
    """Models against subjects. `evaluate` makes one.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=(20, 2))
    >>> subjects = truth + 0.5 * rng.normal(size=(6, 20, 2))
    >>> evaluation = rsajax.evaluate({"plane": truth, "line": truth[:, :1]}, subjects, draws=200)
    >>> evaluation.gaps()["gap"].round(2).tolist()
    [0.08]
    """

    _kind = "evaluation"

    def __init__(self, scores: Scores, measure: Measure | None = None) -> None:
        super().__init__(scores)
        self._given_measure, self._subjects = measure, np.array(self._description["references"])

    @classmethod
    def _of(
        cls,
        description: dict[str, Any],
        tables: dict[str, np.ndarray],
        counts: np.ndarray | None,
        validation: CrossValidation,
    ) -> Self:
        """From [draws, subjects, series] by table. It keeps all that its methods need, to be saved."""
        models, splits, scores = validation.models, validation.splits, {}
        for name, table in tables.items():
            scores[name], ceilings = np.split(table.T[:, :, None, None], [-2])
            scores[CEILING + name] = ceilings
        stored, extras = stored_sides(validation, list(map(validation.final_side, models)))
        extras |= {"tests": splits.tests, "folds": splits.folds} | (
            {} if counts is None else {"counts": counts}
        )
        fits = validation.fits(*validation.once)
        for number, name in enumerate(fits):
            extras |= {
                f"weights-{number}": validation.whole_fits[name],
                f"fold-weights-{number}": fits[name][0],
            }
        description = description | {
            "layers": [[name, 0] for name in models],
            "fitted": [[name, list(map(plain_key, models[name].sides))] for name in fits],
            "no_ceiling": no_ceiling(validation.measure, len(validation.joins)),
        }
        return cls(Scores(description | stored, scores, extras=extras), validation.measure)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._scores, None if self._description["options"] else self._given_measure)

    def __repr__(self) -> str:
        counts = len(self.systems), len(self._subjects), len(self.conditions)
        return "<Evaluation: {} models, {} subjects, {} conditions>".format(*counts)

    def _tables(self) -> dict[str, pd.DataFrame]:
        subjects = self.by_subject().stack(future_stack=True).rename_axis(["subject", "system"])
        tables = {
            "scores.csv": self.scores(),
            "gaps.csv": self.gaps(),
            "subjects.csv": subjects.reset_index(name="score"),
        }
        if "parts" in self._description:
            tables["strata.csv"] = self.by_stratum()
        if weights := [(name, *weight) for name in self.fitted for weight in self.weights(name).items()]:
            tables["weights.csv"] = pd.DataFrame(weights, columns=["system", "part", "weight"])
        return tables

    def _series(self, prefix: str) -> Resampled:
        """Of the models, and then of the lower and the upper ceiling."""
        tables = self._scores.scores

        def table(name: str) -> Any:
            if (name := prefix + name) not in tables:
                return None
            return np.vstack([tables[name], tables[CEILING + name]])[:, :, 0, 0].T

        counts, n = self._scores.extras.get("counts"), len(self.conditions)
        singles = table(JACKKNIFE)
        if singles is None and "conditions" in self._description["over"]:  # version 2 may have no jackknife
            singles = np.nan * table(FULL)
        return Resampled(
            table(FULL)[0], table(REFITTED), singles, table(PAIRS_LEFT_OUT), table(CHANCE), counts, n
        )

    def _compared(self, prefix: str = "") -> Resampled:
        """By the measure's centred form, where it has one."""
        return self._series(DEBIASED + prefix if DEBIASED + prefix + FULL in self._scores.scores else prefix)

    @property
    def _measure(self) -> dict[str, Any]:
        return {"perfect": None} | self._scores.measures[0]

    @cached_property
    def _resampled(self) -> Resampled:
        return self._series("")

    @property
    def fitted(self) -> list[str]:
        """The models that have layers or are `Weighted`."""
        return [name for name in self.systems if name in dict(self._description["fitted"])]

    @property
    def ceiling(self) -> NoiseCeiling:
        """The noise ceiling's lower and upper bound. They are NaN where `no_ceiling` gives a reason."""
        return NoiseCeiling(*self._resampled.observed[:, -2:].mean(axis=0).tolist())

    @property
    def no_ceiling(self) -> str | None:
        """Why there is no noise ceiling, or None if there is one."""
        return self._description["no_ceiling"]

    @property
    def chance(self) -> pd.Series:
        """Each model's mean score when the conditions are shuffled."""
        return pd.Series(self._resampled.chance[:-2], self.systems, name="chance")

    def by_subject(self) -> pd.DataFrame:
        """The scores, with a row for each subject and a column for each model."""
        return pd.DataFrame(self._resampled.observed[:, :-2], self._subjects, self.systems, copy=True)

    def scores(self) -> pd.DataFrame:
        """Each model's mean score over subjects, its standard error and its 95% interval.

        `p` is small if it is better than chance, and `p_ceiling` if it is worse than the lower ceiling.
        Both are one-sided, and not corrected for the other models. `above_chance` is what gaps compare.
        """
        rows, measure, sign = [], self._measure, self._scores.merit(1, 0)
        compared, perfect = self._compared(), measure["perfect"]
        for number, system in enumerate(self.systems):
            series, above = self._resampled.of(number), compared.above_chance(perfect).of(number).mean
            error = shaped = series.error()
            if series.singles is not None:
                debiased = compared.of(number).error() if compared.shuffled is None else None
                shaped = of_score(error, series.mean - above, measure, debiased)
            low, high = shaped.interval(series.mean, measure["bounds"])
            rows.append(
                {"system": system, "score": series.mean, "se": error.deviation, "low": low, "high": high}
                | {
                    "p": compared.of(number).p_above_chance(perfect, sign),
                    "p_ceiling": self._p_ceiling(number),
                }
                | {"chance": float(series.chance), "above_chance": sign * above}
            )
        return pd.DataFrame(rows)

    def _p_ceiling(self, number: int) -> float:
        """The pool of the subjects is as wide as all of them, so the raw gap must agree."""
        compared, sign = self._compared(), self._scores.merit(1, 0)
        first, second = (len(self.systems), number)[::sign]
        gaps = [compared.gap(first, second, self._measure)]
        if compared.shuffled is not None:
            gaps.append(
                compared._replace(shuffled=None).gap(first, second, self._measure | {"perfect": None})
            )
        return float(np.max([error.down.p_above(gap) for gap, _, error in gaps]))

    def gaps(
        self, baseline: str | None = None, *, raw: bool = False, adjust: Adjustment = "holm"
    ) -> pd.DataFrame:
        """Each model's gap to the baseline, with its 95% interval and its two-sided p.

        Without a baseline it takes every pair of models.

        raw: take the plain difference of the scores, which favours a wide model, and not that above chance.
        adjust: how `p_adjusted` allows for all the pairs: "holm" or "fdr", as in `adjust_p`.
        """
        rows, reasons = [], []
        check_option("value of raw", raw, (False, True))
        raw |= self._description["raw"]  # if it was stored by an earlier release
        for names, series, first, second in self._paired_series(baseline, raw):
            gap, se, errors = series.gap(first, second, self._measure, raw)
            rows.append([*names, gap, se, *errors.interval(gap), p := errors.p_value(gap)])
            reasons.append(why_untestable(se, p, self._measure))
        gaps = pd.DataFrame(rows, columns=GAP_COLUMNS[:-1])
        gaps = gaps.assign(p_adjusted=adjust_p(gaps["p"].to_numpy(float), method=adjust), raw=raw)
        return gaps.join(pd.DataFrame(reasons)) if any(reasons) else gaps

    def _paired_series(
        self, baseline: str | None, raw: bool
    ) -> Iterator[tuple[tuple[str, str], Resampled, int, int]]:
        """Each pair of models, the series that it is compared on, and its places in those."""
        fixed = [name for name in self.systems if name not in self.fitted]
        series_of = cache(self._series if raw else self._compared)
        for names in self._pairs(baseline):
            is_unfolded = UNFOLDED + FULL in self._scores.scores and {*names} <= {*fixed}
            first, second = map((fixed if is_unfolded else self.systems).index, names)
            yield names, series_of(UNFOLDED * is_unfolded), first, second

    def ranks(self, *, joint: bool = False) -> pd.DataFrame:
        """Each model's `rank`, its 95% interval from `low` to `high`, and whether it `may_be_best`.

        Those that may be best include the truly best model in 95% of studies.

        joint: make the intervals hold for all the models at once, and not for each one.
        """
        check_option("value of joint", joint, (False, True))
        gaps = self.gaps()
        return rank_table(self.systems, self._scores.merit(gaps["gap"].to_numpy(), 0), gaps["p"], joint)

    def power(
        self,
        subjects: Counts = None,
        conditions: Counts = None,
        gap: float | None = None,
        *,
        baseline: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """With this as the pilot: the `se` and the `power` of the test in `gaps`, for each pair and design.

        The columns that end in `_low` and `_high` are 95% intervals, for all that the pilot leaves unsure.
        `detectable` is the smallest gap with 80% power. `power_limit` is the power with unlimited subjects,
        and `double` says whether twice the subjects or twice the conditions would help more.

        subjects, conditions: the numbers to try. By default they are 1 to 4 times the pilot's.
        gap: the smallest lead of `system` over `baseline` that you care about; or if negative, of `baseline`.
            By default it is the pilot's own, which is a poor guide.
        alpha: the level of the test. To allow for several pairs, divide 0.05 by their number.
        """
        return power_table(self, subjects, conditions, gap, baseline, alpha)

    def by_stratum(self, baseline: str | None = None, *, adjust: Adjustment = "holm") -> pd.DataFrame:
        """The scores and ceilings, or the gaps to `baseline`, within each stratum and without it.

        A row is what `evaluate` gives on those conditions alone, and `change` is from all the conditions.
        `percentile` places it among random subsets of its size, and `p_random` is small if it is unusual
        there. `p_adjusted` and `p_random_corrected` allow for all the strata and models.
        """

        def table_of(scores: Scores) -> pd.DataFrame:
            part = Evaluation(scores)
            if baseline is not None:
                return part.gaps(baseline)
            return part.scores().assign(ceiling_lower=part.ceiling.lower, ceiling_upper=part.ceiling.upper)

        return strata_table(self._scores, table_of, baseline, adjust)

    def find_strata(
        self, system: str, baseline: str, *, count: int = 5, permutations: int = 999, progress: bool = True
    ) -> pd.DataFrame:
        """Groups of conditions that the subjects see as alike, and on which the gap of two models rests.

        It gives the `count` clearest, from the largest `change` down, with their `labels` and the `gap`
        without each. `p_corrected` allows for the search. A fitted model is held at its fit on all the data.
        """
        check_integer("count", count, 1)
        table = found_strata(self._pair(system, baseline), self._scores.seed, count, permutations, progress)
        table["labels"] = [tuple(self.conditions[rows].tolist()) for rows in table["labels"]]
        return table.assign(**{name: self._scores.merit(table[name], 0) for name in ("gap", "change", "z")})

    def weights(self, system: str, *, by_fold: bool = False) -> pd.Series | pd.DataFrame:
        """A `Weighted` model's weights, of length 1, fitted on all the data. For layers, 1 marks the best.

        by_fold: give those that were scored instead, with a row for the conditions and subjects of each fold.
        """
        check_option("fitted model", system, self.fitted)
        fitted, extras = dict(self._description["fitted"]), self._scores.extras
        number, parts = list(fitted).index(system), layer_index(fitted[system], None)
        if not by_fold:
            return pd.Series(extras[f"weights-{number}"], parts, name=system, copy=True)
        weights = extras[f"fold-weights-{number}"]
        tested = [
            (tuple(self.conditions[held].tolist()), tuple(self._subjects[extras["folds"] == fold].tolist()))
            for held in extras["tests"]
            for fold in range(weights.shape[1])
        ]
        index = pd.MultiIndex.from_tuples(tested, names=["conditions", "subjects"])
        return pd.DataFrame(weights.reshape(len(tested), -1), index, parts, copy=True)

    @cached_property
    def _merits(self) -> SubsetMerits:
        """With each model under its whole fit."""
        return SubsetMerits(*restored_sides(self._scores, self._given_measure))

    def _pair(self, system: str, baseline: str) -> ModelPair:
        for name in (system, baseline):
            check_option("model", name, self.systems)
        if (n := len(self.conditions)) > MOST_SEARCHED:
            raise ValueError(f"the search takes {MOST_SEARCHED:,} conditions at most, not {n:,}")
        return ModelPair(self._merits, *([self.systems.index(name)] for name in (system, baseline)))

    def reversal(self, system: str, baseline: str, *, effort: float = 1) -> list[Any] | None:
        """The fewest conditions found whose removal reverses the order of two models; None if none is found.

        `orders` says whether fewer could do. A fitted model is held at its fit on all the data.
        """
        found = self._pair(system, baseline).reversal(effort).removed
        return None if found is None else self.conditions[found].tolist()

    def orders(
        self,
        *,
        pairs: Literal["all", "next"] = "all",
        size: int | None = None,
        subsets: int = 1000,
        simulations: int = 5,
        effort: float = 1,
        progress: bool = True,
    ) -> pd.DataFrame:
        """How far the order of each pair of models rests on these conditions. `system` is the one that leads.

        Columns: `holds`, the share of subsets in which it still leads; `drivers`, the three conditions whose
        removal costs it most; `removed` and `labels`, as from `reversal`; `at_least`, a proven lower bound on
        the removals; `exact`, whether the two counts meet; and `removed_if_stable`, the median count for
        simulated models with this gap, whose errors are random.

        pairs: "all", or "next" for each model and the next best.
        size: of the subsets. By default half of the conditions, and 100 at most.
        effort: how many times the usual work to spend on raising `at_least`.
        """
        check_option("value of pairs", pairs, ("all", "next"))
        n, fewest = len(self.conditions), self._merits.data.measure.min_conditions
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
            self.scores()
            .set_index("system")["above_chance"]
            .dropna()
            .sort_values(ascending=False, kind="stable")
        )
        chosen = list(combinations(ranked.index, 2) if pairs == "all" else pairwise(ranked.index))
        sampled, rows = sampled_subsets(self._scores.seed, n, size, 0, subsets), []
        with progress_bar("orders", len(chosen), "pairs", progress) as bar, one_blas_thread():
            for names in chosen:
                pair = self._pair(*names)
                leads, found = pd.Series(pair.leads(sampled)).dropna(), pair.reversal(effort)
                labels = None if found.removed is None else tuple(self.conditions[found.removed].tolist())
                drivers = tuple(self.conditions[pair.path[:DRIVERS]].tolist())
                order = *names[:: pair.direction], abs(pair.gap), (leads > TIE).mean(), drivers
                reversal = len(labels) if labels else np.nan, labels, found.exact
                rows.append(
                    [
                        *order,
                        *reversal,
                        pair.removed_if_stable(self._scores.seed, simulations),
                        found.at_least,
                    ]
                )
                bar.update()
        return pd.DataFrame(rows, columns=ORDER_COLUMNS)

    def methods(self) -> str:
        """A paragraph for a paper, which says what was compared and how."""
        from rsajax.report._evaluation_methods import evaluation_methods

        return evaluation_methods(self).text()

    def report(
        self,
        folder: str | Path,
        *,
        baseline: str | None = None,
        orders: pd.DataFrame | None = None,
    ) -> Path:
        """Save it, with a page, its figures, and its methods and a table for LaTeX. It returns the page.

        baseline: the model that the gaps of the strata are to. By default it is the best.
        orders: a table from `orders`, to show too.
        """
        from rsajax.report._evaluation_page import EvaluationReport  # which brings Jinja and Matplotlib

        with (target := scores_folder(folder, self._kind)).writing():
            self._save(target, EvaluationReport(self, baseline, orders).files())
        return target.path / "report.html"

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores, their intervals, the ceiling and the significant gaps. It returns the Axes."""
        return plot.scores(self, ax=ax)
