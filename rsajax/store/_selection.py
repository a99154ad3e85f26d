"""Which of a store's tokens are compared, and what they are compared with."""

import operator
import os
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.arrays._checks import check_option, quote
from rsajax.arrays._numbers import as_numbers
from rsajax.inputs._labels import as_labels, check_unique
from rsajax.inputs._rdm import RDM
from rsajax.inputs._tokens import Tokens
from rsajax.io._cells import SIGNS, as_number, as_text, is_number
from rsajax.io._user_files import read_input
from rsajax.store._domain import Domain

FILTER = re.compile(r"\s*(.+?)\s*(!=|>=|<=|==|=|>|<)\s*(.*?)\s*")
ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def column_names(tokens: pd.DataFrame, columns: str | Sequence[str]) -> list[str]:
    names = [columns] if isinstance(columns, str) else list(columns)
    for name in names or [""]:
        check_option("column", name, tokens.columns)
    return names


def joined(tokens: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Each token's values in those columns, with a space between. One column keeps its type."""
    if len(columns) == 1:
        return tokens[columns[0]]
    cells = zip(*(as_text(tokens[column]) for column in columns), strict=True)
    return pd.Series(map(" ".join, cells), tokens.index)


def passing(tokens: pd.DataFrame, where: str | Sequence[str] | Mapping[str, Any]) -> pd.Series:
    """A mask of those that pass every filter, such as "stress=1,2", "word!=the" or "duration>=0.05"."""
    if isinstance(where, Mapping):
        filters = [
            (name, "=", list(map(str, allowed if isinstance(allowed, list | tuple | set) else [allowed])))
            for name, allowed in where.items()
        ]
    else:
        found = {text: FILTER.fullmatch(text) for text in ([where] if isinstance(where, str) else where)}
        if odd := [text for text, parts in found.items() if not parts]:
            raise ValueError(f"a filter is COLUMN=A,B or COLUMN!=A or COLUMN>=NUMBER, not {odd[0]!r}")
        groups = (match.groups() for match in found.values() if match)
        filters = [(name, sign, [value.strip() for value in text.split(",")]) for name, sign, text in groups]
    kept = pd.Series(True, tokens.index)
    for name, sign, values in filters:
        (name,) = column_names(tokens, name)
        column, are_numbers = tokens[name], tokens[name].dtype.kind in "iuf" and all(map(is_number, values))
        if sign in ORDERS:
            if not are_numbers or len(values) > 1:
                raise ValueError(f"the filter {name}{sign} takes a column of numbers, and one number")
            kept &= ORDERS[sign](column.round(9), as_number(values[0]))
            continue
        cells = column.round(9) if are_numbers else pd.Series(as_text(column), tokens.index)
        wanted = list(map(as_number, values)) if are_numbers else as_text(pd.Series(values))
        if absent := [value for value in wanted if not (cells == value).any()]:
            raise ValueError(
                f"no token has the {name} {quote(absent)}; they have {quote(cells.unique(), 20)}"
            )
        kept &= cells.isin(wanted) != (sign == "!=")
    return kept


def given_reference(value: Any, domain: Domain, systems: Collection[str]) -> Any:
    """Resolve a reference to the name of a domain's table, a (system, layer) pair, or a labelled input."""
    if isinstance(value, str) and (value in domain.tables or value in systems):
        return value if value in domain.tables else (value, None)
    if isinstance(value, str) and value.rpartition("=")[0] in systems:
        return value.rpartition("=")[::2]
    if isinstance(value, str | os.PathLike):
        if not Path(value).expanduser().is_file():
            raise ValueError(
                f"the reference {str(value)!r} is no file, and none of {quote([*domain.tables, *systems])}"
            )
        value = read_input(value)
    if isinstance(value, pd.DataFrame):
        check_unique(labels := as_labels(value.index, "the reference's labels"), "the reference")
        numbers = as_numbers(value.map(lambda cell: SIGNS.get(cell, cell)).infer_objects(), "the reference")
        return pd.DataFrame(numbers, labels.astype(str), value.columns)
    if not (isinstance(value, Tokens) or (isinstance(value, RDM) and value.labels is not None)):
        raise ValueError("a store's reference needs labels, and must be one table, RDM or set of tokens")
    return value


def rows_by_label(table: pd.DataFrame, categories: pd.Series, labels: pd.Series, name: str) -> pd.DataFrame:
    """Each token's row of the table, found by category or else by label. Tokens with none are left out."""
    table, keys = table.dropna(), categories.astype(str)
    keys = keys.where(keys.isin(table.index), labels)
    if not (known := keys.isin(table.index)).any():
        raise ValueError(f"{name} has none of the labels {quote(labels.unique())}, but {quote(table.index)}")
    if not known.all():
        warnings.warn(
            f"left out the tokens of {quote(labels[~known].unique(), 20)}, which {name} lacks", stacklevel=5
        )
    return table.loc[keys[known]].set_axis(keys.index[known])
