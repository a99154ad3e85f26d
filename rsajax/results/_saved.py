"""Scores on disk: a manifest, a subfolder of the arrays that it names, and tables for other tools."""

import io
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Callable, Mapping
from itertools import product
from math import factorial
from pathlib import Path
from typing import Any

import numpy as np

from rsajax._threads import core_count, in_threads
from rsajax.backends._digest import CHANGES, TOTALS, Digest
from rsajax.io._files import atomic, checksum, read_array
from rsajax.io._folder import Folder, Manifest
from rsajax.results._scores import Scores, digest_name
from rsajax.sampling._draws import is_exhaustive
from rsajax.sampling._strata import blocks_of, order_count
from rsajax.sampling._tables import (
    DEBIASED,
    DRAWN,
    FULL,
    JACKKNIFE,
    PAIRS_LEFT_OUT,
    PERMUTATIONS,
    SUBSETS,
    Table,
    jackknife_tables,
)

VERSION = 3
UNCHECKED = "0.1.0"  # the release that recorded no checksums
WRITTEN_ROWS = 2**18
ARRAYS = re.compile(r"arrays-[0-9a-f]{32}")
LAYOUT = "format", "version", "arrays", "scores", "digests", "extras", "checksums", "exports"
STRATA = "strata.csv", "strata-gaps.csv", "strata.png"
# By kind, the tables and figures that may lie beside its manifest.
EXPORTS = {
    "result": ("summary.csv", "scores.csv", "gaps.csv", "ranking.csv", "gap.png", *STRATA),
    "evaluation": (
        "scores.csv",
        "gaps.csv",
        "subjects.csv",
        "weights.csv",
        "orders.csv",
        "scores.png",
        *("report.html", "methods.tex", "methods.bib", "scores.tex", "scores.pdf", "strata.pdf"),
        *STRATA,
    ),
    "pairwise": ("pairwise.csv", "pairwise.png"),
    "plan": ("power.csv", "power.png", "conditions.csv", "recovery.csv"),
    "searchlight": ("searchlight.csv",),
    "time-course": ("scores.csv", "gaps.csv", "ceiling.csv"),
}
Exports = Mapping[str, Callable[[Path], None]]  # by file name, what writes it


def _score_names(manifest: Manifest) -> list[str]:
    """Of a sweep's tables. Version 2 could have one of shuffles, for the full inventory alone."""
    return [key for key in manifest["scores"] if manifest["version"] != 2 or key != "chance"]


def _is_whole(manifest: Manifest) -> bool:
    """Of a sweep's, which may have no checksum. One that has only its header has not finished."""
    if manifest.keys() == {"format", "version"}:
        return True
    sweep, resample = Scores(manifest), manifest["settings"]["resample"]
    cells = list(product(range(len(manifest["references"])), range(len(sweep.measures))))
    folded = {
        digest_name(key, *cell) for key in sweep.tables.keys() - {*manifest["scores"]} for cell in cells
    }
    return bool(
        ARRAYS.fullmatch(manifest["arrays"])
        and all({"higher_is_better", "bounds", "repeats_bias_it"} <= entry.keys() for entry in sweep.measures)
        and all(layer in sweep.systems[system] for system, layer in manifest["fixed_layers"].items())
        and all(
            entry["bounds"] is None or entry["bounds"][0] < entry["bounds"][1] for entry in sweep.measures
        )
        and manifest["settings"]["permutations"] >= 0
        and (manifest["settings"]["protocol"]["aggregate"] or manifest["settings"]["tokens"])
        and manifest["baseline"] in (None, *sweep.systems)
        and (resample is None or {"draws", "over", "units"} <= resample.keys())
        and {key.removeprefix(DEBIASED) for key in _score_names(manifest)}
        <= {*sweep.tables, DRAWN, JACKKNIFE, PAIRS_LEFT_OUT, PERMUTATIONS}
        and folded == {*manifest["digests"]}
        and (manifest["version"] == 1 or {*LAYOUT, "shares_layers"} <= manifest.keys())
        and (manifest["version"] < 3 or {"raw", "has_chance"} <= manifest.keys())
        and (manifest["settings"]["versions"]["rsajax"] == UNCHECKED or "checksums" in manifest)
    )


def _has_layout(manifest: Manifest) -> bool:
    return "arrays" not in manifest or bool(
        {*LAYOUT} <= manifest.keys() and ARRAYS.fullmatch(manifest["arrays"])
    )


def scores_folder(path: str | os.PathLike[str], kind: str) -> Folder:
    return Folder(path, kind, VERSION, _is_whole if kind == "result" else _has_layout)


def scores_path(folder: Path, key: str) -> Path:
    return folder / f"scores-{key}.npy"


def _exported(folder: Folder) -> list[str]:
    """The files that the earlier run left beside its manifest. Version 1 did not list them."""
    manifest = folder.unchecked()
    listed = EXPORTS[folder.kind] if manifest["version"] == 1 else manifest.get("exports", ())
    return [name for name in EXPORTS[folder.kind] if name in listed]


def check_replaceable(folder: Folder, names: Any, inputs: Any = ()) -> None:
    """Refuse to lose a user's file: one that has the name of an output, or an output that is now an input."""
    exported = _exported(folder)
    for name in names:
        if (folder.path / name).exists() and name not in exported:
            raise ValueError(
                f"{folder.path / name} was not written by rsajax; move it, or choose another folder"
            )
    for path in (Path(path).resolve() for path in inputs):
        top = path.relative_to(home).parts[0] if path.is_relative_to(home := folder.path.resolve()) else ""
        if top in exported or ARRAYS.fullmatch(top):
            raise ValueError(
                f"the input {path} would be replaced; copy it elsewhere, or choose another folder"
            )


def _write_rows(path: Path, table: Table, n: int) -> None:
    """For other tools. rsajax itself generates them again."""
    dtype = np.min_scalar_type(n)
    with atomic(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (table.count, table.size)}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, table.count, WRITTEN_ROWS):
            file.write(table.rows(start, min(start + WRITTEN_ROWS, table.count)).astype(dtype).tobytes())


def _write_arrays(scores: Scores, arrays: Path, with_scores: bool) -> None:
    plain = {scores_path(arrays, key): array for key, array in scores.scores.items() if with_scores}
    for path, array in (
        plain | {arrays / f"{name}.npy": array for name, array in scores.extras.items()}
    ).items():
        with atomic(path) as file:
            np.save(file, np.asarray(array, order="C"), allow_pickle=False)
    for name, digest in scores.digests.items():
        with atomic(arrays / f"digest-{name}.npz") as file:
            np.savez_compressed(file, **digest)  # type: ignore[arg-type]
    for key, table in scores.tables.items() if "plan" in scores.description else ():
        if table.title == SUBSETS and key in scores.scores:
            _write_rows(arrays / f"{key}.npy", table, len(scores.description["conditions"]))


def _checksums(paths: list[Path]) -> dict[str, str]:
    return dict(zip((path.name for path in paths), in_threads(checksum, paths, core_count()), strict=True))


def save(scores: Scores, folder: Folder, exports: Exports, arrays: Path | None = None) -> None:
    """`arrays` is the subfolder in which a sweep made its scores."""
    check_replaceable(folder, exports)
    is_there = arrays is None and scores.home == folder.path / str(folder.unchecked().get("arrays"))
    fresh = folder.path / f"arrays-{secrets.token_hex(16)}"
    try:
        if not is_there:
            _write_arrays(scores, arrays or fresh, with_scores=arrays is None)
        arrays = (scores.home if is_there else arrays) or fresh
        manifest = {key: value for key, value in scores.description.items() if key not in LAYOUT}
        manifest |= {"arrays": arrays.name, "scores": list(scores.scores), "digests": list(scores.digests)}
        manifest |= {"extras": list(scores.extras), "exports": list(exports)}
        manifest["checksums"] = _checksums(sorted(arrays.glob("[!.]*.np[yz]")))
        with folder.replacing(manifest, _exported(folder)) as staging:
            for name, write in exports.items():
                write(staging / name)
    except BaseException:
        if folder.unchecked().get("arrays") != fresh.name:
            shutil.rmtree(fresh, ignore_errors=True)
        raise
    earlier = [item for item in folder.path.iterdir() if ARRAYS.fullmatch(item.name) and item != arrays]
    for item in [*earlier, *arrays.glob("checkpoint-*")]:
        shutil.rmtree(item, ignore_errors=True)


def _shape(sweep: Scores, key: str) -> tuple[int, ...]:
    """Of a sweep's scores in a table."""
    description, settings = sweep.description, sweep.description["settings"]
    n, resample = len(description["conditions"]), settings["resample"] or {"draws": 0, "over": ""}
    cells, key = sweep.shape, key.removeprefix(DEBIASED)
    if key in sweep.tables:
        return *cells, 1 + resample["draws"] * (resample["over"] != "conditions"), sweep.tables[key].count
    shuffled, count = (
        n if settings["protocol"]["aggregate"] else sum(settings["tokens"]),
        settings["permutations"],
    )
    orders = factorial(shuffled) if is_exhaustive(shuffled, count) else count + 1
    if "strata" in description and count:
        blocks = blocks_of(dict(description["strata"]), n)
        orders = order_count(blocks if shuffled == n else blocks.repeat(settings["tokens"]), count)
    counts = {name: table.count for name, table in jackknife_tables(n, resample["draws"]).items()}
    counts |= {} if description["has_chance"] else {JACKKNIFE: n}
    return *cells, 1, (counts | {DRAWN: resample["draws"], PERMUTATIONS: orders})[key]


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is missing or cut short, or has been changed; run the work again")


def _read_digest(path: Path, keys: tuple[str, ...]) -> Digest:
    """Only these keys, since on NumPy 2.1 the first release saved a stray one."""
    try:
        with zipfile.ZipFile(path) as archive:  # each is read whole, so that its CRC is checked
            return {key: np.load(io.BytesIO(archive.read(f"{key}.npy"))) for key in keys}
    except Exception:  # a damaged archive can raise anything
        raise _damaged(path) from None


def open_scores(folder: Folder, verify: bool) -> Scores:
    manifest, is_sweep = folder.read(), folder.kind == "result"
    if "arrays" not in manifest:
        if manifest["version"] == 1 and not is_sweep:
            raise ValueError(f"{folder.path} is of version 1, which kept its CSV tables alone; open those")
        raise ValueError(
            f"the work in {folder.path} did not finish; run it again" + ", and it will go on" * is_sweep
        )
    if manifest["version"] == 1:  # whose summaries follow each reference's own best layers
        manifest["shares_layers"] = False
    if manifest["version"] < 3:
        manifest |= {"raw": True, "has_chance": False}
        for measure in manifest["measures"].values():
            measure.setdefault("is_centred", False)
    scores = Scores(manifest, home=(arrays := folder.path / manifest["arrays"]))
    extras = manifest["extras"] if manifest["version"] > 1 else ()
    stored = (
        manifest["checksums"] if verify and manifest["settings"]["versions"]["rsajax"] != UNCHECKED else {}
    )
    for name in extras:
        if (array := read_array(path := arrays / f"{Path(name).name}.npy", None)) is None:
            raise _damaged(path)
        scores.extras[name] = array
    for key in _score_names(manifest) if is_sweep else manifest["scores"]:
        array = read_array(path := scores_path(arrays, key))
        if array is None or (is_sweep and array.shape != _shape(scores, key)):
            raise _damaged(path)
        scores.scores[key] = array
    for name in manifest["digests"]:
        keys = TOTALS + CHANGES * (_shape(scores, FULL)[3] > 1)
        scores.digests[name] = _read_digest(arrays / f"digest-{name}.npz", keys)
    for name, found in _checksums([arrays / name for name in stored if not name.startswith(SUBSETS)]).items():
        if found != stored[name]:
            raise _damaged(arrays / name)
    return scores
