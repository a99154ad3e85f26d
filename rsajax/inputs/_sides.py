"""The boundary: a caller's arrays, data frames and RDMs become checked geometries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from rsajax.arrays._checks import check_option, quote
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import condition_count, pair_count, pairs, pairs_within
from rsajax.arrays._precision import is_traced
from rsajax.inputs import _foreign
from rsajax.inputs._labels import as_labels, rows_of
from rsajax.measures._side import Distances, Points, Side

NAN_POLICIES = ("raise", "propagate", "omit")
REFUSE = "refuse"  # as "raise", where the caller has no nan_policy to set
ROUNDING = 1e-5  # of the largest distance: what float32 arithmetic may leave in a square RDM


@jax.tree_util.register_pytree_node_class
class RDM:
    """Distances between conditions, in place of their features.

    `distances` is square, [..., n, n], or condensed in the order of SciPy's `pdist`, [..., n(n−1)/2].
    A square DataFrame or xarray, and rsatoolbox's RDMs, bring their own labels.
    The attribute `distances` is always condensed.
    Pass `condensed` for condensed rows that are as many as their pairs, and so look square.
    CKA and Procrustes read the values as Euclidean distances, or as their squares if `squared`.

    >>> RDM([[0, 3, 4], [3, 0, 5], [4, 5, 0]], labels=["i", "a", "u"]).distances.tolist()
    [3.0, 4.0, 5.0]
    """

    distances: Any
    labels: tuple[Any, ...] | None
    squared: bool
    _is_ordered = True  # whether the user chose the order of its conditions
    _may_be_squared = False  # though it is not marked so

    def __init__(
        self,
        distances: Any,
        labels: Sequence[Any] | None = None,
        *,
        squared: bool = False,
        condensed: bool = False,
    ) -> None:
        check_option("value of squared", squared, (False, True))
        if hasattr(distances, "dissimilarities"):
            labels = _foreign.rdm_labels(distances) if labels is None else labels
            squared = squared or bool(_foreign.are_squared(distances.dissimilarity_measure))
            stack, condensed = distances.dissimilarities, True
            distances = stack[0] if len(stack) == 1 else stack
        elif not condensed and (square := _labelled_square(distances)):
            distances, labels = square[0], square[1] if labels is None else labels
        values = as_numbers(distances, "the RDM")
        if values.ndim >= 2 and not condensed and values.shape[-1] == values.shape[-2]:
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

    def _singles(self) -> list["RDM"]:
        rows = self.distances.reshape(-1, self.distances.shape[-1])
        return [RDM(row, self.labels, squared=self.squared) for row in rows]

    def tree_flatten(self) -> tuple[tuple[Any], Any]:
        return (self.distances,), (self.labels, self.squared, self._is_ordered, self._may_be_squared)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: tuple[Any]) -> "RDM":
        rdm = object.__new__(cls)
        rdm.distances, (rdm.labels, rdm.squared, rdm._is_ordered, rdm._may_be_squared) = leaves[0], static
        return rdm


def is_ordered(value: Any) -> bool:
    return not isinstance(value, RDM) or value._is_ordered


def _is_frame(value: Any) -> bool:
    return hasattr(value, "iloc") and hasattr(value, "columns")


def _labelled_square(value: Any) -> tuple[Any, list[Any]] | None:
    """Its values with the columns in the order of the rows, and their labels."""
    if not (_is_frame(value) or _foreign.is_xarray(value)) or value.shape[-2:] != value.shape[-1:] * 2:
        return None
    axes = value.axes if _is_frame(value) else [_foreign.axis_labels(value, axis) for axis in (-2, -1)]
    if not (axes := [own for own in axes if own is not None]):
        return None
    index = as_labels(axes[0], "the RDM's index")
    columns, values = rows_of(index, as_labels(axes[-1], "the RDM's columns")), as_numbers(value, "the RDM")
    return values[..., columns] if columns.min() >= 0 else values, index.tolist()


def may_be_squared(value: Any) -> bool:
    if hasattr(value, "dissimilarities"):
        return _foreign.are_squared(value.dissimilarity_measure) is None
    return isinstance(value, RDM) and value._may_be_squared


def square_fault(matrices: np.ndarray) -> str | None:
    """Why [..., n, n] cannot hold distances, or None if it can."""
    limit = ROUNDING * np.max(np.abs(matrices), where=np.isfinite(matrices), initial=0)
    if np.any(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)) > limit):
        return "its diagonal is not zero; turn similarities into distances, or set the diagonal to 0"
    if not np.allclose(matrices, matrices.mT, rtol=0, atol=limit, equal_nan=True):
        return "it is not symmetric; fill both triangles, or pass the condensed vector"
    return None


def _condense(matrices: Any) -> Any:
    if not is_traced(matrices) and (fault := square_fault(matrices)):
        could_be_rows = pair_count(condition_count(matrices.shape[-1])) == matrices.shape[-1]
        hint = ". If each row is an RDM, pass condensed=True" * could_be_rows
        raise ValueError(f"this square matrix is not an RDM: {fault}{hint}")
    return matrices[..., *pairs(matrices.shape[-1])]


def check_finite(
    side: Side, name: str, labels: np.ndarray | None, where: Any = None, policy: str = "raise"
) -> None:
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
    advice = "fill it or drop the row" + ', or set nan_policy to "omit" or "propagate"' * (policy != REFUSE)
    raise ValueError(f"{name} has a non-finite value, {side.values[*index]}, at {place}{item}; {advice}")


def _rows_and_labels(value: Any) -> tuple[Any, Any]:
    if hasattr(value, "obs_descriptors"):
        return _foreign.observations(value)
    if _foreign.is_xarray(value) and value.ndim > 1:
        return value, _foreign.axis_labels(value, -2)
    return value, value.index if _is_frame(value) else None


def as_side(value: Any, name: str, nan_policy: str = "raise") -> tuple[Side, np.ndarray | None]:
    """One input as a geometry, with its labels if it has any."""
    side: Side
    if hasattr(value, "clusters") and hasattr(value, "labels"):
        raise ValueError(
            f"{name} is Tokens, which only rsajax.sweep pools; use that, or pass a row for each condition"
        )
    if hasattr(value, "dissimilarities"):
        value = RDM(value)
    if isinstance(value, RDM):
        side, given = Distances(as_numbers(value.distances, name), None, value.squared), value.labels
    else:
        values, given = _rows_and_labels(value)
        side = Points(as_numbers(values, name))
        if side.values.ndim < 2:
            raise ValueError(
                f"{name} must be [..., conditions, features], but has shape {side.values.shape}; "
                "use values[:, None] for one feature, or rsajax.RDM(values) for distances"
            )
    if side.values.size == 0:
        raise ValueError(f"{name} is empty: its shape is {side.values.shape}")
    labels = None if given is None else as_labels(given, name)
    if nan_policy in ("raise", REFUSE):
        check_finite(side, name, labels, policy=nan_policy)
    return side, labels


def take_rows(side: Side, rows: np.ndarray) -> Side:
    """Distinct, known rows of a batch. NumPy values stay NumPy, and so stay float64."""

    def between(condensed: Any) -> Any:
        with using_numpy():
            return condensed[..., pairs_within(rows, side.n)[0]]

    if isinstance(side, Points):
        known = jax.tree.map(between, side.known_squared)
        return replace(side, values=side.values[..., rows, :], known_squared=known)
    return replace(side, values=between(side.values))
