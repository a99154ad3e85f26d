"""A result on disk."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from rsajax.io._files import atomic, read_array
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.results._result import Result
from rsajax.results._scores import Scores
from rsajax.sampling._tables import SUBSETS, Table

VERSION = 1
WRITTEN_ROWS = 2**18
ARRAYS = re.compile(r"arrays-[0-9a-f]{32}")
# What the command line adds. These describe one result, so they go when it is replaced.
SCORES_TABLE, GAPS_TABLE, RANKING_TABLE, GAP_FIGURE = "scores.csv", "gaps.csv", "ranking.csv", "gap.png"


def result_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "result", VERSION)


def _write_rows(path: Path, table: Table, n: int) -> None:
    """For other tools. rsajax itself generates them again."""
    dtype = np.min_scalar_type(n)
    with atomic(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (table.count, table.size)}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, table.count, WRITTEN_ROWS):
            file.write(table.rows(start, min(start + WRITTEN_ROWS, table.count)).astype(dtype).tobytes())


def write_arrays(sweep: Scores, arrays: Path) -> None:
    """All but the scores, which went into their files as they were made."""
    for name, digest in sweep.digests.items():
        with atomic(arrays / f"digest-{name}.npz") as file:
            np.savez_compressed(file, allow_pickle=False, **digest)
    for key, table in sweep.tables.items():
        if table.title == SUBSETS and key in sweep.scores:
            _write_rows(arrays / f"{key}.npy", table, len(sweep.description["conditions"]))


def publish(sweep: Scores, folder: Folder, arrays: Path) -> None:
    write_table(arrays / "summary.csv", Result(sweep).summary())
    layout = {"arrays": arrays.name, "scores": list(sweep.scores), "digests": list(sweep.digests)}
    folder.write(sweep.description | layout)
    (arrays / "summary.csv").replace(folder.path / "summary.csv")
    for name in (SCORES_TABLE, GAPS_TABLE, RANKING_TABLE, GAP_FIGURE):
        (folder.path / name).unlink(missing_ok=True)
    earlier = [item for item in folder.path.iterdir() if ARRAYS.fullmatch(item.name) and item != arrays]
    for item in [*earlier, *arrays.glob("checkpoint-*")]:
        shutil.rmtree(item, ignore_errors=True)


def _read(path: Path) -> Any:
    with suppress(OSError, BadZipFile, EOFError, ValueError):
        if (found := dict(np.load(path)) if path.suffix == ".npz" else read_array(path)) is not None:
            return found
    raise ValueError(f"{path} is missing or cut short; run the sweep again")


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a saved sweep. Its scores stay on disk until they are used."""
    folder = result_folder(path)
    manifest = folder.read()
    if "arrays" not in manifest:
        raise ValueError(f"the sweep in {folder.path} did not finish; run it again, and it will go on")
    arrays = folder.path / manifest["arrays"]
    scores = {key: _read(scores_path(arrays, key)) for key in manifest["scores"]}
    return Result(
        Scores(manifest, scores, {name: _read(arrays / f"digest-{name}.npz") for name in manifest["digests"]})
    )


def scores_path(folder: Path, key: str) -> Path:
    return folder / f"scores-{key}.npy"
