"""A result on disk."""

import io
import os
import re
import shutil
import zipfile
from itertools import product
from math import factorial
from pathlib import Path
from typing import Any

import numpy as np

from rsajax._threads import core_count, in_threads
from rsajax.backends._digest import CHANGES, TOTALS, Digest
from rsajax.io._files import atomic, checksum, read_array
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.results._result import Result
from rsajax.results._scores import Scores, digest_name
from rsajax.sampling._draws import is_exhaustive
from rsajax.sampling._tables import DRAWN, FULL, JACKKNIFE, PERMUTATIONS, SUBSETS, Table

VERSION = 1
WRITTEN_ROWS = 2**18
ARRAYS = re.compile(r"arrays-[0-9a-f]{32}")
# What the command line adds. These describe one result, so they go when it is replaced.
SCORES_TABLE, GAPS_TABLE, RANKING_TABLE, GAP_FIGURE = "scores.csv", "gaps.csv", "ranking.csv", "gap.png"


def _is_whole(manifest: dict[str, Any]) -> bool:
    """One that has only its header belongs to a sweep that has not finished."""
    if manifest.keys() == {"format", "version"}:
        return True
    sweep, resample = Scores(manifest), manifest["settings"]["resample"]
    cells = list(product(range(len(manifest["references"])), range(len(sweep.measures))))
    folded = {
        digest_name(key, *cell) for key in sweep.tables.keys() - {*manifest["scores"]} for cell in cells
    }
    return bool(
        ARRAYS.fullmatch(manifest["arrays"])
        and all({"higher_is_better", "bounds", "repeats_bias_it"} <= own.keys() for own in sweep.measures)
        and all(sweep.candidates(system, None) for system in sweep.systems)
        and all(own["bounds"] is None or own["bounds"][0] < own["bounds"][1] for own in sweep.measures)
        and manifest["settings"]["permutations"] >= 0
        and manifest["baseline"] in (None, *sweep.systems)
        and (resample is None or {"draws", "over", "units"} <= resample.keys())
        and {*manifest["scores"]} <= {*sweep.tables, DRAWN, JACKKNIFE, PERMUTATIONS}
        and folded == {*manifest["digests"]}
    )


def result_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "result", VERSION, _is_whole)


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
            np.savez_compressed(file, **digest)  # type: ignore[arg-type]
    for key, table in sweep.tables.items():
        if table.title == SUBSETS and key in sweep.scores:
            _write_rows(arrays / f"{key}.npy", table, len(sweep.description["conditions"]))


def _checksums(paths: list[Path]) -> dict[str, str]:
    return {
        path.name: own for path, own in zip(paths, in_threads(checksum, paths, core_count()), strict=True)
    }


def publish(sweep: Scores, folder: Folder, arrays: Path) -> None:
    write_table(arrays / "summary.csv", Result(sweep).summary())
    layout = {"arrays": arrays.name, "scores": list(sweep.scores), "digests": list(sweep.digests)}
    folder.write(sweep.description | layout | {"checksums": _checksums(sorted(arrays.glob("[!.]*.np[yz]")))})
    (arrays / "summary.csv").replace(folder.path / "summary.csv")
    for name in (SCORES_TABLE, GAPS_TABLE, RANKING_TABLE, GAP_FIGURE):
        (folder.path / name).unlink(missing_ok=True)
    earlier = [item for item in folder.path.iterdir() if ARRAYS.fullmatch(item.name) and item != arrays]
    for item in [*earlier, *arrays.glob("checkpoint-*")]:
        shutil.rmtree(item, ignore_errors=True)


def _shape(sweep: Scores, key: str) -> tuple[int, ...]:
    """Of a table's scores."""
    description, settings = sweep.description, sweep.description["settings"]
    n, resample = len(description["conditions"]), settings["resample"] or {"draws": 0, "over": ""}
    cells = tuple(len(description[axis]) for axis in ("layers", "references", "measures"))
    if key in sweep.tables:
        return *cells, 1 + resample["draws"] * (resample["over"] != "conditions"), sweep.tables[key].count
    shuffled = n if settings["protocol"]["aggregate"] else sum(settings["tokens"])
    orders = (
        factorial(shuffled)
        if is_exhaustive(shuffled, settings["permutations"])
        else settings["permutations"] + 1
    )
    return *cells, 1, {DRAWN: resample["draws"], JACKKNIFE: n, PERMUTATIONS: orders}[key]


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is missing or cut short, or has been changed; run the sweep again")


def _read_digest(path: Path, keys: tuple[str, ...]) -> Digest:
    """Only these keys, since on NumPy 2.1 the first release saved a stray one."""
    try:
        with zipfile.ZipFile(path) as archive:  # each is read whole, so that its CRC is checked
            return {key: np.load(io.BytesIO(archive.read(f"{key}.npy"))) for key in keys}
    except Exception:  # a damaged archive can raise anything
        raise _damaged(path) from None


def open_result(folder: Folder, verify: bool) -> Scores:
    manifest = folder.read()
    if "arrays" not in manifest:
        raise ValueError(f"the sweep in {folder.path} did not finish; run it again, and it will go on")
    arrays, sweep = folder.path / manifest["arrays"], Scores(manifest)
    for key in manifest["scores"]:
        if (scores := read_array(path := scores_path(arrays, key))) is None or scores.shape != _shape(
            sweep, key
        ):
            raise _damaged(path)
        sweep.scores[key] = scores
    for name in manifest["digests"]:
        keys = TOTALS + CHANGES * (_shape(sweep, FULL)[3] > 1)
        sweep.digests[name] = _read_digest(arrays / f"digest-{name}.npz", keys)
    stored = manifest.get("checksums", {}) if verify else {}  # the first release wrote none
    for name, own in _checksums([arrays / name for name in stored if not name.startswith(SUBSETS)]).items():
        if own != stored[name]:
            raise _damaged(arrays / name)
    return sweep


def load_result(path: str | os.PathLike[str]) -> Result:
    """Open a saved sweep, and check its files. Its scores stay on disk until they are used.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> saved = rsajax.sweep({"model": x[:, :3]}, x, sizes=[6], subsets=100, out="run")
    >>> load_result("run").summary().equals(saved.summary())
    True
    """
    return Result(open_result(result_folder(path), verify=True))


def scores_path(folder: Path, key: str) -> Path:
    return folder / f"scores-{key}.npy"
