"""What the commands share for strata: reading them, and the tables and the figure that they add."""

from pathlib import Path
from typing import Any

from rsajax import plot
from rsajax.cli._arguments import Options
from rsajax.inputs._strata import Strata
from rsajax.io._folder import Folder
from rsajax.io._strata import read_strata, strata_file
from rsajax.plot._strata import figure_size
from rsajax.report._figures import new_figure, save_figure
from rsajax.report._text import strata_text
from rsajax.results._result import Result
from rsajax.results._saved import STRATA, check_replaceable
from rsajax.results._view import table_writer
from rsajax.store._store import Store

_, GAPS_TABLE, FIGURE = STRATA


def strata_of(options: Options, out: Folder, store: Store | None = None) -> Strata:
    if not options.strata:
        return None
    file, columns = strata_file(options.strata)
    if store and not Path(file).is_file():
        return store.strata(*options.strata.split("/"))
    check_replaceable(out, (), [file])
    return read_strata(Path(file).expanduser(), columns)


def strata_outputs(found: Result, baseline: str) -> tuple[str, dict[str, Any]]:
    """What to print, and the files to add. They are of gaps, or with one system of its scores."""
    table = found.by_stratum(baseline if len(found.systems) > 1 else None)

    def draw(path: Path) -> None:
        figure = new_figure(*figure_size(table))
        plot.strata(table, ax=figure.subplots())
        save_figure(figure, path)

    return strata_text(table), {FIGURE: draw} | ({GAPS_TABLE: table_writer(table)} if "gap" in table else {})
