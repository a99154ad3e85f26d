"""A user's table or array file as an input of a sweep."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax.conditions._tokens import Tokens
from rsajax.io._arrays import ARRAY_SUFFIXES, read_arrays
from rsajax.io._cells import MISSING, TABLE_SUFFIXES, is_number
from rsajax.io._files import naming
from rsajax.io._tables import Table, read_table
from rsajax.measures._checks import check_option
from rsajax.measures._inputs import RDM, ROUNDING, as_numbers, square_fault
from rsajax.measures._labels import as_labels, rows_of
from rsajax.measures._pairs import condition_count, pair_count

EITHER = 'give the kind, "rdm" or "rows"'
NEARLY = 0.02  # of a matrix's range: how far it may be from an RDM and still be taken for a faulty one


def read_input(
    path: str | os.PathLike[str],
    *,
    kind: str | None = None,
    part: str | None = None,
    label: str | int | None = None,
    pattern: str | None = None,
    columns: Sequence[str | int] | None = None,
    missing: str | float | None = None,
) -> Any:
    """A table, or a .npy, .npz, .mat or rsatoolbox HDF5 file, as an input of `sweep`.

    Rows are conditions, or `Tokens` if labels repeat. A vector, or a symmetric matrix with a zero diagonal,
    is an `RDM`. A file with several arrays gives a dictionary of them.

    kind: "rdm" or "rows", where the file leaves that open.
    part: the one sheet, array or RDM to read.
    label: the column, array or descriptor with the labels.
    pattern: a regular expression for the part of each label that names its condition.
    columns: the columns of numbers, by heading or by number from 1.
    missing: a mark of missing values, such as 0 or "NA". Rows with it, or with an empty cell, are dropped.
    """
    path = Path(path).expanduser()
    check_option("kind", kind, (None, "rdm", "rows"))
    columns = [columns] if isinstance(columns, str | int) else columns
    with naming(path):
        if path.suffix.lower() in TABLE_SUFFIXES:
            words = () if missing is None else {*MISSING, str(missing).lower()}
            tables = {path.stem: read_table(path, part, label, columns, words, kind != "rows")}
        elif path.suffix.lower() in ARRAY_SUFFIXES:
            if columns is not None:
                raise ValueError("columns can be chosen only in a table")
            tables = read_arrays(path, None if label is None else str(label))
            check_option("part", part, [None] if part is None else tables)
            tables = tables if part is None else {part: tables[part]}
        else:
            raise ValueError(f"its type is not one of {', '.join(TABLE_SUFFIXES + ARRAY_SUFFIXES)}")
        if not tables:
            raise ValueError("it has no array of numbers")
        inputs = {}
        for name, table in tables.items():
            with naming(f"its part {name!r}" if len(tables) > 1 else ""):
                table = _relabelled(table._replace(values=as_numbers(table.values, "it")), pattern)
                inputs[name] = _as_input(_complete(table, missing, path), kind)
    return inputs if len(inputs) > 1 else inputs.popitem()[1]


def _relabelled(table: Table, pattern: str | None) -> Table:
    if pattern is None:
        return table
    try:
        found = {label: re.search(pattern, str(label)) for label in table.labels or [""]}
    except re.error as error:
        raise ValueError(f"the pattern {pattern!r} is not a regular expression: {error}") from None
    parts = {label: own[own.lastindex or 0] for label, own in found.items() if own}
    if unmatched := [label for label in found if not parts.get(label)]:
        raise ValueError(f"the pattern {pattern!r} finds nothing in the label {unmatched[0]!r}")
    return table._replace(labels=[parts[label] for label in table.labels])


def _complete(table: Table, missing: str | float | None, path: Path) -> Table:
    if missing is None:
        return table
    if table.labels is None or table.values.ndim != 2:
        raise ValueError("rows can be dropped only from a matrix with labels")
    marked = table.values == (float(missing) if is_number(str(missing)) else np.nan)
    kept = np.flatnonzero(~(marked | np.isnan(table.values)).any(axis=1))
    if dropped := len(marked) - len(kept):
        warnings.warn(f"{path}: dropped {dropped:,} of {len(marked):,} rows for missing values", stacklevel=3)
    labels, clusters = (own and [own[row] for row in kept] for own in (table.labels, table.clusters))
    return table._replace(values=table.values[kept], labels=labels, clusters=clusters)


def _is_triangular(count: int) -> bool:
    return count >= 3 and pair_count(condition_count(count)) == count


def _as_input(table: Table, kind: str | None) -> Any:
    values, labels = table.values, table.labels
    if values.ndim > 3 or not values.size:
        raise ValueError(f"expected [conditions, d] or [layers, conditions, d], not shape {values.shape}")
    repeats = labels is not None and len(set(labels)) < len(labels)
    one_each = values.ndim == 1 and (
        not _is_triangular(len(values)) if labels is None else len(labels) == len(values) != 3
    )
    possible = table.are_distances or kind == "rdm" or not (kind or repeats or one_each)
    if possible and (rdm := _as_rdm(table, declared=kind == "rdm")) is not None:
        return rdm
    values = values[:, None] if values.ndim == 1 else values
    if repeats:
        return Tokens(values, labels, table.clusters)
    if labels is not None and len(labels) != values.shape[-2]:
        raise ValueError(f"it has {len(labels)} labels for {values.shape[-2]} rows")
    if labels is None or values.ndim == 3:
        return values if labels is None else Tokens(values, labels)
    return pd.DataFrame(values, labels, table.columns)


def _as_rdm(table: Table, declared: bool) -> RDM | None:
    if table.values.ndim == 1:
        return RDM(table.values, table.labels, squared=table.squared)
    is_square = table.values.shape[-1] == table.values.shape[-2]
    return _square_rdm(table, declared) if is_square else _condensed_rdm(table, declared)


def _condensed_rdm(table: Table, declared: bool) -> RDM | None:
    """One line of distances, or a row of them for each of several RDMs."""
    values, labels, columns = table[:3]
    line = values.ndim == 2 and 1 in values.shape and _is_triangular(values.size)
    if line and len(values) > 1 and not declared and labels is None and columns is None:
        raise ValueError(f"its one column may be a feature or condensed distances; {EITHER}")
    own = labels if labels is not None and len(labels) != values.shape[-2] else None
    if declared or (line and len(values) == 1) or (own and pair_count(len(own)) == values.shape[-1]):
        return RDM(values.ravel() if line else values, own)
    unnamed = labels is None and all(column.isdigit() for column in columns or ())
    if unnamed and values.shape[-1] > 3 and _is_triangular(values.shape[-1]) and np.mean(values < 0) < 0.1:
        raise ValueError(f"each of its rows may be a condition's features or condensed distances; {EITHER}")
    return None


def _mirrored(values: np.ndarray, empty: np.ndarray) -> np.ndarray | None:
    """The whole matrices, if just one triangle is empty."""
    below = np.tri(values.shape[-1], k=-1, dtype=bool)
    for half in (below, below.T):
        if len(below) > 2 and empty[..., half].all() and not empty[..., half.T].all():
            whole = np.where(half, values.mT, values)
            return np.where(empty & ~(below | below.T), 0, whole)
    return None


def _square_rdm(table: Table, declared: bool) -> RDM | None:
    values, labels, columns = table[:3]
    evident = declared
    if labels is not None and columns is not None:
        order = rows_of(as_labels(labels, "labels"), as_labels(columns, "columns"))
        if order.min() >= 0 and (declared or not all(label.isdigit() for label in labels)):
            values, evident = values[:, order], True  # conditions on both axes
    if (whole := _mirrored(values, np.isnan(values))) is not None:
        values, evident = whole, True
    elif (whole := _mirrored(values, values == 0)) is not None:
        if not evident:
            raise ValueError(f"it is triangular; {EITHER}")
        values = whole
    if square_fault(values) is not None:
        known = np.where(np.isfinite(values), values, 0)
        slack, skew = NEARLY * np.ptp(known), np.abs(known - known.mT).max()
        if len(known.T) > 2 and np.abs(np.diagonal(known, 0, -2, -1)).max() <= ROUNDING * np.abs(known).max():
            if not declared:
                raise ValueError(f'it is 0 on its diagonal but not symmetric; {EITHER}; "rdm" takes the mean')
            warnings.warn(f"an RDM's triangles differ by up to {skew:.3g}, and are averaged", stacklevel=5)
            values = (values + values.mT) / 2
        elif not evident:
            if skew <= slack and np.triu(known, 1).any():
                raise ValueError(f"it is symmetric, but not 0 on its diagonal; {EITHER}")
            return None
    numbered = columns is None or all(column.isdigit() for column in columns)
    return RDM(values, labels or (None if numbered else columns))
