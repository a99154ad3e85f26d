"""Measures that match single units, such as neurons, and so do depend on the axes of the features."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import on_host, xp
from rsajax.arrays._precision import inner, ratio, rescaled, root
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side


def _best_plan(is_soft: bool, gains: np.ndarray) -> Any:
    """How much of each unit goes with each of the other side's. Exact solvers branch, so a CPU runs them."""
    from scipy.optimize import linear_sum_assignment

    (p, q), gains = gains.shape, np.nan_to_num(gains.astype(float), posinf=0, neginf=0)
    if is_soft and p != q:
        from ot import emd

        costs = (gains.max() - gains) / (np.ptp(gains) or 1)
        return emd(np.full(p, float(q)), np.full(q, float(p)), costs, numItermax=2**40) / (p * q)
    plan = np.zeros((p, q))
    plan[linear_sum_assignment(gains, maximize=True)] = 1 / p if is_soft else 1
    return plan


@dataclass(frozen=True, kw_only=True, repr=False)
class _Matching(Measure):
    metric: bool = False

    symmetric = True
    no_ceiling = "the references' units cannot be pooled, since no two have the same ones"
    _is_soft: ClassVar[bool]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("value of metric", self.metric, (False, True))

    @property
    def higher_is_better(self) -> bool:
        return not self.metric

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.metric else (-1.0, 1.0)

    def prepare(self, side: Side) -> Array:
        x = side.centred() if self.metric else rescaled(side.centred())
        lengths = root(xp.sum(x**2, axis=0, keepdims=True))
        return xp.where(xp.max(lengths) > 0, x if self.metric else ratio(x, lengths, at_zero=0), xp.nan)

    def compare(self, x: Array, y: Array) -> Array:
        gains = x.T @ y
        plan = on_host(partial(_best_plan, self._is_soft), gains.shape, gains)
        if not self.metric:
            return xp.clip(inner(plan, gains) / xp.sum(plan), -1, 1)
        squares = xp.sum(x**2) / x.shape[1] ** self._is_soft + xp.sum(y**2) / y.shape[1] ** self._is_soft
        return root(squares - 2 * inner(plan, gains))


class PermutationMatching(_Matching):
    """The mean correlation of units, when each of the narrower side has its own partner (Li et al. 2016).

    metric: give ‖X − YP‖ at the best permutation P instead, for which lower is better. The sides are
        centred, and the narrower is padded with zeros (Williams et al. 2021).

    >>> float(PermutationMatching()([[0, 1], [1, 0], [2, 5]], [[1, 0], [0, 1], [5, 2]]).round(6))
    1.0
    """

    _is_soft = False


class SoftMatching(_Matching):
    """The mean correlation of units under optimal transport, in which all count (Khosla and Williams 2024).

    metric: give the Wasserstein distance between the centred units instead, for which lower is better.

    >>> float(SoftMatching()([[0], [1], [2]], [[0, 0], [1, 2], [2, 1]]).round(6))
    0.75
    """

    _is_soft = True
