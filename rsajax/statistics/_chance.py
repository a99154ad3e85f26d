"""Scores above chance, which is where systems are compared. docs/inference.md has the reasons."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rsajax.arrays._precision import module_of
from rsajax.backends._digest import TIE
from rsajax.statistics._intervals import Error, known_mean

Traits = Mapping[str, Any]  # what results record of a measure


class Line(NamedTuple):
    """Takes scores to slope × score + shift. The slope is positive, so the better way stays the same."""

    slope: np.ndarray
    shift: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * scores + self.shift

    def at(self, place: Any) -> "Line":
        return Line(self.slope[place], self.shift[place])


UNCHANGED = Line(np.ones(()), np.zeros(()))


def chance_line(chance: np.ndarray, perfect: float | None) -> Line:
    """Chance becomes 0 and a perfect score ±1, as in Cohen's kappa. NaN where chance itself is perfect.

    Subtracting chance alone would punish a wide system, since it has less room above chance.
    """
    xp = module_of(chance)
    if perfect is None:
        return Line(xp.ones_like(chance), -chance)
    room = abs(perfect - chance)
    slope = 1 / xp.where(room > TIE**0.5 * abs(perfect), room, np.nan)
    return Line(slope, -chance * slope)


class Levels(NamedTuple):
    """Of one table of subsets, each [..., repeats]. Every repeat is an estimate from other shuffles."""

    chance: np.ndarray
    # Where the measure has a centred form: the scores of a pilot sample, by the measure and by that form.
    pilot: np.ndarray | None = None
    debiased: np.ndarray | None = None

    def at(self, place: Any) -> "Levels":
        return Levels(self.chance[place], *(None if part is None else part[place] for part in self[1:]))

    @property
    def level(self) -> np.ndarray:
        return known_mean(self.chance, axis=-1)

    def line(self, perfect: float | None) -> Line:
        """With a centred form, it takes the pilot's mean score to that form's."""
        line = chance_line(self.level, perfect)
        if self.pilot is None or self.debiased is None:
            return line
        slope = module_of(line.slope).nan_to_num(line.slope, nan=1)
        return Line(slope, known_mean(self.debiased - slope[..., None] * self.pilot, axis=-1))


def debiased_or_zero(debiased: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Conditions that are all equally far apart have no debiased score. Every order of them is at chance."""
    xp = module_of(debiased, scores)
    return xp.where(xp.isnan(debiased), 0 * scores, debiased)


def error_of_mean(repeats: np.ndarray) -> float:
    """Of a level that was estimated several times over, from other shuffles each time."""
    xp = module_of(repeats)
    variance = known_mean((repeats - known_mean(repeats, axis=0)) ** 2, axis=0)
    return xp.nan_to_num(variance / xp.maximum(xp.sum(~xp.isnan(repeats)) - 1, 1)) ** 0.5


def of_score(error: Error, excess: float, measure: Traits, debiased: Error | None) -> Error:
    """A score's error under new conditions. With more of them chance falls, and takes the score along.

    `excess` is the score less that above chance, and `debiased` the error of the measure's centred form.
    """
    if measure["is_centred"]:
        return error.towards()
    if not (measure["repeats_bias_it"] and measure["higher_is_better"] and measure["perfect"] == 1):
        return error  # chance may not fall to 0
    if debiased is None:
        return error.towards(excess, error.reach * error.bias)
    deviation = module_of(error.deviation).fmax(error.deviation, debiased.deviation)
    return error._replace(deviation=deviation).towards(excess)
