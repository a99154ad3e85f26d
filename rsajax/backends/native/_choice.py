"""Which kernel scores a `StackPair`, by the measure's family and by the shapes."""

from math import inf

import numpy as np

from rsajax.arrays._pairs import pair_count
from rsajax.backends._costs import MOST_PAIRS, NETWORK_SIZE, SUMS_SIZE, Cost, rank_cost, sorting
from rsajax.backends._families import Family, family_of
from rsajax.backends._missing import StackPair
from rsajax.backends._row_sums import MOST_VALUES, is_plain_cka
from rsajax.backends.native._permutations import is_product
from rsajax.measures._side import Points, Side

DEFINITION, ROW_SUMS = "definition", "row sums"  # in NumPy; the other kernels are C++
EIGEN_SIZE = 128
LANES = 8
MOST_CELLS = 2**31  # a kernel counts a layer's values in 32 bits


def width(side: Side) -> int:
    """The number of features, or 0 for an RDM."""
    return side.values.shape[-1] if isinstance(side, Points) else 0


def needs_eigenvectors(family: Family, side: Side) -> bool:
    return family.statistic == "canonical" or not width(side) or 0 < family.rank < width(side)


def choose(stacks: StackPair, size: int, count: int, second_try: bool = False) -> Cost:
    """The cheapest kernel. A second try, for scores that the first was unsure of, must keep all digits."""
    layers, pairs = stacks.layers.batch_shape[1], pair_count(size)
    cost = _fast(stacks, size, count, second_try) if _is_supported(stacks) else None
    few_and_large = count < LANES and size > NETWORK_SIZE  # most lanes would idle, in vast tables
    if cost is None or cost.nanoseconds == inf or few_and_large:
        return Cost((layers + 1) * (5000 + 100 * pairs), DEFINITION, 200 * pairs)
    return cost._replace(scratch=cost.scratch or 400 * pairs)


def _is_supported(stacks: StackPair) -> bool:
    measure, family, sides = stacks.measure, family_of(stacks.measure), (stacks.layers, stacks.references)
    omits = measure.nan_policy == "omit"
    if not family.name or stacks.layers.values.dtype != np.float64:
        return False
    if max(stacks.layers.n * max(stacks.layers.n, width(side)) for side in sides) >= MOST_CELLS:
        return False
    if omits and stacks.is_standardized and measure._distances[1] in ("cosine", "correlation"):
        return False  # standardising may leave a row with no direction, whose distances are then omitted
    return stacks.known is None or (measure._compares_pairs and not stacks.permuted)


def _fast(stacks: StackPair, size: int, count: int, second_try: bool) -> Cost | None:
    family, n, layers, pairs = (
        family_of(stacks.measure),
        stacks.layers.n,
        stacks.layers.batch_shape[1],
        pair_count(size),
    )
    if family.name == "shapes":
        return _for_shapes(stacks, size, count, second_try)
    if second_try:
        return None
    if is_product(stacks):
        return Cost((layers / 8 + 2) * pairs if pairs <= MOST_PAIRS else inf, "products", 160 * pairs)
    if family.name == "ranks" and stacks.known is None and not stacks.permuted:
        return rank_cost(layers, n, size, count, stacks.is_standardized)
    table = stacks.references.batch_shape[1] * (3 * layers + 2) * n * n
    dense = size > NETWORK_SIZE and n <= 3 * size and table <= MOST_VALUES
    if (
        dense
        and is_plain_cka(stacks.measure)
        and not stacks.is_standardized
        and stacks.layers.batch_shape[0] == 1
    ):
        return Cost((3 * layers + 2) * n * n / 20, ROW_SUMS)
    kernel = "cosines" if family.name == "ranks" else family.name
    if family.statistic == "soft-spearman":
        each, most = pairs**2 / 5, NETWORK_SIZE
    elif kernel == "concordances":
        each, most = sorting(pairs) + pairs * min(pairs / 16, 60), NETWORK_SIZE
    elif family.statistic in ("spearman", "rho-a", "rbf"):
        each, most = sorting(pairs), NETWORK_SIZE
    elif "whitened" in family.statistic or kernel == "neighbours":
        each, most = pairs * (1 + family.rank / 2), NETWORK_SIZE
    else:
        each, most = pairs / 3, SUMS_SIZE
    return Cost((layers + 4) * (each + 3), kernel) if size <= most else None


def _for_shapes(stacks: StackPair, size: int, count: int, second_try: bool) -> Cost | None:
    family, layers = family_of(stacks.measure), stacks.layers.batch_shape[1]
    if any(needs_eigenvectors(family, side) for side in (stacks.layers, stacks.references)):
        each = size**3 * (0.2 if 0 < 2 * family.rank <= size else 4) + 100
        return None if second_try or size > EIGEN_SIZE else Cost((layers + 1) * each, "shapes")
    x, y = (min(width(side), stacks.layers.n) for side in (stacks.layers, stacks.references))
    if y <= 2 and size <= min(SUMS_SIZE, max(2 * x, 32)) and not second_try:
        return Cost((layers + 8) * (pair_count(size) / 5 + 3), "plane")
    if size > NETWORK_SIZE or (count < 4 * LANES and width(stacks.layers) > stacks.layers.n):
        return None  # too few to repay narrowing the layers
    return Cost(layers * (size * x * (y + 2) / 8 + 2 * min(x, y, size) ** 3), "shapes")
