"""Requests on two batches whose leading axes broadcast, concrete or traced."""

from dataclasses import replace
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rsajax.arrays._precision import follow_tracers, is_traced, tracing
from rsajax.backends._reduction import reduce_side
from rsajax.backends.xla._traced import score_traced
from rsajax.engine._request import Request, is_mirrored
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side


def score_rows(
    measure: Measure,
    layers: Side,
    reference: Side,
    rows: Any,
    standardize: str | None = None,
    permuted: bool = False,
) -> Any:
    """Matched sides to scores [..., count]: in one piece if anything is traced, and otherwise in chunks.

    The rows are an array; or, for concrete sides, they may be `Rows`.
    """
    if (
        reference.keep is not None
        and (is_traced(reference.keep) or np.ptp(reference.keep.reshape(-1, reference.n) * 1, axis=0).any())
        and reference.batch_shape
    ):
        # A layer is reduced under its mask, so it is needed once for each.
        layers = _broadcast(layers, np.broadcast_shapes(layers.batch_shape, reference.batch_shape))
    batch = np.broadcast_shapes(layers.batch_shape, reference.batch_shape)
    in_x, in_y = (
        (1,) * (len(batch) - len(shape)) + shape for shape in (layers.batch_shape, reference.batch_shape)
    )
    # An axis that both sides have is one of draws. The others are of references, or of layers.
    kinds = [0 if x == y else 1 if x == 1 else 2 for x, y in zip(in_x, in_y, strict=True)]
    order = sorted(range(len(batch)), key=kinds.__getitem__)
    draws = prod(length for length, kind in zip(batch, kinds, strict=True) if kind == 0)
    sides = [_arranged(layers, in_x, order, draws), _arranged(reference, in_y, order, draws)]
    counts = sides[0].batch_shape[1], sides[1].batch_shape[1]
    if reference.keep is not None:
        sides[0] = replace(sides[0], keep=sides[1].keep[:, :1].repeat(counts[0], axis=1))
    mirrored = reference.keep is None and is_mirrored(measure, *counts, standardize)
    if is_traced(measure, sides, rows):
        with tracing():
            measure, sides = follow_tracers((measure, sides))
            scores = _traced(measure, sides, jnp.asarray(rows), standardize, permuted, mirrored)
    else:
        request = Request(measure, standardize, mirrored, narrow=False)
        request.add(0, sides[0])
        request.add(1, sides[1])
        scores = request.scores(rows, permuted)
    return scores.reshape(*(batch[axis] for axis in order), -1).transpose(*np.argsort(order).tolist(), -1)


def _traced(
    measure: Measure,
    sides: list[Side],
    rows: Any,
    standardize: str | None,
    permuted: bool,
    mirrored: bool,
) -> Any:
    """What a `Request` does, inside the caller's program."""
    measure = measure._reading(1, 0) if mirrored else measure
    x = reduce_side(measure, sides[0], index=int(mirrored))
    y = reduce_side(measure, sides[1], index=int(not mirrored), standardize=standardize)
    if mirrored:
        return score_traced(measure, y, x, jnp.argsort(rows) if permuted else rows, permuted).swapaxes(1, 2)
    return score_traced(measure, x, y, rows, permuted)


def _broadcast(side: Side, batch: tuple[int, ...]) -> Side:
    module, axes = jnp if is_traced(side) else np, len(side.batch_shape)
    return jax.tree.map(lambda leaf: module.broadcast_to(leaf, batch + leaf.shape[axes:]), side)


def _arranged(side: Side, batch: tuple[int, ...], order: list[int], draws: int) -> Side:
    """[draws, count], with its leading axes taken in that order."""

    def arranged(leaf: Any) -> Any:
        item = leaf.shape[len(side.batch_shape) :]
        return leaf.reshape(*batch, -1).transpose(*order, -1).reshape(draws, -1, *item)

    return jax.tree.map(arranged, side)
