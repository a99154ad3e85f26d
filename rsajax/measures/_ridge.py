"""Linear predictivity: the out-of-fold R² of a ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrow
from rsajax.measures._side import Side, kept_rows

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


@dataclass(frozen=True, repr=False)
class Ridge(Measure):
    """The out-of-fold R² of y from x, by ridge regression, called as `measure(x, y)`.

    R² is of all folds' predictions and all of y's columns together. It is under 0 by chance.

    folds: runs of consecutive conditions, as in scikit-learn's `KFold`. Copies of a condition share a fold.
    penalties: each training set picks one of these, by its own leave-one-out error, as `RidgeCV` does.

    >>> x = np.arange(10.0)[:, None]
    >>> float(Ridge()(x, 3 * x + 1).round(6))
    1.0
    """

    folds: int = 5
    penalties: float | Sequence[float] = field(default=PENALTIES, kw_only=True, repr=False)

    no_ceiling = "it predicts a reference's own features, which the other references do not share"
    _needs_jax = _reads_repeats = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("folds", self.folds, 2)
        values = np.atleast_1d(as_numbers(self.penalties, "penalties"))
        if values.ndim > 1 or not values.size or not ((values > 0) & (values < np.inf)).all():
            raise ValueError(f"penalties must be positive numbers, not {self.penalties!r}")
        vars(self).update(folds=int(self.folds), penalties=tuple(values.tolist()))

    @property
    def min_conditions(self) -> int:
        return max(self.folds, -(-FEWEST_TRAINED * self.folds // (self.folds - 1)))

    def prepare(self, side: Side) -> tuple[Array, Array]:
        """The features, and which rows are copies of one condition. A masked row is a copy of none."""
        features, kept = (
            jnp.asarray(side.coordinates()),
            jnp.ones(side.n, bool) if side.keep is None else side.keep,
        )
        same = jnp.eye(side.n, dtype=bool) if side.counted is None else ~square(side.counted)
        return features - features[:1], same & kept[:, None] & kept[None]

    def compare(self, x: Any, y: Any) -> Array:
        """Copies of a condition count as one row with a weight, so that none predicts another."""
        x, (y, same) = narrow(x[0]), y
        first, kept = jnp.argmax(same, axis=1), same.any(axis=1)
        weights = jnp.sum(same, axis=1, dtype=x.dtype) * (first == jnp.arange(len(x)))
        n, place = jnp.sum(weights > 0), (jnp.cumsum(weights > 0) - 1)[first]
        ends = jnp.cumsum(n // self.folds + (jnp.arange(self.folds) < n % self.folds))
        folds, penalties = jnp.sum(place[:, None] >= ends[None], axis=1), jnp.array(self.penalties, x.dtype)

        def missed(fold: Array) -> Array:
            predicted = _predicted(x, y, weights * (folds != fold), penalties)
            return jnp.sum(kept_rows(y - predicted, kept & (folds == fold)) ** 2)

        errors = jax.lax.map(missed, jnp.arange(self.folds))
        return 1 - ratio(errors.sum(), jnp.sum(kept_rows(y - (weights @ y / weights.sum())[None], kept) ** 2))
