"""A sweep as a pilot: the error and the power of its test, with other numbers of speakers and tokens."""

from dataclasses import replace
from itertools import product
from statistics import harmonic_mean
from typing import Any

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.results._estimates import gap_row
from rsajax.results._scores import MATCHED, NOISE_SHARES, Cell, Scores
from rsajax.results._standings import Standings
from rsajax.sampling._tables import DEBIASED, FULL
from rsajax.statistics._intervals import bootstrap_error, known_mean
from rsajax.statistics._power import (
    Counts,
    Forecast,
    check_plan,
    forecast_columns,
    planned_counts,
    plausible_factors,
    plausible_gaps,
)

TOKEN_DRAWS = "token-draws"  # among the extras: [system, reference, measure, draw], less their mean
TOKEN_DF = 20  # of the tokens' variance: it rests on many tokens, but also on the pilot's noisy categories
UNLIMITED, AS_ESTIMATED = 10**9, np.ones(2)


def _with_noise(sweep: Scores, noise: float, units: float) -> Scores:
    """As if its categories had so many times their variance of noise, and came from so many units."""
    settings, scores, extras = sweep.description["settings"], dict(sweep.scores), dict(sweep.extras)
    shown = noise * (1 - 1 / units) / (1 - 1 / settings["resample"]["units"])  # by the draws
    for key in {FULL, DEBIASED + FULL} & scores.keys():
        observed, drawn = np.split(scores[key], [1], axis=3)
        mean = known_mean(drawn, axis=3)[:, :, :, None]
        drawn = observed + shown * (mean - observed) + shown**0.5 * (drawn - mean)
        scores[key] = np.concatenate([observed, drawn], axis=3)
    if MATCHED in extras:
        shares = extras[NOISE_SHARES]
        extras[NOISE_SHARES] = np.minimum(noise * shares / (1 - shares + noise * shares), shares)
        extras[MATCHED] = extras[MATCHED] * [noise, noise, noise**0.5]
    settings = settings | {"resample": settings["resample"] | {"units": units}}
    return replace(
        sweep, description=sweep.description | {"settings": settings}, scores=scores, extras=extras
    )


class TokenPilot:
    """One gap of a sweep, from the system that is taken to score higher."""

    def __init__(self, sweep: Scores, cell: Cell, less: Cell, speakers: float, tokens: float) -> None:
        self._sweep, self._cells, self._size = sweep, (cell, less), (speakers, tokens)
        standings, resample = Standings(sweep), sweep.description["settings"]["resample"]
        self._values, self._over = standings.values(FULL, cell, less)[:, 0], resample["over"]
        self.error = bootstrap_error(self._values[0], self._values[1:], self._over, resample["units"])
        self._of_tokens = float(self._over == "tokens")  # their share of the variance
        if TOKEN_DRAWS in sweep.extras:
            systems = [list(sweep.systems).index(sweep.description["layers"][c[0]][0]) for c in (cell, less)]
            slopes = standings.line(FULL, cell[2]).slope[[cell[0], less[0]], cell[1]]
            gaps = (slopes * [1, -1]) @ sweep.extras[TOKEN_DRAWS][systems, *cell[1:]]
            self._of_tokens = known_mean(gaps**2, axis=0) / max(self.error.deviation, TIE) ** 2

    def noise(self, speakers: float, tokens: float, factors: np.ndarray = AS_ESTIMATED) -> np.ndarray:
        """The variance of a design, over the pilot's. The factors scale all of that, and the tokens' part."""
        whole, part = (factors * [1, self._of_tokens]).T
        part = whole if self._over == "tokens" else np.minimum(part, whole)
        return (whole - part + part * self._size[1] / tokens) * self._size[0] / speakers

    def forecast(self, speakers: float, tokens: float, alpha: float) -> Forecast:
        """The test is asked what it makes of the pilot's own draws, with their noise scaled."""
        units = speakers if self._over == "clusters" else tokens
        sweep = _with_noise(self._sweep, float(self.noise(speakers, tokens)), units)
        row = gap_row(Standings(sweep), FULL, *self._cells, "t")
        error = bootstrap_error(self._values[0], self._values[1:], self._over, units)
        error = error._replace(bias=0, deviation=row["se"])
        doubt = error.interval(row["mean"])[0] - row["low"]
        # A study's estimate lies off the true gap by about the bias that its draws would show.
        return Forecast(error._replace(biases=(doubt - row["bias"] * units / (units - 1),)), row["se"], alpha)

    def row(self, speakers: float, tokens: float, gap: float | None, alpha: float) -> dict[str, float]:
        size, forecast = abs(self._values[0] if gap is None else gap), self.forecast(speakers, tokens, alpha)
        factors = plausible_factors([min(self.error.df, TOKEN_DF), TOKEN_DF])
        scales = np.sqrt(self.noise(speakers, tokens, factors) / self.noise(speakers, tokens))
        gaps = plausible_gaps(size, self.error) if gap is None else np.array(size)
        limit = float(self.forecast(speakers, UNLIMITED, alpha).power(size))
        is_known = self._over == "tokens" or TOKEN_DRAWS in self._sweep.extras
        return forecast_columns(forecast, forecast.spread, size, gaps, scales) | {
            "power_limit": limit if is_known else np.nan
        }


def token_power_table(
    sweep: Scores,
    items: list[tuple[dict[str, Any], Cell, Any]],
    speakers: Counts,
    tokens: Counts,
    gap: float | None,
    alpha: float,
) -> pd.DataFrame:
    check_plan(gap, alpha, len(sweep.systems))
    settings = sweep.description["settings"]
    if not settings["resample"] or settings["resample"]["over"] == "conditions":
        raise ValueError(
            "a pilot for tokens is a sweep with resample=Bootstrap(200), which draws tokens or speakers; "
            "to plan the number of conditions, use rsajax.evaluate"
        )
    has_speakers, units = settings["resample"]["over"] == "clusters", settings["resample"]["units"]
    size = (units, harmonic_mean(settings["tokens"]) / units) if has_speakers else (1, units)
    is_mixed = has_speakers and TOKEN_DRAWS not in sweep.extras
    designs = product(
        planned_counts("speakers", speakers, size[0], 2, None if has_speakers else "it drew no clusters"),
        planned_counts(
            "tokens",
            tokens,
            max(size[1], 1),
            2 - has_speakers,
            "it has no draws of tokens within speakers" * is_mixed,
        ),
    )
    rows, standings, grid = [], Standings(sweep), list(designs)
    for keys, cell, less in items:
        planned = sweep.merit(gap, cell[2]) if gap else standings.values(FULL, cell, less)[0, 0]
        pilot = TokenPilot(sweep, *((less, cell) if planned < 0 else (cell, less)), *size)
        rows += [
            keys | {"n_speakers": k, "n_tokens": t, "gap": planned} | pilot.row(k, t, gap, alpha)
            for k, t in grid
        ]
    return pd.DataFrame(rows)
