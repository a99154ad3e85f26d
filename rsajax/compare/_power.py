"""An evaluation as a pilot: the error and the power of its test, in studies of other sizes."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.statistics._chance import UNCHANGED, chance_line
from rsajax.statistics._power import (
    Components,
    Counts,
    Forecast,
    check_plan,
    forecast_columns,
    planned_counts,
    plausible_gaps,
)
from rsajax.statistics._two_factor import Resampled

if TYPE_CHECKING:
    from rsajax.compare._evaluation import Evaluation

FEWEST_CONDITIONS = 6  # so that a jackknife can leave out two


class PilotGap:
    """The gap of two models in a pilot. The first is the one that is taken to score higher."""

    def __init__(self, pilot: Evaluation, series: Resampled, places: list[int], gap: float | None) -> None:
        raw, perfect = pilot._description["raw"], pilot._measure["perfect"]
        series = series._map(lambda values: values[..., places])
        self.series = (series if raw else series.above_chance(perfect)).of(0, 1)
        self.error, self.gap = self.series.error(), abs(self.series.mean if gap is None else gap)
        self.gaps = plausible_gaps(self.gap, self.error) if gap is None else np.array(self.gap)
        self.components, self.plausible = (Components.of(self.series, unsure) for unsure in (False, True))
        # The test allows for more than the error, and for how much depends on the scores. So it is asked.
        line = UNCHANGED if raw or series.shuffled is None else chance_line(series.chance, perfect)
        shift = np.array([0.5, -0.5]) * (self.gap - self.series.mean) / line.slope
        moved = series._map(lambda values: values + shift)._replace(shuffled=series.shuffled)
        _, self.se, shaped = pilot._tested(moved, 0, 1, raw)
        self.tested = shaped.down

    def forecast(self, components: Components, m: int, n: int, alpha: float) -> tuple[Forecast, float]:
        """And the standard error that such a study would report."""
        error, usual = components.error(self.series, m, n), max(self.error.deviation, TIE)
        scale = self.tested.deviation / usual
        tested = self.tested._replace(deviation=scale * error.deviation, df=error.df)
        forecast = Forecast(tested, scale * components.variance(m, n) ** 0.5, alpha)
        return forecast, self.se * error.deviation / usual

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
    rows = []
    for (system, other), series, *places in pilot._paired_series(baseline, pilot._description["raw"]):
        seen = pilot._tested(series, *places, pilot._description["raw"])[0]
        planned = np.copysign(seen if gap is None else gap, seen)
        pair = PilotGap(pilot, series, places[:: -1 if planned < 0 else 1], gap)
        rows += [
            {"system": system, "baseline": other, "n_subjects": m, "n_conditions": n, "gap": planned}
            | pair.row(m, n, alpha)
            for m, n in product(*counts)
        ]
    return pd.DataFrame(rows)
