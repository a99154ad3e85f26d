"""Which kernel scores a `StackPair`, by the measure's family and by the shapes."""

from math import inf, prod

import numpy as np

from rsajax._allowance import memory_bytes
from rsajax.arrays._pairs import pair_count
from rsajax.backends._costs import (
    LANES,
    MOST_COORDINATES,
    NETWORK_SIZE,
    SUMS_SIZE,
    UNTABLED_SIZE,
    Cost,
    most_size,
    rank_cost,
    sorting,
)
from rsajax.backends._families import Family, reads_features
from rsajax.backends._missing import StackPair
from rsajax.backends._row_sums import MOST_VALUES, is_plain_cka
from rsajax.backends.native._permutations import is_product, prepares_once, uses_graphs
from rsajax.measures._cka import MOST_DEBIASED_IN_A_MATRIX, is_linear_cka
from rsajax.measures._side import Points, Side

DEFINITION, ROW_SUMS = "definition", "row sums"  # in NumPy; the other kernels are C++
EIGEN_SIZE = 128
MOST_CELLS = 2**31  # a kernel counts a layer's values in 32 bits
FEW_CONDITIONS = 32  # so many always have a table, and always repay a kernel
TABLED_VALUES = 2**22  # for each feature, since the wider a side, the more a table spares
STORING = 200  # features whose differences take as long as storing a distance in a table
UNTABLED_VALUES = 2**22  # layers × pairs of a subset
NUMPY_PAIR = 100  # nanoseconds that a definition takes for one side's pair


def width(side: Side) -> int:
    """The number of features, or 0 for an RDM."""
    return side.values.shape[-1] if isinstance(side, Points) else 0


def needs_eigenvectors(family: Family, side: Side) -> bool:
    return family.statistic in ("canonical", "whitened") or not width(side) or 0 < family.rank < width(side)


def _has_table(side: Side) -> bool:
    return not isinstance(side, Points) or side.known_squared is not None


def _table_fits(side: Side) -> bool:
    return _has_table(side) or 64 * prod(side.batch_shape) * pair_count(side.n) <= memory_bytes()


def is_tabled(side: Side, size: int, count: int) -> bool:
    """Whether all its distances are found once, rather than those of each subset from the features."""
    if _has_table(side) or side.n <= FEW_CONDITIONS:
        return True
    wanted, held = max(count, LANES) * pair_count(size), pair_count(side.n)
    if size > UNTABLED_SIZE or size == side.n or side.batch_shape[1] * pair_count(size) > UNTABLED_VALUES:
        return wanted >= held and _table_fits(side)  # the kernel cannot do without
    is_small = prod(side.batch_shape) * held <= TABLED_VALUES * width(side)
    return wanted * width(side) >= held * (width(side) + STORING) and is_small and _table_fits(side)


def choose(stacks: StackPair, size: int, count: int, second_try: bool = False) -> Cost:
    """The cheapest kernel. A second try, for scores that the first was unsure of, must keep all digits."""
    cost = _fast(stacks, size, count, second_try) if _is_supported(stacks) else None
    if cost is None or cost.nanoseconds == inf:
        return _definition(stacks, size)
    cost = cost._replace(scratch=cost.scratch or 400 * pair_count(size))
    if size <= FEW_CONDITIONS:
        return cost
    # A few large subsets do not repay the first touch of a kernel's working memory.
    touching = cost.scratch / 2 / (count * prod(stacks.references.batch_shape))
    return slow if (slow := _definition(stacks, size)).nanoseconds < cost.nanoseconds + touching else cost


def _definition(stacks: StackPair, size: int) -> Cost:
    layers, pairs = stacks.layers.batch_shape[1], pair_count(size)
    if prepares_once(stacks):
        return Cost(layers * _comparing(stacks), DEFINITION, 100 * pairs * stacks.measure._holds_squares)
    if has_no_pairs(stacks, size):
        x, y = width(stacks.layers), width(stacks.references)
        each = 30 + (0 if is_linear_cka(stacks.measure) else 2 * min(x + y, 100))
        return Cost(layers * (20_000 + size * (x + y) * each), DEFINITION, 60 * size * (x + y))
    family = stacks.family
    quicker = {"pearson": 30, "cosine": 30, "spearman": 50, "rho-a": 50}
    each = 5 * pairs if family.statistic == "soft-spearman" else quicker.get(family.statistic, NUMPY_PAIR)
    each += 0 if most_size(family) else size  # a decomposition
    sides = layers / stacks.references.batch_shape[1] if shares_sides(stacks, size) else layers
    comparing = layers * (20_000 + pairs * (NUMPY_PAIR if family.name == "concordances" else 2))
    return Cost((sides + 1) * each * pairs + comparing, DEFINITION, 200 * pairs)


def _comparing(stacks: StackPair) -> float:
    """Nanoseconds for two whole sides that are prepared."""
    family, n = stacks.family, stacks.layers.n
    if uses_graphs(stacks):
        return 50 * n * family.rank
    if stacks.measure._holds_squares:
        return 5000 + n * n * (6 + 2 * n * (family.name == "ridged"))
    x, y = (min(width(side) or n, family.rank or n, n) for side in (stacks.layers, stacks.references))
    return 4000 + n * (x + 3 * y + x * y / 10) + 2 * min(x, y) ** 3


def shares_sides(stacks: StackPair, size: int) -> bool:
    """Whether the definition prepares each side once. Smaller subsets share theirs within a batch."""
    measure, cells = stacks.measure, stacks.layers.batch_shape[1] * stacks.references.batch_shape[1]
    is_special = stacks.permuted or stacks.crossed or stacks.is_standardized or measure._controls
    is_plain = measure._is_built_in and measure.nan_policy != "omit" and not is_special
    by_features = is_linear_cka(measure) and has_no_pairs(stacks, size)
    return size > NETWORK_SIZE and cells > 1 and is_plain and not by_features


def has_no_pairs(stacks: StackPair, size: int) -> bool:
    """Whether the definition reads the features alone."""
    are_tall = all(0 < width(side) < size for side in (stacks.layers, stacks.references))
    is_debiased = is_linear_cka(stacks.measure) and stacks.measure.debiased
    return (
        are_tall
        and reads_features(stacks.measure)
        and not (is_debiased and size <= MOST_DEBIASED_IN_A_MATRIX)
    )


def _is_supported(stacks: StackPair) -> bool:
    measure, family, sides = stacks.measure, stacks.family, (stacks.layers, stacks.references)
    omits = measure.nan_policy == "omit"
    if not family.name or stacks.layers.values.dtype != np.float64:
        return False
    if max(side.n * max(side.n * _has_table(side), width(side)) for side in sides) >= MOST_CELLS:
        return False
    if omits and stacks.is_standardized and measure._distances[1] in ("cosine", "correlation"):
        return False  # standardising may leave a row with no direction, whose distances are then omitted
    return stacks.known is None or (measure._compares_pairs and not stacks.permuted)


def _fast(stacks: StackPair, size: int, count: int, second_try: bool) -> Cost | None:
    family = stacks.family
    if family.name == "spans" or _is_whole_cca(stacks, size):
        return None if second_try else _for_spans(stacks, size)
    if family.name in ("shapes", "fits"):
        return _for_shapes(stacks, size, count, second_try)
    if second_try:
        return None
    costs = [_by_products(stacks, size, count), _by_row_sums(stacks, size, count), _by_moments(stacks, size)]
    if family.name == "ranks" and stacks.permuted and costs[0]:
        return costs[0]
    costs.append(_by_pairs(stacks, size, count))
    return min(filter(None, costs), default=None)


def _reading(stacks: StackPair, size: int, count: int, cost: Cost) -> Cost | None:
    """The cost of a kernel that reads distances, with that of finding those that have no table."""
    pairs, layers = pair_count(size), stacks.layers.batch_shape[1]
    x, y = (0 if is_tabled(side, size, count) else width(side) for side in (stacks.layers, stacks.references))
    if x and (size > UNTABLED_SIZE or stacks.permuted or layers * pairs > UNTABLED_VALUES):
        return None
    finding = (layers * x / stacks.references.batch_shape[1] + y) * (pairs / 16 + size)
    return Cost(
        cost.nanoseconds + finding, cost.kernel, cost.scratch or (400 + 64 * layers * (x > 0)) * pairs
    )


def _by_products(stacks: StackPair, size: int, count: int) -> Cost | None:
    layers, pairs = stacks.layers.batch_shape[1], pair_count(size)
    if not (is_product(stacks) and _table_fits(stacks.layers) and _table_fits(stacks.references)):
        return None
    preparing = (layers / stacks.references.batch_shape[1] + 1) * NUMPY_PAIR / count
    return Cost((layers / 16 + 1 + preparing) * pairs, "products", 128 * size + 256 * layers)


def _by_row_sums(stacks: StackPair, size: int, count: int) -> Cost | None:
    (draws, layers), n = stacks.layers.batch_shape, stacks.layers.n
    values = (3 * layers + 2) * n * n
    dense = size > NETWORK_SIZE and n <= 3 * size and stacks.references.batch_shape[1] * values <= MOST_VALUES
    is_plain = is_plain_cka(stacks.measure) and not (
        stacks.is_standardized or stacks.crossed or stacks.permuted
    )
    return Cost(values * (0.05 + 20 / count), ROW_SUMS) if dense and is_plain and draws == 1 else None


def _by_moments(stacks: StackPair, size: int) -> Cost | None:
    x, y = width(stacks.layers), width(stacks.references)
    if not (is_linear_cka(stacks.measure) and x and y) or size * (x + y) > MOST_COORDINATES:
        return None
    each = stacks.layers.batch_shape[1] * x * (x / 2 + y + 20) + y * (y / 2 + 40)
    return Cost(size * each / 30, "moments", 256 * size * (x + y))


def _by_pairs(stacks: StackPair, size: int, count: int) -> Cost | None:
    family, n, pairs = stacks.family, stacks.layers.n, pair_count(size)
    layers, kernel = stacks.layers.batch_shape[1], {"ranks": "cosines", "neighbourhoods": "neighbours"}
    name, sides = kernel.get(family.name, family.name), (stacks.layers, stacks.references)
    if family.name == "ranks" and stacks.known is None and not (stacks.permuted or stacks.crossed):
        cost = rank_cost(layers, n, size, count, stacks.is_standardized)
        if cost.kernel == "rank scan":
            return cost if all(map(_table_fits, sides)) else None
        return _reading(stacks, size, count, cost)
    if name == "ridged":
        are_euclidean = family.statistic != "gulp" or all(map(width, sides))  # an RDM may not be
        cost = Cost((layers + 1) * (size**3 / 8 + 50), name)
        return _reading(stacks, size, count, cost) if are_euclidean and size <= NETWORK_SIZE else None
    if family.statistic == "soft-spearman":
        each = pairs**2 / 5
    elif name == "concordances":
        each = sorting(pairs) + pairs * min(pairs / 16, 60)
    elif family.statistic in ("spearman", "rho-a", "rbf"):
        each = sorting(pairs)
    elif "whitened" in family.statistic or name == "neighbours":
        each = pairs * (1 + family.rank / 2)
    else:
        each = pairs / 3
    if size > most_size(family):
        return None
    idle = LANES / min(count, LANES) if size > NETWORK_SIZE else 1
    return _reading(stacks, size, count, Cost((layers + 4 * idle) * (each + 3), name))


def _is_whole_cca(stacks: StackPair, size: int) -> bool:
    """Whether it is CCA that keeps every column of both sides, and so needs no eigenvectors."""
    family, widths = stacks.family, [width(stacks.layers), width(stacks.references)]
    keeps_all = family.statistic == "canonical" and family.scale > 1 and max(widths) <= (family.rank or inf)
    return bool(keeps_all) and min(widths) > 0 and sum(widths) < size


def _for_spans(stacks: StackPair, size: int) -> Cost | None:
    """Subspaces that would overfill the subset are left to the definition, which finds their true ranks."""
    family, widths = stacks.family, (width(stacks.layers), width(stacks.references))
    x, y = (min(columns, family.rank or columns) for columns in widths)
    needed = {"regression": x + 2, "overlap": x + y}.get(family.statistic, x + y + 1)
    decomposes = (x, y) != widths
    if decomposes and size > EIGEN_SIZE:
        return None
    if not (x and y) or needed > size or size * sum(widths) > MOST_COORDINATES:
        return None
    each = size * (x + y) ** 2 / 20 + decomposes * size**2 * (size / 5 + widths[0] / 40)
    scratch = 320 * size * (sum(widths) + decomposes * size)
    return Cost((stacks.layers.batch_shape[1] + 1) * (each + 50), "spans", scratch)


def _for_shapes(stacks: StackPair, size: int, count: int, second_try: bool) -> Cost | None:
    family, layers = stacks.family, stacks.layers.batch_shape[1]
    sides = stacks.layers, stacks.references
    if any(needs_eigenvectors(family, side) for side in sides):
        # Whitening would count an RDM's faint components, which a Gram matrix does not show.
        if second_try or size > EIGEN_SIZE or (family.statistic == "whitened" and not all(map(width, sides))):
            return None
        each = size**3 * (0.2 if 0 < 2 * family.rank <= size else 4) + 100
        return _reading(stacks, size, count, Cost((layers + 1) * each, "shapes"))
    x, y = (min(width(side), stacks.layers.n) for side in sides)
    if not second_try and size <= min(SUMS_SIZE, max(2 * x, 32)) and is_tabled(stacks.layers, size, count):
        if y <= 2:
            return Cost((layers + 8) * (pair_count(size) / 5 + 3), "plane")
        if 3 <= (columns := min(y, size - 1)) <= x and size <= NETWORK_SIZE:
            return Cost((layers + 1) * columns * (size**2 / 20 + 3 * columns), "forms")
    if count < 4 * LANES and width(stacks.layers) > stacks.layers.n:
        return None  # too few to repay narrowing the layers
    if size > NETWORK_SIZE and (size * (x + y) > MOST_COORDINATES or min(x, y) > EIGEN_SIZE):
        return None
    each = size * x * (y + 2) / 8 + 2 * min(x, y, size) ** 3
    return Cost(layers * each, "shapes", 256 * size * (x + y))
