"""What chance levels leave unsure in a gap, and which gaps get no p. docs/inference.md has the reasons.

`scores` and `chance` are those of the gap's two systems.
"""

import numpy as np

from rsajax.statistics._chance import Levels, Traits, chance_line, error_of_mean
from rsajax.statistics._intervals import Skewed, either

PROJECTED = "the top components of a wide system cannot be estimated on few conditions; give no rank"
WHITENED = "the systems differ in width, and this measure gives weak directions full weight"


def _width_doubt(scores: np.ndarray, chance: np.ndarray, perfect: float | None) -> float:
    """By how much the gap above chance may still favour one system for its width.

    Dividing by the room above chance can favour the wider system, and not dividing the narrower, so the
    truth lies between the two. Where the room is not known, the raw gap is the other end.
    """
    if perfect is None:
        return chance[1] - chance[0]
    slopes = chance_line(chance, perfect).slope
    first, second = (slopes - slopes.mean()) * (scores - chance)
    return first - second


def _raw_doubt(scores: np.ndarray, chance: np.ndarray, perfect: float) -> float:
    """How far the gap above chance lies from the raw gap, on its own scale."""
    line = chance_line(chance, perfect)
    first, second = line(scores) - line.slope.mean() * scores
    return first - second


def _error_of_levels(levels: Levels, scores: np.ndarray, perfect: float | None) -> float:
    """What the few shuffles, or the small pilot, leave unsure."""
    if levels.pilot is None or levels.debiased is None:
        first, second = chance_line(levels.chance, perfect)(scores[:, None])
    else:
        first, second = levels.debiased - levels.line(perfect).slope[:, None] * levels.pilot
    return error_of_mean(first - second)


def above_chance(
    errors: Skewed, se: float, scores: np.ndarray, levels: Levels | None, measure: Traits
) -> tuple[Skewed, float]:
    """The errors and the standard error of a gap above chance, from those with its levels held fixed."""
    if levels is None:
        return errors, se
    perfect = measure["perfect"]
    unsure = _error_of_levels(levels, scores, perfect)
    if levels.debiased is None:
        errors = errors.with_doubts(_width_doubt(scores, levels.level, perfect))
    # By a measure of which nothing is known, as by plain CKA, both corrections may punish width.
    if measure.get("is_own") and perfect is not None:
        errors = errors.with_doubts(_raw_doubt(scores, levels.level, perfect))
    return errors.widened(unsure), (se**2 + unsure**2) ** 0.5


def unless_untestable(errors: Skewed, se: float, levels: Levels | None, measure: Traits) -> Skewed:
    """No interval or p for new conditions, where systems of equal true score would differ on few of them."""
    if measure.get("projects"):
        return errors.widened(np.nan)
    if levels is None or not measure.get("counts_dimensions"):
        return errors
    first, second = chance = levels.level
    apart = chance_line(chance, measure["perfect"]).slope.mean() * abs(first - second)
    return errors.widened(either(apart > se, np.nan, 0.0))


def why_untestable(se: float, p: float, measure: Traits) -> dict[str, str]:
    """A table's column for what `unless_untestable` withheld. Other rows have none."""
    if np.isnan(se) or not np.isnan(p):
        return {}
    return {"withheld": PROJECTED if measure.get("projects") else WHITENED}


def corrects_jackknife(measure: Traits, levels: Levels | None) -> bool:
    """Whether a gap's variance may lose what the jackknife counts twice.

    The jackknife holds chance levels fixed, and so misses about as much of a smooth measure's variance.
    A result that was stored without that trait keeps its errors.
    """
    return levels is None or levels.debiased is not None or measure.get("has_steps", True)
