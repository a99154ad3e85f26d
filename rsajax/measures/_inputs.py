"""The boundary: a caller's arrays, data frames and RDMs become checked geometries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rsajax.measures._checks import check_option, quote
from rsajax.measures._geometry import Distances, Geometry, Points
from rsajax.measures._labels import as_labels, check_unique, rows_of
from rsajax.measures._pairs import condition_count, pair_count, pairs
from rsajax.measures._precision import is_traced

NAN_POLICIES = ("raise", "propagate", "omit")
ROUNDING = 1e-5  # of the largest distance: what float32 arithmetic may leave in a square RDM


@jax.tree_util.register_pytree_node_class
class RDM:
    """Distances between conditions, in place of their features.

    `distances` is square, [..., n, n], or condensed in the order of SciPy's `pdist`, [..., n(n−1)/2].
    A square DataFrame brings its own labels. The attribute `distances` is always condensed.
    CKA and Procrustes read the values as Euclidean distances, or as their squares if `squared`.
    """

    def __init__(self, distances: Any, labels: Sequence[Any] | None = None, *, squared: bool = False) -> None:
        check_option("value of squared", squared, (False, True))
        if _is_frame(distances) and distances.shape[0] == distances.shape[1]:
            index = as_labels(distances.index, "the RDM's index")
            columns = rows_of(index, as_labels(distances.columns, "the RDM's columns"))
            labels = index.tolist() if labels is None else labels
            distances = distances.iloc[:, columns] if columns.min() >= 0 else distances
        values = as_numbers(distances, "the RDM")
        if values.ndim >= 2 and values.shape[-1] == values.shape[-2]:
            values = _condense(values)
        if values.ndim == 0 or pair_count(condition_count(values.shape[-1])) != values.shape[-1]:
            raise ValueError(f"an RDM is [..., n, n] or [..., n(n−1)/2], but this has shape {values.shape}")
        self.distances, self.squared = values, squared
        self.labels = None if labels is None else tuple(as_labels(labels, "the RDM's labels").tolist())
        n = condition_count(values.shape[-1])
        if self.labels is not None and len(self.labels) != n:
            raise ValueError(f"the RDM has {n} conditions but {len(self.labels)} labels")

    def __repr__(self) -> str:
        return f"RDM(distances={self.distances!r}, labels={self.labels!r}, squared={self.squared})"

    @classmethod
    def _condensed(cls, distances: Any, labels: Sequence[Any], squared: bool) -> "RDM":
        """For rows known to be condensed, even if there are as many of them as pairs."""
        return cls.tree_unflatten((tuple(labels), squared), (distances,))

    def _singles(self) -> list["RDM"]:
        rows = self.distances.reshape(-1, self.distances.shape[-1])
        return [RDM(row, self.labels, squared=self.squared) for row in rows]

    def tree_flatten(self) -> tuple[tuple[Any], Any]:
        return (self.distances,), (self.labels, self.squared)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: tuple[Any]) -> "RDM":
        rdm = object.__new__(cls)
        rdm.distances, (rdm.labels, rdm.squared) = leaves[0], static
        return rdm


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def square_fault(matrices: np.ndarray) -> str | None:
    """Why [..., n, n] cannot hold distances, or None if it can."""
    limit = ROUNDING * np.max(np.abs(matrices), where=np.isfinite(matrices), initial=0)
    if np.any(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)) > limit):
        return "its diagonal is not zero; if it holds similarities, turn them into distances"
    if not np.allclose(matrices, matrices.mT, rtol=0, atol=limit, equal_nan=True):
        return "it is not symmetric; fill both triangles, or pass the condensed vector"
    return None


def _condense(matrices: Any) -> Any:
    if not is_traced(matrices) and (fault := square_fault(matrices)):
        raise ValueError(f"this square matrix is not an RDM: {fault}")
    return matrices[..., *pairs(matrices.shape[-1])]


def as_numbers(value: Any, name: str) -> Any:
    """Real numbers: NumPy float64, unless they are traced."""
    if is_traced(value):
        return jnp.asarray(value) + 0  # booleans become numbers
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill them, or drop their rows")
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cUSmM":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def check_finite(side: Geometry, name: str, labels: np.ndarray | None, where: Any = None) -> None:
    """Conditions that `where` leaves out may hold anything."""
    if is_traced(side, where) or np.isfinite(side.values).all():
        return
    faults = ~np.isfinite(side.values)
    if where is not None:
        used, (i, j) = where.reshape(-1, side.n).all(axis=0), pairs(side.n)
        faults &= used[:, None] if isinstance(side, Points) else used[i] & used[j]
    if not faults.any():
        return
    index = np.argwhere(faults)[0].tolist()

    def row(number: int) -> str:
        return f"row {number}" + ("" if labels is None else f" ({quote([labels[number]])})")

    if isinstance(side, Points):
        place = f"{row(index[-2])}, column {index[-1]}"
    else:
        place = " against ".join(row(rows[index[-1]]) for rows in pairs(side.n))
    item = f" of item {index[: len(side.batch_shape)]}" if side.batch_shape else ""
    raise ValueError(
        f"{name} has a non-finite value, {side.values[*index]}, at {place}{item}; "
        'fill it, drop the row, or set nan_policy to "omit" or "propagate"'
    )


def as_side(value: Any, name: str, nan_policy: str = "raise") -> tuple[Geometry, np.ndarray | None]:
    """One input as a geometry, with its labels if it has any."""
    side: Geometry
    if isinstance(value, RDM):
        side, given = Distances(as_numbers(value.distances, name), None, value.squared), value.labels
    else:
        side, given = Points(as_numbers(value, name)), value.index if _is_frame(value) else None
        if side.values.ndim < 2:
            raise ValueError(
                f"{name} must be [..., conditions, features], but has shape {side.values.shape}; "
                "use values[:, None] for one feature, or rsajax.RDM(values) for distances"
            )
    if side.values.size == 0:
        raise ValueError(f"{name} is empty: its shape is {side.values.shape}")
    labels = None if given is None else as_labels(given, name)
    if nan_policy == "raise":
        check_finite(side, name, labels)
    return side, labels


def take_rows(side: Geometry, rows: np.ndarray) -> Geometry:
    """Distinct, known rows of a batch. NumPy values stay NumPy, and so stay float64."""
    if isinstance(side, Points):
        return replace(side, values=side.values[..., rows, :])
    positions = np.zeros((side.n, side.n), np.int32)
    positions[pairs(side.n)] = np.arange(pair_count(side.n))
    first, second = pairs(len(rows))
    return replace(side, values=side.values[..., (positions + positions.T)[rows[first], rows[second]]])


def _in_order(
    side: Geometry, own: np.ndarray | None, n: int, labels: np.ndarray | None, names: tuple[str, str]
) -> Geometry:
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


def aligned(
    value: Any, name: str, n: int, labels: np.ndarray | None, nan_policy: str, where: Any
) -> Geometry:
    """A further input, checked and in the order of x."""
    side, own = as_side(value, name, "propagate")
    side = _in_order(side, own, n, labels, ("x", name))
    if nan_policy == "raise":
        check_finite(side, name, own if labels is None else labels, where)
    return side


def _as_mask(where: Any, n: int, labels: np.ndarray | None) -> Any:
    mask = jnp.asarray(where) if is_traced(where) else np.asarray(where)
    if mask.dtype != bool or mask.shape[-1:] != (n,):
        raise ValueError(f"where must be booleans [..., {n}], not {mask.dtype} with shape {mask.shape}")
    if hasattr(where, "iloc") and mask.ndim == 1:
        own = as_labels(where.index, "where")
        return _in_order(Points(mask[:, None]), own, n, labels, ("x", "where")).values[:, 0]
    return mask


def as_pair(x: Any, y: Any, nan_policy: str, where: Any) -> tuple[Geometry, Geometry, np.ndarray | None]:
    """Both inputs in the order of x, and their labels. The second carries `where`."""
    (first, labels), (second, own) = as_side(x, "x", "propagate"), as_side(y, "y", "propagate")
    second = _in_order(second, own, first.n, labels, ("x", "y"))
    labels = own if labels is None else labels
    mask = None if where is None else _as_mask(where, first.n, labels)
    shapes = first.batch_shape, second.batch_shape, () if mask is None else mask.shape[:-1]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the leading axes of x, y and where, {shapes}, do not broadcast") from None
    if nan_policy == "raise":
        check_finite(first, "x", labels, mask)
        check_finite(second, "y", labels, mask)
    if mask is not None:
        batch, xp = np.broadcast_shapes(*shapes[1:]), jnp if is_traced(second, mask) else np
        values = xp.broadcast_to(second.values, batch + second.values.shape[len(shapes[1]) :])
        second = replace(second, values=values, keep=xp.broadcast_to(mask, (*batch, first.n)))
    return first, second, labels
