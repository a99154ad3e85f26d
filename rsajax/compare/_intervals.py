"""A sweep's intervals under new conditions, as arrays in and out, so that they can be traced."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from rsajax.arrays._mesh import on_any_mesh
from rsajax.arrays._precision import module_of
from rsajax.compare._single import matched_sides, paired
from rsajax.engine._batches import score_rows
from rsajax.engine._chance import debiased_at, in_repeats
from rsajax.engine._description import traits
from rsajax.inputs._sources import Layers
from rsajax.measures._measure import Measure, Score
from rsajax.measures._names import MeasureLike
from rsajax.sampling._pilots import chance_orders, order_count
from rsajax.sampling._tables import jackknife_tables
from rsajax.statistics import _gaps
from rsajax.statistics._chance import UNCHANGED, Levels, debiased_or_zero, of_score
from rsajax.statistics._choice import merit
from rsajax.statistics._intervals import Error, Skewed
from rsajax.statistics._jackknife import Jackknife, fisher_z, on_fisher_scale


class ScoreInterval(NamedTuple):
    score: Score
    low: Score
    high: Score
    se: Score
    chance: Score
    above_chance: Score


class GapInterval(NamedTuple):
    gap: Score
    low: Score
    high: Score
    se: Score
    p: Score


class LeftOut(NamedTuple):
    """Scores of all the conditions, [..., 1]; and without single ones and without pairs, [..., rows]."""

    whole: Any
    singles: Any
    pairs: Any = None

    def error(self, n: int) -> Error:
        return Jackknife(n, self.singles, self.pairs).error(self.whole[0])


class Scored(NamedTuple):
    raw: LeftOut
    debiased: LeftOut | None = None  # by the measure's centred form, if it has one
    shuffled: Any = None  # [..., repeats], unless chance is 0

    def levels(self) -> Levels | None:
        if self.shuffled is None:
            return None
        return Levels(self.shuffled, *((self.raw.whole, self.debiased.whole) if self.debiased else ()))

    def above_chance(self, perfect: float | None) -> LeftOut:
        line = levels.line(perfect) if (levels := self.levels()) else UNCHANGED
        return self.debiased or jax.tree.map(line.__call__, self.raw)


def _scored(x: Layers, y: Layers, given: MeasureLike, flatten: bool) -> tuple[Measure, int, Scored]:
    sides = matched_sides(x, y, given, flatten=flatten)
    if any(source.labels is not None for source in sides.inputs.layers):
        raise ValueError(
            "this takes arrays, whose rows go by position; for labelled inputs, use rsajax.sweep"
        )
    measure, n = sides.inputs.measure, len(sides.inputs.inventory.labels)
    if n <= measure.min_conditions:
        raise ValueError(f"an interval leaves conditions out, so {measure!r} needs more than {n} of them")
    tables = [np.arange(n)[None], *(table.rows(0, table.count) for table in jackknife_tables(n, 0).values())]

    def left_out(by: Measure) -> LeftOut:
        return LeftOut(*(sides.map(partial(score_rows, by, rows=rows)) for rows in tables))

    scored = Scored(left_out(measure))
    if not measure._is_centred:
        shuffled = partial(score_rows, measure, rows=chance_orders(n, order_count(n)), permuted=True)
        scored = scored._replace(shuffled=in_repeats(sides.map(shuffled)))
    if debiased := debiased_at(measure, n):
        scored = scored._replace(debiased=jax.tree.map(debiased_or_zero, left_out(debiased), scored.raw))
    return measure, n, scored


def _of_each(function: Callable[..., Any], *scored: Scored) -> Any:
    """A function of single comparisons, over their leading axes."""
    leaves, structure = jax.tree.flatten(scored)
    try:
        np.broadcast_shapes(*(leaf.shape[:-1] for leaf in leaves))
    except ValueError:
        shapes = " and ".join(str(list(each.raw.whole.shape[:-1])) for each in scored)
        raise ValueError(f"the layers of x and of the baseline, {shapes}, do not broadcast") from None
    fields = ScoreInterval._fields if len(scored) == 1 else GapInterval._fields
    signature = f"{','.join(f'(n{k})' for k in range(len(leaves)))}->{','.join(['()'] * len(fields))}"
    vectorized = module_of(*leaves).vectorize(
        lambda *rows: function(*jax.tree.unflatten(structure, rows)), signature=signature
    )
    with np.errstate(invalid="ignore"):  # an undefined score has an undefined interval
        return [column[()] for column in vectorized(*leaves)]


def _score_interval(measure: Measure, n: int, scored: Scored) -> tuple[Any, ...]:
    score, error, levels = scored.raw.whole[0], scored.raw.error(n), scored.levels()
    above = levels.line(measure._perfect)(score) if levels else score
    shaped = of_score(error, score - above, traits(measure), scored.debiased and scored.debiased.error(n))
    low, high = shaped.interval(score, measure.bounds)
    chance = levels.level if levels else module_of(score).zeros_like(score)
    return score, low, high, error.deviation, chance, merit(above, measure.higher_is_better)


def _gap_interval(measure: Measure, n: int, first: Scored, second: Scored) -> tuple[Any, ...]:
    def error_of(scale: Callable[[Any], Any]) -> Error:
        gaps = jax.tree.map(lambda both: scale(both[0]) - scale(both[1]), above)
        return (gaps if _gaps.corrects_jackknife(known, levels) else gaps._replace(pairs=None)).error(n)

    known, perfect, sign = traits(measure), measure._perfect, merit(1, measure.higher_is_better)
    sides = ((scored, scored.above_chance(perfect)) for scored in (first, second))
    scored, above = jax.tree.map(lambda a, b: module_of(a, b).stack([a, b]), *sides)
    gap, levels = above.whole[0, 0] - above.whole[1, 0], scored.levels()
    error = error_of(lambda scores: scores)._replace(bias=0)  # chance has taken the place of the bias
    errors = Skewed(error, error)
    if perfect is not None:
        of_z = error_of(lambda scores: fisher_z(sign * scores)[0])
        errors = on_fisher_scale(above.whole[:, 0], sign, error, of_z)
    errors, se = _gaps.above_chance(errors, error.deviation, scored.raw.whole[:, 0], levels, known)
    errors = _gaps.unless_untestable(errors, se, levels, known)
    return gap, *errors.interval(gap), se, errors.p_value(gap)


@on_any_mesh
def score_interval(x: Layers, y: Layers, measure: MeasureLike, *, flatten: bool = False) -> ScoreInterval:
    """A score, with its 95% interval under new conditions of the same kind. It may be traced.

    It gives the arrays `score`, `low`, `high`, `se`, `chance` and `above_chance`. They are those columns of a
    sweep's `scores()` with `Bootstrap(200, over="conditions")`, for a layer that was fixed beforehand.

    x, y, measure, flatten: as in `score_subsets`. Each array has the leading axes of x and y.

    >>> x = np.random.default_rng(0).normal(size=(40, 4))
    >>> found = score_interval(x, x[:, :2], "cka")
    >>> bool(found.chance < found.low < found.score < found.high)
    True
    """
    checked, n, scored = _scored(x, y, measure, flatten)
    return ScoreInterval(*_of_each(partial(_score_interval, checked, n), scored))


@on_any_mesh
def gap_interval(
    x: Layers, y: Layers, measure: MeasureLike, *, baseline: Layers, flatten: bool = False
) -> GapInterval:
    """How much further above chance x scores against y than the baseline does. It may be traced.

    It gives the arrays `gap`, `low`, `high`, `se` and the two-sided `p`, as a sweep's `gaps()` does under
    the same terms as `score_interval`.

    baseline: one layer; or layers that are paired with those of x, by name if both have names.

    >>> x = np.random.default_rng(0).normal(size=(40, 4))
    >>> bool(gap_interval(x[:, :3], x, "cka", baseline=x[:, :1]).p < 0.05)
    True
    """
    checked, n, first = _scored(x, y, measure, flatten)
    second = _scored(paired(x, baseline, "the baseline"), y, measure, flatten)[2]
    return GapInterval(*_of_each(partial(_gap_interval, checked, n), first, second))
