"""Linear predictivity: the out-of-fold R² of a ridge regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from rsajax.arrays._checks import check_integer
from rsajax.arrays._linalg import svd
from rsajax.arrays._namespace import NUMPY_VALUES, compiled, in_batches, rows_at, stop_gradient, xp
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import square
from rsajax.arrays._platform import has_only_cpus
from rsajax.arrays._precision import ratio, rescaled, root
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrow
from rsajax.measures._side import Points, Side, kept_rows

if TYPE_CHECKING:
    from rsajax.compare._ridge_fit import RidgeFit
    from rsajax.inputs._sources import Input

RELATIVE_PENALTIES = tuple(10.0**power for power in range(-6, 6))  # times the Gram matrix's mean eigenvalue
FEWEST_TRAINED = 3


def _fit(x: Array, y: Array, weights: Array, penalties: Any) -> tuple[Array, Array, Array]:
    """All rows, from the fit to those with a weight, at the penalty of the least leave-one-out error."""
    shares, roots, eps = weights / xp.sum(weights), root(weights)[:, None], xp.finfo(x.dtype).eps
    x, mean = x - (shares @ x)[None], (shares @ y)[None]
    u, s, v = svd(roots * x)
    real = s > len(x) * eps * xp.max(s)
    u, target = xp.where(real[None], u, 0), roots * (y - mean)
    along = u.T @ target
    # What no component reaches is kept apart, since it is exactly 0 when the fit can interpolate.
    outside = 1 - shares - xp.sum(u**2, axis=1)
    reached = outside < 100 * len(x) * eps
    outside, rest = xp.where(reached, 0, outside), xp.where(reached[:, None], 0, target - u @ along)
    unit = 1 if penalties else ratio(xp.sum(s**2), xp.sum(real, dtype=x.dtype), at_zero=1)
    tried = unit * xp.array(penalties or RELATIVE_PENALTIES, x.dtype)

    def error(penalty: Array) -> Array:
        left = penalty / (s**2 + penalty)
        residuals = ratio(rest + u @ (left[:, None] * along), (outside + u**2 @ left)[:, None], at_zero=0)
        return xp.sum(residuals**2)

    best = rows_at(tried, xp.argmin(in_batches(error, tried, NUMPY_VALUES // prod(y.shape))))
    shrunk = (s / (s**2 + best))[:, None] * along
    return mean + x @ v @ shrunk, v @ shrunk, best  # with the coefficients, and that penalty


def _places(x: Array, y: Array, weights: Array) -> Array:
    """Each row's place in an order that follows from the values alone, whatever their units and axes.

    It goes by distance from y's mean, then from x's, then by how far the two sides agree on the row. Values
    that differ only by rounding tie. Rows without a weight come last.
    """
    a, b = (side - (weights @ side / xp.sum(weights))[None] for side in stop_gradient((x, y)))
    keys = (
        xp.sum(a @ (a.T @ (weights[:, None] * b)) * b, axis=1),
        xp.sum(a * a, axis=1),
        xp.sum(b * b, axis=1),
    )
    steps = xp.finfo(x.dtype).eps ** -0.6
    kept = (xp.where(weights > 0, key, 0) for key in keys)
    rounded = [xp.rint(steps * ratio(key, xp.max(xp.abs(key)), at_zero=0)) for key in kept]
    return xp.argsort(xp.lexsort((*rounded, weights == 0)))


@dataclass(frozen=True, repr=False)
class Ridge(Measure):
    """The out-of-fold R² of y from x, by ridge regression, called as `measure(x, y)`.

    R² is of all folds' predictions and all of y's columns together. It is under 0 by chance.

    folds: how many. The conditions are dealt to them in turn, by their distance from y's mean, so the order
        of the rows does not matter. Copies of a condition share a fold.
    runs: for a time series, each row's run or block, which is then held out whole. A Series goes by label.
    penalties: each training set picks one, by its own leave-one-out error, as `RidgeCV` does. By default they
        are 10⁻⁶ to 10⁵ times the mean eigenvalue of its Gram matrix. Your own are in the squared units of x.

    >>> x = np.arange(10.0)[:, None]
    >>> float(Ridge()(x, 3 * x + 1).round(6))
    1.0
    """

    folds: int = 5
    runs: ArrayLike | None = field(default=None, kw_only=True, repr=False)
    penalties: float | Sequence[float] | None = field(default=None, kw_only=True, repr=False)

    no_ceiling = "it predicts a reference's own features, which the other references do not share"
    _reads_repeats = _predicts = True
    _traced_options = ("runs",)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("folds", self.folds, 2)
        vars(self).update(folds=int(self.folds))
        if self.penalties is not None:
            values = np.atleast_1d(as_numbers(self.penalties, "penalties"))
            if values.ndim > 1 or not values.size or not ((values > 0) & (values < np.inf)).all():
                raise ValueError(f"penalties must be positive numbers, not {self.penalties!r}")
            vars(self).update(penalties=tuple(values.tolist()))
        if self.runs is not None and (
            np.ndim(self.runs) != 1 or len(set(map(str, np.asarray(self.runs)))) < 2
        ):
            raise ValueError("runs must give each row's run, and name at least 2")
        if isinstance(self.runs, Sequence):
            vars(self).update(runs=np.array(self.runs))

    @property
    def min_conditions(self) -> int:
        return max(self.folds, -(-FEWEST_TRAINED * self.folds // (self.folds - 1)))

    @property
    def _runs_in_numpy(self) -> bool:
        return super()._runs_in_numpy and has_only_cpus()

    @property
    def _controls(self) -> tuple[Any, ...]:
        """Each row's fold, as a side of one column."""
        runs: Any = self.runs
        if runs is None or isinstance(runs, Points):
            return () if runs is None else (runs,)
        values = np.asarray(runs)
        folds = (
            np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]
            % self.folds
        )
        return (runs.to_frame(0).assign(fold=folds)[["fold"]] if hasattr(runs, "iloc") else folds[:, None],)

    def _with_controls(self, controls: Any) -> Self:
        return self._with(runs=controls[0] if controls else None)

    def prepare(self, side: Side) -> tuple[Array, Array]:
        """The features, and which rows are copies of one condition. A masked row is a copy of none."""
        features = side.coordinates()
        kept = xp.ones(side.n, bool) if side.keep is None else side.keep
        same = xp.eye(side.n, dtype=bool) if side.counted is None else ~square(side.counted)
        return features - features[:1], same & kept[:, None] & kept[None]

    def _folds(self, x: Array, y: Array, weights: Array) -> Array:
        return self._controls[0].values[:, 0] if self._controls else _places(x, y, weights) % self.folds

    def fit(self, x: Input, y: Input, *, flatten: bool = False) -> RidgeFit:
        """The `score`, the out-of-fold `predictions` of y, and the fit to all the conditions.

        That is `weights` [d, p], `intercept` and `penalty`. Tables keep the labels of x and y.
        """
        from rsajax.compare._ridge_fit import ridge_fit  # it points up, as a measure's call does

        return ridge_fit(self, x, y, flatten)

    def compare(self, x: Any, y: Any) -> Array:
        """Copies of a condition count as one row with a weight, so that none predicts another."""
        x, (y, same) = narrow(x[0] if self.penalties else rescaled(x[0])), y
        y, first, kept = rescaled(y), xp.argmax(same, axis=1), same.any(axis=1)
        weights = xp.sum(same, axis=1, dtype=x.dtype) * (first == xp.arange(len(x)))
        folds = rows_at(self._folds(x, y, weights), first)

        def missed(fold: Array) -> Array:
            trained = weights * (folds != fold)
            error = xp.sum(kept_rows(y - _fit(x, y, trained, self.penalties)[0], kept & (folds == fold)) ** 2)
            return xp.where(xp.sum(trained > 0) >= FEWEST_TRAINED, error, xp.nan)

        errors = in_batches(missed, xp.arange(self.folds), 1)
        return 1 - ratio(
            xp.sum(errors), xp.sum(kept_rows(y - (weights @ y / xp.sum(weights))[None], kept) ** 2)
        )


@compiled
def fitted(measure: Ridge, first: Points, second: Points) -> tuple[Array, ...]:
    """The fields of a `RidgeFit`."""
    x, y = (xp.asarray(side.values - side.values[:1]) for side in (first, second))
    ones = xp.ones(len(x), x.dtype)
    folds = measure._folds(x, y, ones)

    def predicted(fold: Array) -> Array:
        trained = ones * (folds != fold)
        rows = xp.where(xp.sum(trained) >= FEWEST_TRAINED, _fit(x, y, trained, measure.penalties)[0], xp.nan)
        return kept_rows(rows, folds == fold)

    predictions = in_batches(predicted, xp.arange(measure.folds), 1).sum(axis=0)
    score = 1 - ratio(xp.sum((y - predictions) ** 2), xp.sum((y - y.mean(axis=0, keepdims=True)) ** 2))
    _, weights, penalty = _fit(x, y, ones, measure.penalties)
    intercept = second.values.mean(axis=0) - first.values.mean(axis=0) @ weights
    return score, predictions + second.values[:1], weights, intercept, penalty
