"""What a result, an evaluation and a map share. Each is a view of one `Scores`."""

import os
from html import escape
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rsajax.arrays._checks import check_option
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.results._saved import Exports, save, scores_folder
from rsajax.results._scores import Scores

MOST_ROWS = 60
GAP_COLUMNS = ["system", "baseline", "gap", "se", "low", "high", "p", "p_adjusted"]  # which all views have


class Saveable:
    _kind: ClassVar[str]
    _scores: Scores

    def _tables(self) -> dict[str, pd.DataFrame]:
        """By file name: those that are saved as CSV too."""
        raise NotImplementedError

    def _save(self, folder: Folder, more: Exports | None = None, arrays: Path | None = None) -> list[str]:
        """In a folder that is being written. It returns the names of the files beside the manifest."""
        exports = {name: table_writer(table) for name, table in self._tables().items()} | dict(more or {})
        save(self._scores, folder, exports, arrays)
        return list(exports)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write it to a folder, whole or not at all, in place of an earlier one. `load_result` opens it."""
        with (target := scores_folder(folder, self._kind)).writing():
            self._save(target)


class SystemsView(Saveable):
    """Of systems that are compared with each other."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self._description = scores, scores.description

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._scores,)

    def _repr_html_(self) -> str:
        return html_table(self, self.scores())

    def scores(self) -> pd.DataFrame:
        raise NotImplementedError

    @property
    def systems(self) -> list[str]:
        return list(self._scores.systems)

    @property
    def conditions(self) -> np.ndarray:
        """The labels of the full inventory."""
        return np.array(self._description["conditions"])

    def _pairs(self, baseline: str | None) -> list[tuple[str, str]]:
        """Each other system with the baseline; or without one, each system with every later one."""
        if baseline is None:
            return list(combinations(self.systems, 2))
        check_option("system", baseline, self.systems)
        return [(system, baseline) for system in self.systems if system != baseline]


def table_writer(table: pd.DataFrame) -> Any:
    return lambda path: write_table(path, table)


def html_table(owner: Any, table: pd.DataFrame) -> str:
    """For a notebook: under the owner's own name, and without the columns that are empty."""
    shown = table.dropna(axis=1, how="all").to_html(
        index=False, max_rows=MOST_ROWS, na_rep="", float_format="{:.3f}".format
    )
    return f"<p>{escape(repr(owner)[1:-1])}</p>{shown}"
