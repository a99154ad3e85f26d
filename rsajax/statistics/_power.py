"""From a pilot's errors to those of a larger study, and to the power of its test. See docs/planning.md."""

from collections.abc import Iterable
from functools import cache
from math import comb
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, nctdtr, nctdtrinc, stdtrit

from rsajax.arrays._checks import check_integer
from rsajax.backends._digest import TIE
from rsajax.sampling._pilots import FEWEST_LEFT_OUT, SEED, left_out_pairs
from rsajax.sampling._random import random_table
from rsajax.statistics._chance import chance_line
from rsajax.statistics._intervals import Error
from rsajax.statistics._jackknife import _variance
from rsajax.statistics._two_factor import Resampled

PLAUSIBLE = 400  # draws of the variances that a pilot leaves open
ENOUGH = 0.8  # power
MULTIPLES = 1, 1.5, 2, 3, 4  # of the pilot's size, for a grid by default
Counts = int | Iterable[int] | None


class Forecast(NamedTuple):
    """Of one design. A test may be cautious, so its error may be larger than the spread."""

    error: Error  # that the test would usually take for a positive gap
    spread: float  # of the estimate, over studies
    alpha: float

    @property
    def _needed(self) -> float:
        return stdtrit(self.error.df, 1 - self.alpha / 2) * self.error.deviation / max(self.spread, TIE)

    def power(self, gap: float | np.ndarray, scale: float | np.ndarray = 1) -> np.ndarray:
        """How often a true gap is found to be positive. `scale` multiplies the error and the spread."""
        reached = (gap + self.error._plausible(0)[0]) / (max(self.spread, TIE) * scale)
        chance = nctdtr(self.error.df, reached, self._needed)  # which SciPy leaves NaN far out in the tails
        return np.where(np.isnan(chance) & np.isfinite(reached + self._needed), reached > 0, 1 - chance)

    @property
    def detectable(self) -> float:
        """The smallest gap that has enough power."""
        return nctdtrinc(self.error.df, 1 - ENOUGH, self._needed) * self.spread - self.error._plausible(0)[0]


@cache
def plausible_shares(name: str, count: int = 1) -> np.ndarray:
    """[PLAUSIBLE, count]: evenly spread from 0 to 1, with each column in an order of its own."""
    return (np.argsort(random_table(SEED, {name: count}, range(PLAUSIBLE)), axis=0) + 0.5) / PLAUSIBLE


def plausible_factors(dfs: list[float]) -> np.ndarray:
    """True variances over their estimates, which have those degrees of freedom."""
    return dfs / chdtri(dfs, plausible_shares("plausible variances", len(dfs)))


def plausible_gaps(gap: float, error: Error) -> np.ndarray:
    return gap + error.deviation * stdtrit(error.df, plausible_shares("plausible gaps")[:, 0])


def forecast_columns(forecast: Forecast, se: float, gap: float, gaps: np.ndarray, scales: np.ndarray) -> dict:
    """Of a table of designs. The pilot leaves those gaps plausible, and those scales of the error."""
    (se_low, se_high), (low, high) = (
        np.quantile(values, [0.025, 0.975]) for values in (se * scales, forecast.power(gaps, scales))
    )
    power = float(forecast.power(gap))
    return {"se": se, "se_low": se_low, "se_high": se_high} | {
        "power": power,
        "power_low": min(low, power),
        "power_high": max(high, power),
        "detectable": forecast.detectable,
    }


def with_chance_of(pilot: Resampled, n: int) -> Resampled:
    """With the same similarities above chance, and about the chance levels c of so many conditions.

    For Procrustes, c² / (1 − c²) falls about in proportion to their number.
    """
    chance, fewer = pilot.chance, pilot.conditions / n
    room = 1 - chance * np.sqrt(fewer / (1 + (fewer - 1) * chance**2))
    return pilot._map(lambda values: 1 - (1 - values) * room * chance_line(chance, 1).slope)


def _pattern(count: int) -> np.ndarray:
    """With mean 0 and variance 1."""
    return (np.arange(count) - (count - 1) / 2) / ((count**2 - 1) / 12) ** 0.5


def _orders(tables: Resampled, factors: np.ndarray) -> np.ndarray:
    """The jackknife's variance, as what one condition adds and what one pair of them adds, [..., 2].

    The factors [..., 2] scale its two estimates: of the plain variance, and of the pairs' part.
    """
    n, singles, of_pairs = tables.conditions, tables.singles, 0.0
    assert singles is not None
    if tables.pairs is not None:
        beyond = tables.pairs - (n - 1) / (n - 2) * singles[left_out_pairs(len(singles))].sum(axis=1)
        of_pairs = np.nan_to_num(_variance(beyond).mean()) * comb(n - 2, 2) ** 2 / comb(n, 2)
    plain = (n - 1) * _variance(singles).mean() * factors[..., 0]
    of_pairs = np.minimum(of_pairs * factors[..., 1], plain / 2)  # which the plain one counts twice
    return np.stack([plain - 2 * of_pairs, of_pairs], axis=-1) / _shares(n)


def _shares(n: float) -> np.ndarray:
    return np.array([1 / n, 2 / (n * (n - 1))])


class Components(NamedTuple):
    """What each source adds to the variance of a gap, as in generalisability theory.

    A score is built from pairs, so conditions have two parts, [..., 2]: one that falls with their number,
    and one that falls with the number of their pairs.
    """

    subjects: np.ndarray
    conditions: np.ndarray
    both: np.ndarray  # their interaction, with the noise of measurement

    @classmethod
    def of(cls, pilot: Resampled, is_unsure: bool = False) -> Self:
        """Of one series. If unsure, each has a leading axis of the values that the pilot leaves plausible."""
        m, n = len(pilot.observed), pilot.conditions
        # A few conditions often make most of a variance, which leaves it few degrees of freedom.
        df = (min(n, FEWEST_LEFT_OUT) - 1) / 3
        factors = plausible_factors([max(m - 1, 1), df, df, 2 * df, 2 * df]) if is_unsure else np.ones(5)
        subjects, mean, within = m * pilot._of_subjects() * factors[..., 0], np.zeros(2), np.zeros(2)
        if pilot.singles is not None:
            mean = _orders(pilot._map(lambda values: values.mean(axis=-1)), factors[..., 1:3])
        if pilot.singles is not None and pilot.counts is not None:
            apart = pilot._map(lambda values: values - values.mean(axis=-1, keepdims=True))
            within = _orders(apart, factors[..., 3:]) * m / (m - 1)
        return cls(np.maximum(subjects - within @ _shares(n), 0), np.maximum(mean - within / m, 0), within)

    def variance(self, m: float, n: float) -> np.ndarray:
        """Over studies of m subjects and n conditions."""
        return self.subjects / m + (self.conditions + self.both / m) @ _shares(n)

    def study(self, pilot: Resampled, m: int, n: int) -> Resampled:
        """A typical one of that size, for the test to read: its tables have just these variances."""
        people, count = _pattern(m) * (1 - 1 / m) ** 0.5 if m > 1 else np.zeros(1), min(n, FEWEST_LEFT_OUT)
        observed = people * (self.subjects + self.both @ _shares(n)) ** 0.5
        if pilot.singles is None:
            return pilot._replace(observed=observed, refitted=None)
        shared, apart = (self.conditions + self.both / m) * _shares(n), self.both * _shares(n)

        def table(rows: int, weights: list[float]) -> np.ndarray:
            return np.outer(_pattern(rows), (shared @ weights) ** 0.5 + people * (apart @ weights) ** 0.5)

        singles, places = table(count, [1 / (n - 1), 2 / (n - 1)]), left_out_pairs(count)
        pairs = table(len(places), [0, comb(n, 2) / comb(n - 2, 2) ** 2])
        pairs += (n - 1) / (n - 2) * singles[places].sum(axis=1)
        return Resampled(observed, None, singles, pairs, None, pilot.counts, n)


def check_plan(gap: float | None, alpha: float, systems: int) -> None:
    if systems < 2:
        raise ValueError("power is that of a gap, which takes two systems; give the pilot another")
    if gap is not None and not (isinstance(gap, Real) and 0 < abs(gap) < np.inf):
        raise ValueError(f"gap is the smallest that you care about, a number other than 0; not {gap!r}")
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha is the level of the test, between 0 and 1; not {alpha!r}")


def planned_counts(name: str, counts: Counts, in_pilot: float, least: int, unless: str | None) -> list[int]:
    """One axis of a grid of designs. `unless` is why the pilot cannot speak of another number."""
    if counts is None:
        return sorted({round(in_pilot * times) for times in ([1] if unless else MULTIPLES)})
    listed = list(counts) if isinstance(counts, Iterable) else [counts]
    if unless and listed != [round(in_pilot)]:
        raise ValueError(f"the pilot says nothing of other numbers of {name}, since {unless}")
    for count in listed or [0]:
        check_integer(f"each number of {name}", count, 1 if unless else least)
    return sorted(set(map(int, listed)))
