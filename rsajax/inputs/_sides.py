"""One array, data frame or RDM of a caller's, as a checked side."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from rsajax.arrays._checks import quote
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import pairs
from rsajax.arrays._platform import stays_on_device
from rsajax.arrays._precision import is_traced
from rsajax.inputs import _foreign
from rsajax.inputs._labels import as_labels
from rsajax.inputs._rdm import RDM, is_labelled_rdm
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, Points, Side

REFUSE = "refuse"  # like "raise", for callers that have no nan_policy to suggest


def may_be_squared(value: Any) -> bool:
    if hasattr(value, "dissimilarities"):
        return _foreign.are_squared(value.dissimilarity_measure) is None
    return isinstance(value, RDM) and value._may_be_squared


def check_finite(
    side: Side, name: str, labels: np.ndarray | None, where: Any = None, policy: str = "raise"
) -> None:
    """Conditions that `where` leaves out may hold anything."""
    if is_traced(side, where) or (jnp if stays_on_device(side.values) else np).isfinite(side.values).all():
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


def check_counts(measure: Measure, side: Side, index: int, name: str) -> None:
    are_counts = measure._distances[index] == "poisson" and isinstance(side, Points)
    if are_counts and not is_traced(side) and (side.values < 0).any():
        raise ValueError(
            f"the Poisson distance is for counts, but {name.rstrip(',')} has a negative value; "
            'to use it on one side only, give distance=("poisson", "euclidean") or the reverse'
        )


def _rows_and_labels(value: Any, flatten: bool) -> tuple[Any, Any]:
    if hasattr(value, "obs_descriptors"):
        return _foreign.observations(value)
    if _foreign.is_xarray(value) and value.ndim > 1:
        values = np.reshape(value.values, (len(value), -1)) if flatten else value
        return values, _foreign.axis_labels(value, 0 if flatten else -2)
    return value, value.index if _foreign.is_frame(value) else None


def as_side(
    value: Any, name: str, nan_policy: str = "raise", flatten: bool = False
) -> tuple[Side, np.ndarray | None]:
    """One input as a side, with its labels if it has any."""
    side: Side
    if hasattr(value, "dissimilarities") or is_labelled_rdm(value):
        value = RDM(value)
    if isinstance(value, RDM):
        side, given = Distances(as_numbers(value.distances, name), None, value.squared), value.labels
    else:
        values, given = _rows_and_labels(value, flatten)
        side = Points(values.astype(float) if stays_on_device(values) else as_numbers(values, name))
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
