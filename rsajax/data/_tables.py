"""Delimited text, as people save it, to a matrix with optional row labels; and tables back to CSV."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rsajax.data._files import atomic
from rsajax.data._text import read_text

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "--undefined--"}
LABEL_HEADERS = {
    *("", "label", "labels", "condition", "category", "class", "stimulus"),
    *("item", "id", "index", "name", "vowel", "phone", "unnamed: 0"),
}


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    values: np.ndarray
    labels: list[str] | None
    columns: list[str] | None


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _split(text: str, delimiter: str) -> list[Row]:
    """The rows that hold anything, without padding, comments or Excel's separator hint."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not CSV: {error}") from None
    return [row for row in rows if any(row.cells) and not row.cells[0].lower().startswith("sep=")]


def _delimiter(text: str) -> str:
    """Judged by the last lines, which are data. A comma comes late because it may be a decimal mark."""
    lines = [line for line in text[-1_000_000:].split("\n") if line.strip()][-6:]
    for delimiter in "\t;|, ":
        rows = _split("\n".join(lines), delimiter)
        parted = [row for row in rows if len(row.cells) > 1 and any(map(_is_number, row.cells))]
        if parted and 2 * len(parted) >= len(rows):
            return delimiter
    return ","


def _without_empty_edges(rows: list[Row]) -> list[Row]:
    used = [column for row in rows for column, cell in enumerate(row.cells) if cell]
    first, last = min(used), max(used)
    return [Row(line, (cells + [""] * last)[first : last + 1]) for line, cells in rows]


def _is_data(cells: list[str]) -> bool:
    """Beyond a possible label: a number, or nothing but marks of missing values."""
    rest = cells[1:] or cells
    filled = [cell for cell in rest if cell]
    return any(map(_is_number, rest)) or (bool(filled) and all(cell.lower() in MISSING for cell in filled))


def _numbers_the_columns(first: Row, others: list[Row]) -> bool:
    """Whether a first row that looks like data is a header such as pandas writes: 0, 1, 2 and so on."""
    corner, *rest = first.cells
    if len(rest) > 0 and corner.lower() in LABEL_HEADERS and not _is_number(corner):
        return corner != "" or not any(row.cells[0] == "" for row in others)
    if not rest or first.cells != [str(number) for number in range(len(first.cells))]:
        return False
    if all(cell.lstrip("-").isdigit() for row in others for cell in row.cells):
        raise ValueError(f"line {first.line} may be data or column numbers; give the columns names")
    return True


def _find_header(rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """The header is the last row of text above the data. What stands above it is a title."""
    start = next((index for index, row in enumerate(rows) if _is_data(row.cells)), None)
    if start is None:
        raise ValueError("it has no numbers; expected a row for each condition or token")
    if _numbers_the_columns(rows[start], rows[start + 1 :]):
        return rows[start].cells, rows[start + 1 :]
    above = rows[start - 1].cells if start else None
    is_title = above is not None and len(above) > 1 and not any(above[1:])
    if above is not None and not above[-1] and not is_title:  # R leaves out the header of row names
        above = ["", *above[:-1]]
    return None if is_title else above, rows[start:]


def _has_labels(header: list[str] | None, rows: list[Row]) -> bool:
    cells = [row.cells[0] for row in rows]
    if len(rows[0].cells) == 1:
        return False
    if header is not None and header[0].lower() in LABEL_HEADERS:
        return True
    if not all(map(_is_number, cells)):
        return not any(map(_is_number, cells))  # a mixture is a column of numbers with a bad cell
    if len(cells) > 3 and any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1)):
        raise ValueError(
            "its first column counts the rows, and may be labels or a feature; "
            'head it "label", or put a column of labels before it'
        )
    return False


def _check_marks(rows: list[Row]) -> None:
    commas = [(line, cell) for line, cells in rows for cell in cells if "," in cell]
    points = any("." in cell for _, cells in rows for cell in cells)
    if commas and (points or all(GROUPED.fullmatch(cell) for _, cell in commas)):
        line, cell = commas[0]
        raise ValueError(
            f"line {line}: the comma in {cell!r} may mark decimals or thousands; "
            "save numbers with a decimal point and no thousands separator"
        )


def read_table(path: Path) -> Table:
    """A header is optional, and so is a first column of labels. The caller names the file in any error."""
    text = read_text(path)
    rows = _split(text, _delimiter(text))
    if not rows:
        raise ValueError("it is empty")
    widths = Counter(len(row.cells) for row in rows)
    header, rows = _find_header(_without_empty_edges(rows))
    if not rows:
        raise ValueError("it has a header but no rows")
    labels = None
    if labelled := _has_labels(header, rows):
        labels = [row.cells[0] for row in rows]
        if "" in labels:
            raise ValueError(f"line {rows[labels.index('')].line} has no label")
        rows = [Row(line, cells[1:]) for line, cells in rows]
    for line, cells in rows:
        for column, cell in enumerate(cells, start=1 + labelled):
            if not _is_number(cell):
                ragged = " (the rows differ in length)" if len(widths) > 1 and not cell else ""
                advice = (
                    'if this column holds labels, head it "label"'
                    if column == 1
                    else "fill it or drop the row"
                )
                raise ValueError(
                    f"line {line}, column {column}: {cell!r} is not a finite number{ragged}; {advice}"
                )
    _check_marks(rows)
    values = [[float(cell.replace(",", ".").replace("−", "-")) for cell in cells] for _, cells in rows]
    return Table(np.array(values), labels, header and header[labelled:])


def write_table(path: Path, table: pd.DataFrame) -> None:
    """CSV in which no name can be taken for a spreadsheet formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    with atomic(path) as file:
        table.astype(object).map(as_text).to_csv(file, index=False, encoding="utf-8")
