"""Linear predictivity: the out-of-fold R² of a ridge regression."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_integer
from rsajax.arrays._linalg import svd
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import ratio, root
from rsajax.measures._function import Function
from rsajax.measures._procrustes import narrow

PENALTIES = tuple(10.0**power for power in range(-3, 9))
FEWEST_TRAINED = 3


def _predicted(x: Array, y: Array, weights: Array, penalties: Array) -> Array:
    """All rows, from the fit to those with a weight, at the penalty of the least leave-one-out error."""
    shares, roots, eps = weights / weights.sum(), root(weights)[:, None], jnp.finfo(x.dtype).eps
    x, mean = x - (shares @ x)[None], (shares @ y)[None]
    u, s, v = svd(roots * x)
    real = s > len(x) * eps * s.max()
    u, target = jnp.where(real[None], u, 0), roots * (y - mean)
    along = u.T @ target
    # What no component reaches is kept apart, since it is exactly 0 when the fit can interpolate.
    outside = 1 - shares - jnp.sum(u**2, axis=1)
    reached = outside < 100 * len(x) * eps
    outside, rest = jnp.where(reached, 0, outside), jnp.where(reached[:, None], 0, target - u @ along)

    def error(penalty: Array) -> Array:
        left = penalty / (s**2 + penalty)
        residuals = ratio(rest + u @ (left[:, None] * along), (outside + u**2 @ left)[:, None], at_zero=0)
        return jnp.sum(residuals**2)

    best = penalties[jnp.argmin(jax.vmap(error)(penalties))]
    return mean + x @ v @ ((s / (s**2 + best))[:, None] * along)


@dataclass(frozen=True)
class _Regression:
    folds: int
    penalties: tuple[float, ...]

    def __call__(self, x: Array, y: Array, same: Array) -> Array:
        """Copies of a condition count as one row with a weight, so that none predicts another."""
        first, x, y = jnp.argmax(same, axis=1), narrow(x - x[:1]), y - y[:1]
        weights = jnp.sum(same, axis=1, dtype=x.dtype) * (first == jnp.arange(len(x)))
        n, place = jnp.sum(weights > 0), (jnp.cumsum(weights > 0) - 1)[first]
        ends = jnp.cumsum(n // self.folds + (jnp.arange(self.folds) < n % self.folds))
        folds, penalties = jnp.sum(place[:, None] >= ends[None], axis=1), jnp.array(self.penalties, x.dtype)

        def missed(fold: Array) -> Array:
            predicted = _predicted(x, y, weights * (folds != fold), penalties)
            return jnp.sum(jnp.where((folds == fold)[:, None], y - predicted, 0) ** 2)

        errors = jax.lax.map(missed, jnp.arange(self.folds))
        return 1 - ratio(errors.sum(), jnp.sum((y - y.mean(axis=0, keepdims=True)) ** 2))


@dataclass(frozen=True, kw_only=True, repr=False)
class Predictivity(Function):
    def _as_it_is_now(self, n: int, *widths: int) -> Any:
        self._check_count(n)
        return self

    def _compare(self, x: Any, y: Any, keep: Array) -> Array:
        self._check_sides(x, y)
        return self.function(jnp.asarray(x.coordinates()), jnp.asarray(y.coordinates()), ~square(keep))


def Ridge(folds: int = 5, *, penalties: Any = PENALTIES) -> Function:
    """The out-of-fold R² of y from x, by ridge regression, called as `measure(x, y)`.

    R² is of all folds' predictions and all of y's columns together. It is under 0 by chance.

    folds: runs of consecutive conditions, as in scikit-learn's `KFold`. Copies of a condition share a fold.
    penalties: each training set picks one of these, by its own leave-one-out error, as `RidgeCV` does.

    >>> x = np.arange(10.0)[:, None]
    >>> float(Ridge()(x, 3 * x + 1).round(6))
    1.0
    """
    check_integer("folds", folds, 2)
    values = np.atleast_1d(as_numbers(penalties, "penalties"))
    if values.ndim > 1 or not values.size or not ((values > 0) & (values < np.inf)).all():
        raise ValueError(f"penalties must be positive numbers, not {penalties!r}")
    regression = _Regression(int(folds), tuple(values.tolist()))
    listed = "" if regression.penalties == PENALTIES else f", penalties={regression.penalties}"
    fewest = max(int(folds), -(-FEWEST_TRAINED * folds // (folds - 1)))
    return Predictivity(function=regression, name=f"Ridge(folds={folds}{listed})", fewest=fewest)
