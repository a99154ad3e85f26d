"""The inputs of one comparison, brought into one order of conditions."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from rsajax.arrays._checks import quote
from rsajax.arrays._precision import is_traced
from rsajax.inputs._foreign import is_xarray, usable_labels
from rsajax.inputs._labels import as_labels, check_unique, rows_of
from rsajax.inputs._sides import as_side, check_finite, is_ordered, take_rows
from rsajax.measures._side import Points, Side


def _in_order(
    side: Side, own: np.ndarray | None, n: int, labels: np.ndarray | None, names: tuple[str, str]
) -> Side:
    """A side, the second of `names`, in the order of the first one's n conditions."""
    if own is not None and labels is not None and not np.array_equal(own, labels):
        check_unique(labels, names[0])
        check_unique(own, names[1])
        rows = rows_of(labels, own)
        if lone := [*labels[rows < 0], *own[rows_of(own, labels) < 0]]:
            raise ValueError(
                f"only one of {names[0]} and {names[1]} has the labels {quote(lone)}; keep the shared rows"
            )
        return take_rows(side, rows)
    if side.n != n:
        raise ValueError(
            f"{names[0]} has {n} conditions and {names[1]} has {side.n}; give both the same ones"
        )
    return side


def _as_mask(where: Any, n: int, labels: np.ndarray | None) -> Any:
    mask = jnp.asarray(where) if is_traced(where) else np.asarray(where)
    if mask.dtype != bool or mask.shape[-1:] != (n,):
        raise ValueError(f"where must be booleans [..., {n}], not {mask.dtype} with shape {mask.shape}")
    if hasattr(where, "iloc") and mask.ndim == 1:
        own = as_labels(where.index, "where")
        return _in_order(Points(mask[:, None]), own, n, labels, ("the inputs", "where")).values[:, 0]
    return mask


def matched(inputs: dict[str, Any], nan_policy: str, where: Any) -> tuple[list[Side], np.ndarray | None]:
    """x, y and any controls, by name, in the order of the first with labels; and those. y carries `where`."""
    read = {name: as_side(value, name, "propagate") for name, value in inputs.items()}
    orders = {name: own for name, (_, own) in read.items() if own is not None}
    orders = usable_labels(orders, [name for name, value in inputs.items() if is_xarray(value)])
    first = next(iter(orders or read))
    n, labels = read[first][0].n, orders.get(first)
    sides = [_in_order(side, orders.get(name), n, labels, (first, name)) for name, (side, _) in read.items()]
    one_order = all(
        is_ordered(inputs[name]) and list(map(str, own)) == list(map(str, orders[first]))
        for name, own in orders.items()
    )
    if not one_order and (bare := [name for name in read if name not in orders]):
        raise ValueError(
            f"{bare[0]} has no labels, and the labelled inputs have no one order to match its rows to; "
            "label its rows"
        )
    mask = None if where is None else _as_mask(where, n, labels)
    shapes = sides[0].batch_shape, sides[1].batch_shape, () if mask is None else mask.shape[:-1]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the leading axes of x, y and where, {shapes}, do not broadcast") from None
    for name, side in zip(read, sides, strict=True) if nan_policy == "raise" else ():
        check_finite(side, name, labels, mask)
    if mask is not None:
        y, batch = sides[1], np.broadcast_shapes(*shapes[1:])
        xp = jnp if is_traced(y, mask) else np
        values = xp.broadcast_to(y.values, batch + y.values.shape[len(y.batch_shape) :])
        sides[1] = replace(y, values=values, keep=xp.broadcast_to(mask, (*batch, n)))
    return sides, labels
