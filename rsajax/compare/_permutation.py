"""The label permutation test of one comparison."""

from functools import partial
from math import prod
from typing import Literal, NamedTuple

import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.arrays._devices import keeping_devices
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._precision import is_traced
from rsajax.backends._seam import Rows
from rsajax.compare._score_subsets import with_standardization
from rsajax.compare._single import matched_sides
from rsajax.engine._batches import score_rows
from rsajax.engine._limits import check_fits
from rsajax.inputs._protocol import Protocol, Standardization
from rsajax.inputs._sources import Layers
from rsajax.inputs._strata import Strata, members_of
from rsajax.measures._measure import NanPolicy
from rsajax.measures._names import MeasureLike
from rsajax.measures._side import Side, take_rows
from rsajax.sampling._random import Seed, seed_words
from rsajax.sampling._strata import blocks_of, has_few_orders, members_among, orders_within
from rsajax.statistics._tests import permutation_p


class PermutationTest(NamedTuple):
    score: np.float64 | np.ndarray  # [...]
    p: np.float64 | np.ndarray  # [...]
    exact: bool  # whether every permutation was scored
    null: np.ndarray  # [..., permutations], the first of them the identity


@keeping_devices
def permutation_test(
    x: Layers,
    y: Layers,
    measure: MeasureLike = "rsa",
    *,
    permutations: int = 9999,
    strata: Strata = None,
    alternative: Literal["greater", "less", "two-sided"] | None = None,
    standardize_reference: Standardization | None = None,
    protocol: Protocol | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy | None = None,
    seed: Seed = 0,
) -> PermutationTest:
    """Test whether x [..., n, d] and y [..., n, p] are related, by shuffling the conditions of one.

    p is the share of orders, the observed one included, that score at least as well. If there are no
    more than `permutations` other orders, all are scored. `alternative` is "greater", "less" or
    "two-sided"; by default it is the direction in which the measure is better. Inputs and the other options
    are as in `score_subsets`. With `strata`, as in `sweep`, conditions are shuffled only within their kinds.

    >>> x = [[0], [1], [3], [7], [15]]
    >>> test = permutation_test(x, x)
    >>> test.exact, float(1 / test.p)
    (True, 120.0)
    """
    check_option("alternative", alternative, (None, "greater", "less", "two-sided"))
    protocol = with_standardization(protocol, standardize_reference)
    matching = partial(
        matched_sides, x, y, measure, protocol=protocol, flatten=flatten, nan_policy=nan_policy
    )
    sides = matching()
    inputs, n = sides.inputs, len(sides.inputs.inventory.labels)
    if is_traced(inputs.measure, sides.x, sides.y, seed):
        raise ValueError("permutation_test cannot run under jit, vmap or grad; give x leading axes instead")
    by_label = np.argsort(inputs.inventory.labels, kind="stable")  # so that the rows' order changes no draw
    with using_numpy():
        matched = inputs.measure._take(by_label)
    members = members_of(strata, inputs.inventory, x, y)
    blocks = blocks_of(members_among(members, by_label), n)
    orders = orders_within(words := np.asarray(seed_words(seed)), blocks, permutations)

    def scores(orders: Rows, layers: Side, reference: Side) -> np.ndarray:
        check_fits(orders.count * prod(np.broadcast_shapes(layers.batch_shape, reference.batch_shape)))
        layers, reference = take_rows(layers, by_label), take_rows(reference, by_label)
        return score_rows(matched, layers, reference, orders, inputs.protocol.standardize_reference)

    tested = sides if inputs.exchangeable(words) is inputs else matching(seed=words)
    null = tested.map(partial(scores, orders))
    identity = Rows.listed(orders.between(0, 1), permuted=True)
    observed = null if tested is sides else sides.map(partial(scores, identity))
    p = permutation_p(null, alternative or ("greater" if matched.higher_is_better else "less"))
    return PermutationTest(observed[..., 0][()], p[()], has_few_orders(blocks, permutations), null)
