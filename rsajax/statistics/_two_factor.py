"""The errors of a mean over subjects, under new subjects, new conditions or both (Schütt et al. 2023)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rsajax.statistics import _gaps
from rsajax.statistics._chance import Levels, Traits, chance_line, error_of_mean
from rsajax.statistics._choice import merit
from rsajax.statistics._intervals import Error, Skewed, known_mean
from rsajax.statistics._jackknife import Jackknife, fisher_z, on_fisher_scale

TABLES = "observed", "refitted", "singles", "pairs", "shuffled"


class Resampled(NamedTuple):
    """Scores [..., subjects, series], or without the last axis for one series."""

    observed: np.ndarray
    refitted: np.ndarray | None  # under each draw of subjects, if anything is fitted
    singles: np.ndarray | None  # without each condition, if the results are for new conditions
    pairs: np.ndarray | None  # likewise
    shuffled: np.ndarray | None  # under each shuffle of the conditions, unless that averages 0
    counts: np.ndarray | None  # [draws, subjects], if the results are for new subjects
    conditions: int

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Resampled":
        tables = {name: getattr(self, name) for name in TABLES}
        return self._replace(**{name: change(table) for name, table in tables.items() if table is not None})  # type: ignore[arg-type]

    def of(self, series: int, less: int | None = None) -> "Resampled":
        return self._map(lambda values: values[..., series] - (0 if less is None else values[..., less]))

    @property
    def mean(self) -> float:
        return float(self.observed.mean())

    @property
    def chance(self) -> np.ndarray:
        """Of each series, as a mean over the subjects."""
        return (
            0 * self.observed[0] if self.shuffled is None else known_mean(self.shuffled.mean(axis=1), axis=0)
        )

    def above_chance(self, perfect: float | None) -> "Resampled":
        """Each subject has a chance level of their own, and all share the room above it."""
        if self.shuffled is None:
            return self
        levels, slope = known_mean(self.shuffled, axis=0), chance_line(self.chance, perfect).slope
        return self._map(lambda values: slope * (values - levels))

    def _of_subjects(self) -> float:
        """A draw of subjects only weights their scores, so the variance over such draws is known exactly.
        Draws are needed only for what refitting adds to it."""
        count, refitting = len(self.observed), 0.0
        if self.counts is None:
            return 0.0
        if self.refitted is not None:
            moved, held = (np.mean(self.counts * scores, axis=1) for scores in (self.refitted, self.observed))
            if (known := ~np.isnan(moved)).any():
                refitting = max(0.0, np.var(moved[known]) - np.var(held[known]))
        return (self.observed.var() / count + refitting) * count / (count - 1)

    def _jackknife(self, part: Callable[[np.ndarray], np.ndarray]) -> Jackknife:
        assert self.singles is not None
        return Jackknife(
            self.conditions, part(self.singles), None if self.pairs is None else part(self.pairs)
        )

    def error(self) -> Error:
        """Of one series, with Satterthwaite's degrees of freedom."""
        count, subjects = len(self.observed), self._of_subjects()
        if self.singles is None:
            return Error(0, subjects**0.5, count - 1)
        error = self._jackknife(lambda values: values.mean(axis=1)).error(self.mean)
        if self.counts is None:
            return error
        # Each factor's variance holds their interaction, which must count once.
        within = self._jackknife(lambda values: values - values.mean(axis=1, keepdims=True)).variance()[0]
        total = np.max([subjects + error.deviation**2 - within / (count - 1), subjects, error.deviation**2])
        spread = subjects**2 / (count - 1) + (total - subjects) ** 2 / error.df
        return error._replace(deviation=total**0.5, df=total**2 / spread if spread else np.inf)

    def p_above_chance(self, perfect: float | None, sign: int) -> float:
        """Of one series. Its chance level is only an estimate too."""
        above = self.above_chance(perfect)
        unsure = 0.0 if above.shuffled is None else error_of_mean(above.shuffled.mean(axis=1))
        return above.error()._replace(bias=0).widened(unsure).p_above(sign * above.mean)

    def _as_z(self, sign: int) -> "Resampled":
        """The subjects' mean is transformed, and each one's distance from it is only scaled."""

        def transformed(values: np.ndarray) -> np.ndarray:
            z, slope = fisher_z(sign * (mean := values.mean(axis=-2, keepdims=True)))
            return z + slope * sign * (values - mean)

        # A draw of subjects weights its scores, so those are scaled as the observed ones are.
        z, slope = fisher_z(sign * (mean := self.observed.mean(axis=0)))
        refitted = None if self.refitted is None else z + slope * sign * (self.refitted - mean)
        return self._map(transformed)._replace(refitted=refitted)

    def gap(self, first: int, second: int, measure: Traits, raw: bool = False) -> tuple[float, float, Skewed]:
        """Of two series, above chance unless `raw`; its standard error; and its errors."""
        both, perfect, sign = [first, second], measure.get("perfect"), merit(1, measure["higher_is_better"])
        levels = None if self.shuffled is None else Levels(self.shuffled.mean(axis=1).T[both])
        if raw and not measure["is_centred"]:
            gap, error = (difference := self.of(*both)).mean, difference.error()
            errors, se = Skewed(error, error), error.deviation
        else:
            above = self.above_chance(perfect)
            above = above if _gaps.corrects_jackknife(measure, levels) else above._replace(pairs=None)
            gap, error = above.of(*both).mean, above.of(*both).error()._replace(bias=0)  # chance replaces it
            errors = Skewed(error, error)
            if perfect is not None and self.singles is not None:
                of_z = above._as_z(sign).of(*both).error()
                errors = on_fisher_scale(above.observed.mean(axis=0)[both], sign, error, of_z)
            scores = self.observed.mean(axis=0)[both]
            errors, se = _gaps.above_chance(errors, error.deviation, scores, levels, measure)
        return (
            gap,
            se,
            errors if self.singles is None else _gaps.unless_untestable(errors, se, levels, measure),
        )
