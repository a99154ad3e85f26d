"""A user's .npy or CSV file as an input of a sweep."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax.data._tables import Table, read_table
from rsajax.data._tokens import Tokens
from rsajax.measures._inputs import RDM, as_numbers, square_fault
from rsajax.measures._labels import as_labels, rows_of

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_input(path: Path) -> Any:
    """Rows are conditions, or tokens if labels repeat. A symmetric matrix with a zero diagonal is an RDM."""
    try:
        if path.suffix.lower() == ".npy":
            return _as_input(Table(_read_npy(path), None, None))
        if path.suffix.lower() in TABLE_SUFFIXES:
            return _as_input(read_table(path))
        raise ValueError(f"its type is not one of .npy, {', '.join(TABLE_SUFFIXES)}")
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise ValueError(f"it is not a whole .npy array of numbers ({error})") from None
    if array.ndim not in (2, 3):
        raise ValueError(f"expected [conditions, d] or [layers, conditions, d], not shape {array.shape}")
    return as_numbers(array, "it")


def _as_input(table: Table) -> Any:
    values, labels, columns = table
    if labels is not None and len(set(labels)) < len(labels):
        return Tokens(values, labels)
    if values.shape[-1] == values.shape[-2]:
        if labels is not None and columns is not None:
            order = rows_of(as_labels(labels, "labels"), as_labels(columns, "columns"))
            if order.min() >= 0 and not all(label.isdigit() for label in labels):
                return RDM(values[:, order], labels)  # conditions on both axes: it must be an RDM
        if square_fault(values) is None:
            numbered = columns is None or all(column.isdigit() for column in columns)
            return RDM(values, labels or (None if numbered else columns))
    return values if labels is None else pd.DataFrame(values, index=labels)
