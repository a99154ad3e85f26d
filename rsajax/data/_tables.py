"""A table of numbers, with or without a header and a column of labels; and tables back to CSV."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rsajax.data._cells import MISSING, Row, as_text, is_number, numbers, plain, read_parquet, read_rows
from rsajax.data._files import atomic
from rsajax.data._records import SPEAKER
from rsajax.measures._checks import quote

LABELS = "label", "labels", "condition", "conditions", "conds", "category", "vowel", "phone", "class"
NAMES = "stimulus", "item", "name", "id", "index", "unnamed: 0", ""  # labels, unless those above are there
CLUSTERS = "cluster", "clusters", *SPEAKER
TOTALS = "total", "totals", "grand total", "sum", "mean", "average"


class Table(NamedTuple):
    values: np.ndarray
    labels: Any = None
    columns: list[str] | None = None
    clusters: Any = None
    are_distances: bool = False  # where the file says so
    squared: bool = False


def _is_data(cells: list[str], width: int) -> bool:
    """Beyond a possible label: a number, or nothing but marks of missing values. Prose may hold a number."""
    rest = [cell for cell in cells[1:] or cells if cell]
    count = sum(map(is_number, rest))
    if sum(map(bool, cells)) != width and len(rest) > 2 * count:
        return False
    return count > 0 or (bool(rest) and all(cell.lower() in MISSING for cell in rest))


def _is_header(first: Row, others: list[Row]) -> bool:
    """Whether a first row that looks like data is a header, such as pandas writes: 0, 1, 2 and so on."""
    corner, *rest = first.cells
    if rest and plain(corner) in (*LABELS, *NAMES):
        return corner != "" or not any(row.cells[0] == "" for row in others)
    if rest and any(plain(cell) in (*LABELS, *CLUSTERS) for cell in rest):
        return True
    counts = [[str(start + number) for number in range(len(first.cells))] for start in (0, 1)]
    if first.cells in counts and others and not any(is_number(row.cells[0]) for row in others):
        return True
    if not rest or first.cells != counts[0]:
        return False
    if all(cell.lstrip("-").isdigit() for row in others for cell in row.cells):
        raise ValueError(f"line {first.line} may be data or column numbers; give the columns names")
    return True


def _framed(rows: list[Row]) -> pd.DataFrame:
    """The header is the last row of text above the data. Without one, columns are numbers from 1."""
    width = Counter(sum(map(bool, row.cells)) for row in rows[-50:][::-1]).most_common(1)[0][0]
    start = next((index for index, row in enumerate(rows) if _is_data(row.cells, width)), None)
    if start is None:
        raise ValueError("it has no numbers; expected a row for each condition or token")
    last = max(column for row in rows[start:] for column, cell in enumerate(row.cells) if cell)
    if start and sum(map(bool, rows[start - 1].cells)) > last + 1 == width:
        last = len(rows[0].cells) - 1  # a header that is wider than the data shows that they lack cells
    rows = [Row(line, cells[: last + 1]) for line, cells in rows]
    header = rows[start - 1].cells if start else None
    if _is_header(rows[start], rows[start + 1 :]):
        header, start = rows[start].cells, start + 1
    elif header is not None and len(header) > 1 and not any(header[1:]):
        header = None  # a title
    elif header is not None and not header[-1]:  # R leaves out the header of row names
        header = ["", *header[:-1]]
    if start == len(rows):
        raise ValueError("it has a header but no rows")
    lines, cells = zip(*rows[start:], strict=True)
    return pd.DataFrame(np.array(cells, object), lines, header or range(1, last + 2), dtype=object)


def _column(frame: pd.DataFrame, wanted: Any) -> int:
    """By heading, or by number from 1."""
    headings = [plain(heading) for heading in frame.columns]
    if headings.count(plain(wanted)) == 1:
        return headings.index(plain(wanted))
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(headings):
        return int(wanted) - 1
    raise ValueError(f"it has no one column {wanted!r} among {quote(frame.columns, 20)}")


def _label_column(frame: pd.DataFrame, others: list[int]) -> int | None:
    headings = [plain(heading) for heading in frame.columns]
    if len(named := [k for k, heading in enumerate(headings) if heading in LABELS]) > 1:
        raise ValueError(f"its labels may be {quote(frame.columns[named])}; name one as the label")
    if len(headings) == 1 or named or headings[0] in NAMES:
        return None if len(headings) == 1 else next(iter(named), 0)
    # A mixture of text and numbers is a column of numbers with a bad cell.
    texts = [k for k in range(len(headings)) if k not in others and not is_number(str(frame.iat[0, k]))]
    if texts := [
        k for k in texts if frame.iat[0, k] != "" and not any(map(is_number, as_text(frame.iloc[:, k])))
    ]:
        return texts[0]
    cells = as_text(frame.iloc[:, 0])
    if len(cells) > 3 and any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1)):
        raise ValueError(
            "its first column counts the rows, and may be labels or a feature; "
            'head it "label", or put a column of labels before it'
        )
    return None


def _texts(frame: pd.DataFrame, column: int, what: str) -> list[str]:
    cells = as_text(frame.iloc[:, column])
    if "" in cells:
        raise ValueError(f"line {frame.index[cells.index('')]} has no {what}")
    if plain(cells[-1]) in TOTALS and cells.count(cells[-1]) == 1:
        raise ValueError(f"line {frame.index[-1]}, {cells[-1]!r}, may sum up the rest; delete or rename it")
    return cells


def read_table(
    path: Path, sheet: str | None, label: Any, columns: Sequence[Any] | None, missing: Collection[str]
) -> Table:
    """The caller names the file in any error."""
    frame = read_parquet(path) if path.suffix.lower() == ".parquet" else _framed(read_rows(path, sheet))
    if frame.empty:
        raise ValueError("it is empty")
    headings = [plain(heading) for heading in frame.columns]
    clusters = [k for k, heading in enumerate(headings) if heading in CLUSTERS][:1]
    labelled = _label_column(frame, clusters) if label is None else _column(frame, label)
    chosen = [
        k for k in range(len(headings)) if k != labelled and k not in clusters and headings[k] not in NAMES
    ]
    chosen = chosen if columns is None else [_column(frame, wanted) for wanted in columns]
    chosen += [k for k, own in enumerate(headings) if columns is None and not own and k and k != labelled]
    if not chosen:
        raise ValueError("it has no column of numbers")
    advice = (
        'fill it, or give `missing` to drop such rows; head labels "label", and choose `columns` of numbers'
    )
    return Table(
        numbers(frame.iloc[:, sorted(chosen) if columns is None else chosen], missing, advice),
        None if labelled is None else _texts(frame, labelled, "label"),
        None if isinstance(frame.columns, pd.RangeIndex) else frame.columns[chosen].tolist(),
        _texts(frame, clusters[0], headings[clusters[0]]) if clusters else None,
    )


def write_table(path: Path, table: pd.DataFrame) -> None:
    """CSV in which no name can be taken for a spreadsheet formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    with atomic(path) as file:
        table.astype(object).map(inert).to_csv(file, index=False, encoding="utf-8")
