"""Ranks of the kept values along axis 0, and the pair counts behind Kendall's tau."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._batched import over_batch
from rsajax.arrays._namespace import each, in_batches, in_numpy, xp
from rsajax.arrays._platform import on_cpu
from rsajax.cpp._pairwise import balances, concordances

COUNTED = 400  # up to this many values, comparing all pairs beats XLA's sort on CPU
SOFT_ROWS = 64  # compared with all the values at a time
GRID = 4096  # points between the least value and the greatest


@jax.custom_jvp
def _warn_if_differentiated(values: Array) -> Array:
    return values


@_warn_if_differentiated.defjvp
def _warn(primals: tuple[Array], tangents: tuple[Array]) -> Any:
    warnings.warn(
        'the gradient of a rank statistic is zero; train with statistic="soft-spearman" or "pearson", '
        "or wrap the input in jax.lax.stop_gradient",
        stacklevel=1,
    )
    return primals[0], tangents[0]


def order_only(values: Array) -> Array:
    return jax.lax.stop_gradient(_warn_if_differentiated(values))


def most_counted() -> int:
    """Values that are ranked by comparing each with all. An accelerator's sort is better than a CPU's."""
    return COUNTED if on_cpu() else 91  # the pairs of 14 conditions


def centred_ranks(values: Array, keep: Array) -> Array:
    """Twice the centred average rank of each kept value, as a whole number, and 0 for the others.

    That is the number of kept values below it, less the number above it.
    """
    if in_numpy():
        balance = over_batch(balances, np.where(keep, values, np.inf))
    else:
        balance = _balance(jnp.where(keep, order_only(values), jnp.inf))
    return xp.where(keep, balance + xp.sum(~keep, axis=0, dtype=xp.int32, keepdims=True), 0)


def _balance(values: Array) -> Array:
    def by_counting(value: Array) -> Array:
        signs = (values < value[None]).astype(jnp.int32) - (values > value[None]).astype(jnp.int32)
        return jnp.sum(signs, axis=0, dtype=jnp.int32)

    def by_sorting(column: Array) -> Array:
        if on_cpu():
            ordered = jnp.sort(column)
            below, up_to = (jnp.searchsorted(ordered, column, side) for side in ("left", "right"))
            return below + up_to - len(column)
        # A search is a dozen scattered reads for each value. These scans find where its run of ties ends.
        places = jnp.arange(len(column), dtype=jnp.int32)
        ordered, order = jax.lax.sort((column, places), num_keys=1, is_stable=False)
        first = jax.lax.cummax(jnp.where(ordered != jnp.roll(ordered, 1), places, 0))
        last = jax.lax.cummin(jnp.where(ordered != jnp.roll(ordered, -1), places, places[-1]), reverse=True)
        return places.at[order].set(first + last + 1 - len(column), unique_indices=True)

    return (
        each(by_counting, values)
        if len(values) <= most_counted()
        else jnp.apply_along_axis(by_sorting, 0, values)
    )


def least_in_rows(matrix: Array, k: int) -> Array:
    """[rows, k], ascending, with no gradient."""
    if in_numpy():
        return np.sort(matrix, axis=1)[:, :k]  # type: ignore[return-value]
    return -jax.lax.top_k(-jax.lax.stop_gradient(matrix), min(k, matrix.shape[1]))[0]


def soft_ranks(values: Array, keep: Array) -> Array:
    """`centred_ranks`, with tanh in place of the sign of each difference."""

    def balance(value: Array) -> Array:
        return xp.sum(xp.where(keep, xp.tanh(value - values), 0))

    # Without the checkpoint, a gradient would keep every difference.
    return xp.where(
        keep, in_batches(balance if in_numpy() else jax.checkpoint(balance), values, SOFT_ROWS), 0
    )


def gridded_soft_ranks(values: Array, keep: Array) -> Array:
    """`soft_ranks` in linear time, for values of any shape that are 0 where they are not kept.

    The ranks are the values' distribution, convolved with tanh. Cubic interpolation spreads the values over
    a grid, and reads the ranks from it. Its error falls with the fourth power of the grid's step.
    """
    fixed = jax.lax.stop_gradient(values)
    least, step = fixed.min(), jnp.ptp(fixed) / (GRID - 4)
    places = (values - least) / jnp.where(step > 0, step, 1)
    cells = jnp.clip(jnp.floor(places).astype(jnp.int32), 0, GRID - 4)
    t = places - cells
    weights = (
        -t * (t - 1) * (t - 2) / 6,
        (t + 1) * (t - 1) * (t - 2) / 2,
        -(t + 1) * t * (t - 2) / 2,
        (t + 1) * t * (t - 1) / 6,
    )
    empty = jnp.zeros(2 * GRID, values.dtype)  # twice the length, so that the convolution does not wrap
    masses = sum(empty.at[cells + k].add(jnp.where(keep, weight, 0)) for k, weight in enumerate(weights))
    offsets = jnp.fft.ifftshift(jnp.arange(-GRID, GRID, dtype=values.dtype))
    ranks = jnp.fft.irfft(jnp.fft.rfft(masses) * jnp.fft.rfft(jnp.tanh(step * offsets)))
    return jnp.where(keep, sum(weight * ranks[cells + k] for k, weight in enumerate(weights)), 0)


def kendall_sums(a: Array, b: Array, keep: Array) -> tuple[Array, Array, Array]:
    """Of the kept values: concordant less discordant pairs, and the untied pairs of a and of b."""
    if not in_numpy():
        return _kendall_sum(a, b, keep), _kendall_sum(a, a, keep), _kendall_sum(b, b, keep)
    counts = over_batch(concordances, a, b, keep).astype(a.dtype)
    return counts[0], counts[1], counts[2]


def _kendall_sum(a: Array, b: Array, keep: Array) -> Array:
    a, b = order_only(a), order_only(b)
    if len(a) > COUNTED:
        return _discordant(a, -b, keep) - _discordant(a, b, keep)
    a = jnp.where(keep, a, jnp.nan)  # which compares as neither less nor greater

    def row(item: tuple[Array, Array]) -> Array:
        signs = (b > item[1]).astype(jnp.int32) - (b < item[1]).astype(jnp.int32)
        return jnp.sum(signs, where=a > item[0], dtype=jnp.int32)

    return jnp.sum(each(row, (a, b))).astype(a.dtype)


def _discordant(a: Array, b: Array, keep: Array) -> Array:
    """The inversions of b's ranks in the order of a, counted by a radix sort from the top bit.

    Before each pass, ranks that agree in their higher bits stand together, still in order. Within such
    a run, a rank with this bit set, standing before one without it, is an inversion decided here.
    """
    a, b = jnp.where(keep, a, jnp.inf), jnp.where(keep, b, jnp.inf)
    places = jnp.arange(len(a), dtype=jnp.int32)

    def split(ranks: Array, bit: Array) -> tuple[Array, Array]:
        high, prefix = ranks >> bit & 1, ranks >> bit + 1
        before = jnp.cumsum(high, dtype=jnp.int32) - high
        in_run = before - jax.lax.cummax(jnp.where(prefix != jnp.roll(prefix, 1), before, 0))
        moved = jnp.where(high, jnp.sum(1 - high, dtype=jnp.int32) + before, places - before)
        return ranks.at[moved].set(ranks, unique_indices=True), jnp.sum(in_run * (1 - high), dtype=a.dtype)

    ranks = jnp.searchsorted(jnp.sort(b), b).astype(jnp.int32)[jnp.lexsort((b, a))]
    return jnp.sum(jax.lax.scan(split, ranks, places[: len(a).bit_length()][::-1])[1])
