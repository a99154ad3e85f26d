"""A result on disk."""

import os
import re
import secrets
import shutil
from pathlib import Path

import numpy as np

from rsajax.data._files import read_array, write_array
from rsajax.data._folder import Folder
from rsajax.data._tables import write_table
from rsajax.engine._plan import Plan
from rsajax.engine._result import Result

VERSION = 1
ARRAYS = re.compile(r"arrays-[0-9a-f]{8}")
# What the command line adds. These describe one result, so they go when it is replaced.
SCORES_TABLE, GAPS_TABLE, GAP_FIGURE = "scores.csv", "gaps.csv", "gap.png"


def result_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "result", VERSION)


def save_result(result: Result, folder: Folder) -> None:
    """The arrays go to a fresh subfolder, and the manifest then switches to it in one step."""
    summary = result.summary()
    with folder.writing():
        arrays = folder.path / f"arrays-{secrets.token_hex(4)}"
        try:
            for table, scores in (result._scores | result._inference).items():
                write_array(arrays / f"scores-{table}.npy", scores)
            for size, subsets in result._plan.subsets.items():
                write_array(arrays / f"subsets-{size}.npy", subsets)
            write_table(arrays / "summary.csv", summary)
            layout = {
                "arrays": arrays.name,
                "sizes": list(result._scores),
                "inference": list(result._inference),
                "inventories": result._plan.inventories,
            }
            folder.write(layout | result._description)
            (arrays / "summary.csv").replace(folder.path / "summary.csv")
            for name in (SCORES_TABLE, GAPS_TABLE, GAP_FIGURE):
                (folder.path / name).unlink(missing_ok=True)
        finally:
            current = folder.read().get("arrays")
            for item in folder.path.iterdir():
                if ARRAYS.fullmatch(item.name) and item.name != current:
                    shutil.rmtree(item, ignore_errors=True)


def _read(path: Path) -> np.ndarray:
    array = read_array(path)
    if array is None:
        raise ValueError(f"{path} is missing or cut short; run the sweep again")
    return array


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a saved sweep. Its scores stay on disk until they are used."""
    folder = result_folder(path)
    manifest = folder.read()
    if "arrays" not in manifest:
        raise ValueError(f"the sweep in {folder.path} did not finish; run it again")
    arrays, sizes = folder.path / manifest["arrays"], manifest["sizes"]
    subsets = {size: _read(arrays / f"subsets-{size}.npy") for size in sizes}
    plan = Plan(subsets, {name: tuple(place) for name, place in manifest["inventories"].items()})
    tables = [*sizes, *manifest["inference"]]
    return Result(manifest, plan, {table: _read(arrays / f"scores-{table}.npy") for table in tables})
