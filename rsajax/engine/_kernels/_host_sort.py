"""Spearman's rho, and rho-a, by NumPy's vectorised sort, which on CPU is many times as fast as XLA's.

A layer's distances are replaced once by their dense ranks, which keep their order and their ties. In a
subset, each is packed into one integer above the reference's rank of the same pair. Sorting those
integers then lines the reference's ranks up with the layer's. All sums are whole numbers, and so exact.
"""

from typing import Any

import jax
import numpy as np

from rsajax.data._processes import in_threads, worker_count
from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.engine._kernels._rank_scan import is_ranked, scan_cost
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._pairs import pair_count, pairs
from rsajax.measures._precision import float64
from rsajax.measures._rsa import RSA

MOST_PAIRS = 2**17  # of a subset; beyond it, sums of cubes lose their exactness in float64


def _suits(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> bool:
    within = pair_count(shape.size)
    # Nanoseconds a subset, as measured: each layer is one sort, and the reference about three.
    cost = (shape.layers + 3) * (7 * within + 60)
    usable = is_ranked(measure) and shape.on_cpu and not shape.traced and within <= MOST_PAIRS
    return usable and cost < scan_cost(shape)


def _dense(distances: np.ndarray) -> np.ndarray:
    """From 1 up, with 0 for the undefined. A last entry, above all, is for a condition against its copy."""
    values = np.where(np.isfinite(distances), distances, -np.inf)
    # An argsort is far slower than a sort. So sort with the place in the low bits, then mend what they hid.
    low = 2 ** len(values).bit_length() - 1
    order = np.sort(values.view(np.int64) & ~low | np.arange(len(values))) & low
    nearly = values.take(order)
    mend = np.argsort(nearly, kind="stable")
    ordered, ranks = nearly.take(mend), np.full(len(values) + 1, len(values) + 1, np.int32)
    ranks[order.take(mend)] = np.cumsum(ordered != np.append(-np.inf, ordered[:-1]), dtype=np.int32)
    return ranks


def _prepare(layers: Geometry, reference: Geometry) -> tuple[list[np.ndarray], np.ndarray | None]:
    fixed = [] if isinstance(reference, Points) else [reference.values]
    ranks = list(in_threads(_dense, [*layers.values, *fixed], worker_count()))
    return ranks[: len(layers.values)], ranks[-1] if fixed else None


@jax.jit
def _standardized(measure: RSA, reference: Geometry, subsets: Any) -> Any:
    return measure._reduce(reference.take(subsets), 1).values.T


def _centred(ordered: np.ndarray, kept: np.ndarray) -> np.ndarray | None:
    """Doubled, centred ranks of the first `kept` values of sorted rows. None if those are their places."""
    within, changes = ordered.shape[1], ordered[:, 1:] != ordered[:, :-1]
    if changes.all() and (kept == within).all():
        return None
    starts = np.flatnonzero(np.pad(changes, ((0, 0), (1, 0)), constant_values=True))
    lengths = np.diff(starts, append=ordered.size)
    row, first = np.divmod(starts, within)
    ranks = np.where(first < kept[row], 2.0 * first + lengths - kept[row], 0)
    return np.repeat(ranks, lengths).reshape(ordered.shape)


def _score(
    measure: RSA, prepared: tuple[list[np.ndarray], Any], reference: Geometry, subsets: np.ndarray
) -> np.ndarray:
    (layers, fixed), n, (i, j) = prepared, reference.n, pairs(len(subsets))
    ends = [np.ascontiguousarray(subsets.T).take(own, axis=1) for own in (i, j)]
    low, high, within = np.minimum(*ends), np.maximum(*ends), len(i)
    positions, copies = (low * (2 * n - 3 - low) >> 1) + high - 1, low == high
    positions[copies] = pair_count(n)
    positions, kept = positions.astype(np.intp), within - np.count_nonzero(copies, axis=1)
    places, bits = 2.0 * np.arange(within) - (within - 1), (2 * within).bit_length()
    integer: Any = np.uint32 if (pair_count(n) + 1).bit_length() + bits <= 32 else np.uint64

    if fixed is None:
        with float64():
            distances = np.asarray(_standardized(measure, reference, subsets))
        distances = np.where(copies, np.inf, np.where(np.isfinite(distances), distances, -1))
        order = np.argsort(distances, axis=1)
        ordered = np.take_along_axis(distances, order, axis=1)
        defined = ordered[:, 0] >= 0
    else:
        keys = np.sort(
            fixed.take(positions).astype(integer) << bits | np.arange(within, dtype=integer), axis=1
        )
        order, ordered = (keys & (2**bits - 1)).astype(np.intp), keys >> bits
        defined = ordered[:, 0] > 0
    ranks = _centred(ordered, kept)
    ranks = np.broadcast_to(places, ordered.shape) if ranks is None else ranks
    positions = np.take_along_axis(
        positions, order, axis=1
    )  # so the pairs now stand in the reference's order
    payload, reference_squares = (
        (ranks + within).astype(integer),
        np.einsum("sp,sp->s", ranks, ranks) * defined,
    )

    products, squares = np.empty((2, len(layers), len(kept)))
    for number, layer in enumerate(layers):
        keys = layer.take(positions).astype(integer, copy=False) << bits | payload
        keys.sort(axis=1)
        own, paired = _centred(keys >> bits, kept), (keys & (2**bits - 1)).astype(np.float64)
        products[number] = (
            np.einsum("p,sp->s", places, paired) if own is None else np.einsum("sp,sp->s", own, paired)
        )
        squares[number] = (within**3 - within) / 3 if own is None else np.einsum("sp,sp->s", own, own)
        squares[number] *= keys[:, 0] >> bits > 0
    scale = np.sqrt(squares * reference_squares)
    if measure.statistic == "rho-a":
        scale = np.sign(scale) * (kept**3.0 - kept) / 3
    return np.clip(products / np.where(scale > 0, scale, np.nan), -1, 1)


KERNEL = Kernel(
    "host sort",
    _suits,
    lambda layers, reference, shape: 16 * pair_count(shape.size),
    _prepare,
    _score,
    on_host=True,
)
