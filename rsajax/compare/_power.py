"""An evaluation as a pilot: the error and the power of its test, in studies of other sizes."""

from __future__ import annotations

from functools import cache
from itertools import product
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.statistics._chance import UNCHANGED, Levels, Traits
from rsajax.statistics._gaps import corrects_jackknife
from rsajax.statistics._intervals import Error, Skewed
from rsajax.statistics._power import (
    Components,
    Counts,
    Forecast,
    check_plan,
    forecast_columns,
    planned_counts,
    plausible_gaps,
    with_chance_of,
)
from rsajax.statistics._two_factor import Resampled

if TYPE_CHECKING:
    from rsajax.compare._evaluation import Evaluation

FEWEST_CONDITIONS = 6  # so that a jackknife can leave out two


class PilotGap:
    """The gap of a pilot's two series. The first is the one that is taken to score higher."""

    def __init__(
        self, both: Resampled, measure: Traits, raw: bool, gap: float | None, is_fitted: bool
    ) -> None:
        levels = None if raw or both.shuffled is None else Levels(both.shuffled.mean(axis=1).T)
        self.series = (both.above_chance(measure["perfect"]) if levels else both).of(0, 1)
        if is_fitted:  # more conditions make more folds, so the pairs that are scored grow no faster
            self.series = self.series._replace(pairs=None)
        self.components, self.plausible = (Components.of(self.series, unsure) for unsure in (False, True))
        self._is_corrected = corrects_jackknife(measure, levels)
        self.error, self.gap = self._error(self.series), abs(self.series.mean if gap is None else gap)
        self.gaps = plausible_gaps(self.gap, self.error) if gap is None else np.array(self.gap)
        line = levels.line(measure["perfect"]) if levels else UNCHANGED
        shift = np.array([0.5, -0.5]) * (self.gap - self.series.mean) / line.slope
        moved = both._map(lambda values: values + shift)._replace(shuffled=both.shuffled)

        @cache
        def tested(n: int) -> tuple[float, float, Skewed]:
            """What the test allows beyond that error depends on the scores and on chance. So it is asked
            about the pilot, moved to the planned gap and to the chance levels of so many conditions."""
            has_room = levels and measure["perfect"] == 1
            return (with_chance_of(moved, n) if has_room else moved).gap(0, 1, measure, raw)

        self._tested = tested

    def _error(self, study: Resampled) -> Error:
        return (study if self._is_corrected else study._replace(pairs=None)).error()

    def forecast(self, components: Components, m: int, n: int, alpha: float) -> tuple[Forecast, float]:
        """And the standard error that such a study would report."""
        error, usual = self._error(components.study(self.series, m, n)), max(self.error.deviation, TIE)
        _, se, (tested, _) = self._tested(n)
        scale = tested.deviation / usual
        tested = tested._replace(deviation=scale * error.deviation, df=error.df)
        forecast = Forecast(tested, scale * components.variance(m, n) ** 0.5, alpha)
        return forecast, se * error.deviation / usual

    def row(self, m: int, n: int, alpha: float) -> dict[str, object]:
        components = self.components
        scales = (self.plausible.variance(m, n) + TIE**2) / (components.variance(m, n) + TIE**2)
        columns = forecast_columns(*self.forecast(components, m, n, alpha), self.gap, self.gaps, scales**0.5)
        unlimited = Components(0 * components.subjects, components.conditions, 0 * components.both)
        doubled = {"subjects": components.variance(2 * m, n), "conditions": components.variance(m, 2 * n)}
        return columns | {
            "power_limit": float(self.forecast(unlimited, m, n, alpha)[0].power(self.gap)),
            "double": None if np.isnan(columns["se"]) else min(doubled, key=doubled.__getitem__),
        }


def power_table(
    pilot: Evaluation,
    subjects: Counts,
    conditions: Counts,
    gap: float | None,
    baseline: str | None,
    alpha: float,
) -> pd.DataFrame:
    check_plan(gap, alpha, len(pilot.systems))
    over = pilot._description["over"]
    counts = [
        planned_counts(
            name, given, in_pilot, least, None if name in over else f"its `over` leaves out {name!r}"
        )
        for name, given, in_pilot, least in (
            ("subjects", subjects, len(pilot._subjects), 2),
            ("conditions", conditions, len(pilot.conditions), FEWEST_CONDITIONS),
        )
    ]
    rows, raw = [], pilot._description["raw"]
    for (system, other), series, first, second in pilot._paired_series(baseline, raw):
        planned = pilot._scores.merit(gap, 0) if gap else series.gap(first, second, pilot._measure, raw)[0]
        both = series._map(itemgetter((..., [second, first] if planned < 0 else [first, second])))
        pair = PilotGap(both, pilot._measure, raw, gap, system in pilot.fitted or other in pilot.fitted)
        rows += [
            {"system": system, "baseline": other, "n_subjects": m, "n_conditions": n, "gap": planned}
            | pair.row(m, n, alpha)
            for m, n in product(*counts)
        ]
    return pd.DataFrame(rows)
