"""Measures that match single units, such as neurons, and so do depend on the axes of the features."""

from typing import Any

import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import on_host, xp
from rsajax.arrays._precision import inner, ratio, rescaled, root
from rsajax.measures._function import Declared
from rsajax.measures._measure import Family, Measure
from rsajax.measures._side import Points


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


def _units(side: Points, family: Family, distance: str) -> Array:
    x = side.centred() if family.statistic == "metric" else rescaled(side.centred())
    lengths = root(xp.sum(x**2, axis=0, keepdims=True))
    x = x if family.statistic == "metric" else ratio(x, lengths, at_zero=0)
    return xp.where(xp.max(lengths) > 0, x, xp.nan)


def _matched(x: Array, y: Array, family: Family) -> Array:
    gains, is_soft = x.T @ y, bool(family.scale)
    plan = on_host(lambda own: _best_plan(is_soft, own), gains.shape, gains)
    if family.statistic != "metric":
        return xp.clip(inner(plan, gains) / xp.sum(plan), -1, 1)
    squares = xp.sum(x**2) / x.shape[1] ** is_soft + xp.sum(y**2) / y.shape[1] ** is_soft
    return root(squares - 2 * inner(plan, gains))


def _measure(title: str, is_soft: bool, metric: bool) -> Measure:
    check_option("value of metric", metric, (False, True))
    return Declared(
        prepare=_units,
        function=_matched,
        name=f"{title}(metric={metric})",
        limits=None if metric else (-1.0, 1.0),
        rises=not metric,
        family=Family("features", "metric" * metric, scale=is_soft),
    )


def PermutationMatching(*, metric: bool = False) -> Measure:
    """The mean correlation of units, when each of the narrower side has its own partner (Li et al. 2016).

    metric: give ‖X − YP‖ at the best permutation P instead, for which lower is better. The sides are
        centred, and the narrower is padded with zeros (Williams et al. 2021).

    >>> float(PermutationMatching()([[0, 1], [1, 0], [2, 5]], [[1, 0], [0, 1], [5, 2]]).round(6))
    1.0
    """
    return _measure("PermutationMatching", False, metric)


def SoftMatching(*, metric: bool = False) -> Measure:
    """The mean correlation of units under optimal transport, in which all count (Khosla and Williams 2024).

    metric: give the Wasserstein distance between the centred units instead, for which lower is better.

    >>> float(SoftMatching()([[0], [1], [2]], [[0, 0], [1, 2], [2, 1]]).round(6))
    0.75
    """
    return _measure("SoftMatching", True, metric)
