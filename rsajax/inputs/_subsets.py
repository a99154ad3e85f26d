"""The one rule for subsets that a caller lists: by label, or by position."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np

from rsajax.arrays._checks import check_option, quote
from rsajax.arrays._precision import is_traced
from rsajax.inputs._labels import as_labels, rows_of

By = Literal["label", "position"]


class KnownLabels(np.ndarray):
    """Labels that rsajax gave out. They are known again as labels, even if they are numbers."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from labels is not labels."""
        return array[()] if return_scalar else array.view(np.ndarray)


def _table(subsets: Any) -> Any:
    try:
        table = jnp.asarray(subsets) if is_traced(subsets) else np.asarray(subsets)
    except ValueError:
        raise ValueError("subsets must all have one size; make one call for each size") from None
    if table.ndim != 2 or table.size == 0 or table.dtype.kind not in "iuUSO":
        raise ValueError(
            f"subsets must be labels or whole numbers [count, size], not {table.dtype} {list(table.shape)}"
        )
    return table


def are_labels(subsets: Any, by: By | None) -> bool:
    """Whether that is plain before any input is read."""
    check_option("value of by", by, (None, "label", "position"))
    return by == "label" or (
        by is None and (isinstance(subsets, KnownLabels) or _table(subsets).dtype.kind not in "iu")
    )


def _by_label(table: np.ndarray, labels: np.ndarray, remark: str = "") -> np.ndarray:
    wanted, places = np.unique(
        as_labels(table.ravel(), "subsets") if table.dtype == object else table, return_inverse=True
    )
    if ((rows := rows_of(wanted := as_labels(wanted, "subsets"), labels)) < 0).any():
        raise ValueError(remark or f"subsets name {quote(wanted[rows < 0])}, which are not conditions")
    return rows[places].reshape(table.shape)


def subset_rows(
    subsets: Any, labels: np.ndarray, order: np.ndarray | None, by: By | None, if_unclear: By | None = None
) -> Any:
    """Places in `labels`, [count, size]. Position i is the condition `order[i]`, if the inputs have an order.

    Text is labels. Whole numbers are labels or positions, whichever they can be. If they can be both, and
    that makes a difference, the caller must say which.
    """
    table, n = _table(subsets), len(labels)
    if is_traced(table):
        as_label = rows_of(np.arange(n), labels)
        if by == "label" or (
            by is None and (as_label >= 0).any() and (order is None or (as_label != order).any())
        ):
            raise ValueError(
                'traced subsets are positions, but the labels are numbers too; give by="position"'
            )
        return table
    if are_labels(subsets, by):
        return _by_label(table, labels)
    if table.dtype.kind not in "iu":
        raise ValueError(f"positions are whole numbers, not {table.dtype}")
    if table.min() < 0 or table.max() >= n:
        row, column = np.argwhere((table < 0) | (table >= n))[0]
        fault = (
            f"row {row} of subsets has the index {table[row, column]}, which is out of range: "
            f"the {n} conditions are 0 to {n - 1}"
        )
        return _by_label(table, labels[:0] if by else labels, "" if if_unclear and not by else fault)
    if order is not None and np.array_equal(labels, order) and np.array_equal(order, np.arange(n)):
        return table
    labelled = None if by or (as_label := rows_of(np.arange(n), labels)).max() < 0 else as_label[table]
    if labelled is not None and labelled.min() >= 0:
        if order is None or if_unclear == "label" or np.array_equal(labelled, order[table]):
            return labelled
        row = np.flatnonzero((labelled != order[table]).any(axis=1))[0]
        raise ValueError(
            f"row {row} of subsets may be the labels {quote(table[row])}, or the positions of the labels "
            f'{quote(labels[order[table[row]]])}; give by="label" or by="position"'
        )
    if order is None:
        raise ValueError("some conditions were left out, so positions are unclear; give the subsets' labels")
    return order[table]
