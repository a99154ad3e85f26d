"""Ranks of the kept values along axis 0, and the pair counts behind Kendall's tau."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rsajax.measures._platform import each, on_cpu

COUNTED = 400  # up to this many values, comparing all pairs beats XLA's sort on CPU
SOFT_ROWS = 64  # compared with all the values at a time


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


def centred_ranks(values: Array, keep: Array) -> Array:
    """Twice the centred average rank of each kept value, as a whole number, and 0 for the others.

    That is the number of kept values below it, less the number above it.
    """
    values = jnp.where(keep, order_only(values), jnp.inf)

    def by_counting(value: Array) -> Array:
        signs = (values < value[None]).astype(jnp.int32) - (values > value[None]).astype(jnp.int32)
        return jnp.sum(signs, axis=0, dtype=jnp.int32)

    def by_sorting(column: Array) -> Array:
        ordered, method = jnp.sort(column), "scan" if on_cpu() else "scan_unrolled"
        below, up_to = (jnp.searchsorted(ordered, column, side, method=method) for side in ("left", "right"))
        return below + up_to - len(column)

    if len(values) <= COUNTED:
        balance = each(by_counting, values)
    else:
        balance = jnp.apply_along_axis(by_sorting, 0, values)
    dropped = jnp.sum(~keep, axis=0, dtype=jnp.int32, keepdims=True)
    return jnp.where(keep, balance + dropped, 0)


def soft_ranks(values: Array, keep: Array) -> Array:
    """`centred_ranks`, with tanh in place of the sign of each difference."""

    @jax.checkpoint  # or a gradient would keep every difference
    def balance(value: Array) -> Array:
        return jnp.sum(jnp.tanh(value - values), where=keep)

    return jnp.where(keep, jax.lax.map(balance, values, batch_size=SOFT_ROWS), 0)


def kendall_sum(a: Array, b: Array, keep: Array) -> Array:
    """Concordant less discordant pairs of kept values. Of a against itself, that is its untied pairs."""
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
