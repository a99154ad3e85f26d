"""The errors of a mean over subjects, under new subjects, new conditions or both (Schütt et al. 2023)."""

from typing import Any, NamedTuple

import numpy as np

from rsajax.statistics._intervals import (
    JACKKNIFE_REACH,
    Error,
    Skewed,
    jackknife_error,
    known_mean,
    skewed_error,
)


class Resampled(NamedTuple):
    """Scores [..., subjects, series], or without the last axis for one series."""

    observed: np.ndarray
    counts: np.ndarray | None  # [draws, subjects], if subjects are drawn
    refitted: np.ndarray | None  # under each of those draws, if anything is fitted
    drawn: np.ndarray | None  # under each draw of conditions
    left_out: np.ndarray | None  # without each condition, if repeats bias the measure
    shuffled: np.ndarray | None  # under each shuffle of the conditions, unless that averages 0
    conditions: int

    def of(self, series: int, less: int | None = None) -> "Resampled":
        def series_of(name: str) -> Any:
            values = getattr(self, name)
            return (
                None if values is None else values[..., series] - (0 if less is None else values[..., less])
            )

        return self._replace(
            **{name: series_of(name) for name in ("observed", "refitted", "drawn", "left_out", "shuffled")}
        )

    @property
    def mean(self) -> float:
        return float(self.observed.mean())

    @property
    def chance(self) -> float:
        return 0.0 if self.shuffled is None else float(known_mean(self.shuffled.mean(axis=1), axis=0))

    @property
    def error_of_chance(self) -> float:
        means = np.zeros(2) if self.shuffled is None else self.shuffled.mean(axis=1)
        return (
            float(np.std(known, ddof=1) / len(known) ** 0.5)
            if len(known := means[~np.isnan(means)]) > 1
            else np.nan
        )

    def _variances(self) -> tuple[float, float]:
        """What subjects give, and what conditions add. A draw of subjects only weights their scores, so the
        variance over such draws is known exactly; draws are needed only for what refitting adds to it."""
        count, n, subjects, refitting = len(self.observed), self.conditions, 0.0, 0.0
        if self.counts is not None and self.refitted is not None:
            moved, held = (np.mean(self.counts * scores, axis=1) for scores in (self.refitted, self.observed))
            refitting = (
                max(0.0, np.var(moved[known]) - np.var(held[known]))
                if (known := ~np.isnan(moved)).any()
                else 0
            )
        if self.counts is not None:
            subjects = (self.observed.var() / count + refitting) * count / (count - 1)
        if self.drawn is None:
            return subjects, 0.0
        if len(drawn := self.drawn[~np.isnan(self.drawn).any(axis=1)]) < 2:
            return np.nan, np.nan
        plain = drawn.mean(axis=1).var(ddof=1)
        conditions = plain * n / (n - 1)
        if self.counts is None:
            return 0.0, conditions
        # Drawing both counts their interaction three times: with each alone, and once more.
        within = drawn.var(axis=1).mean() / count
        excess = (within - self.observed.var() / count) * count * n / ((count - 1) * (n - 1))
        total = min(max(subjects + conditions - excess, conditions), plain + within + refitting)
        return subjects, max(total - subjects, 0.0)

    def _bias(self) -> float:
        return 0.0 if self.left_out is None else jackknife_error(self.mean, self.left_out.mean(axis=1)).bias

    def _error(self, bias: float, subjects: float, conditions: float) -> Error:
        """With Satterthwaite's degrees of freedom."""
        total = subjects + conditions
        spread = subjects**2 / max(len(self.observed) - 1, 1) + conditions**2 / (self.conditions - 1)
        return Error(bias, np.sqrt(total), total**2 / spread if spread else np.inf)

    def error(self) -> Error:
        """Of a score."""
        return self._error(self._bias(), *self._variances())._replace(reach=JACKKNIFE_REACH)

    def skewed(self) -> Skewed:
        """Of a gap."""
        return self._shaped().with_doubts(self.chance)

    def _shaped(self) -> Skewed:
        """The conditions' part of the variance takes the shape of their draws."""
        subjects, conditions = self._variances()
        if self.drawn is None or not conditions > 0:
            return Skewed(*[self._error(0, subjects, conditions)] * 2)
        means = self.drawn.mean(axis=1)
        share = conditions / (np.nanvar(means, ddof=1) * self.conditions / (self.conditions - 1))
        sides = skewed_error(self.mean, means, self._bias(), self.conditions)
        if self.counts is None:
            return sides
        return Skewed(*(self._error(side.bias, subjects, share * side.deviation**2) for side in sides))
