"""The label permutation test of one comparison."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.arrays._precision import is_traced
from rsajax.compare._score_subsets import score_rows
from rsajax.engine._limits import check_fits
from rsajax.inputs._sides import take_rows
from rsajax.measures._names import as_measure
from rsajax.sampling._draws import draw_permutations, is_exhaustive
from rsajax.sampling._random import seed_words
from rsajax.statistics._intervals import permutation_p


class PermutationTest(NamedTuple):
    score: Any  # [...]
    p: Any  # [...]
    exact: bool  # whether every permutation was scored
    null: np.ndarray  # [..., permutations], the first of them the identity


def permutation_test(
    x: Any,
    y: Any,
    measure: Any = "rsa",
    *,
    permutations: int = 9999,
    alternative: str | None = None,
    standardize_reference: str | None = None,
    nan_policy: str | None = None,
    seed: Any = 0,
) -> PermutationTest:
    """Test whether x [..., n, d] and y [..., n, p] are related, by shuffling the conditions of one.

    p is the share of orders, the observed one included, that score at least as well. If there are no
    more than `permutations` other orders, all are scored. `alternative` is "greater", "less" or
    "two-sided"; by default it is the direction in which the measure is better.

    >>> x = [[0], [1], [3], [7], [15]]
    >>> test = permutation_test(x, x)
    >>> test.exact, float(1 / test.p)
    (True, 120.0)
    """
    measure, layers, reference, labels = as_measure(measure, nan_policy)._bind(x, y)
    check_option("alternative", alternative, (None, "greater", "less", "two-sided"))
    if is_traced(measure, layers, reference, seed):
        raise ValueError("permutation_test cannot run under jit, vmap or grad; give x leading axes instead")
    measure._check_count(layers.n)
    if labels is not None:  # so that the order of the rows cannot change the draws
        order = np.argsort(labels, kind="stable")
        layers, reference = take_rows(layers, order), take_rows(reference, order)
        if measure._controls:
            measure = measure._with(controls=tuple(take_rows(own, order) for own in measure._controls))
    orders = draw_permutations(seed_words(seed), layers.n, permutations)
    check_fits(len(orders) * prod(np.broadcast_shapes(layers.batch_shape, reference.batch_shape)))
    null = score_rows(measure, layers, reference, orders, standardize_reference, permuted=True)
    p = permutation_p(null, alternative or ("greater" if measure.higher_is_better else "less"))
    return PermutationTest(null[..., 0][()], p[()], is_exhaustive(layers.n, permutations), null)
