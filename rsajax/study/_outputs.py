"""A study's folder: its tables, values and report, and the manifest that binds them."""

import os
import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from rsajax import __version__
from rsajax.conditions._sources import references
from rsajax.io._files import atomic, checksum, write_parquet
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.report._latex import macros
from rsajax.report._study_page import write_report
from rsajax.study._cache import described
from rsajax.study._derived import derived_tables, reported_values
from rsajax.study._design import Design
from rsajax.study._file import Study
from rsajax.study._findings import Findings
from rsajax.study._inputs import Inputs

VERSION = 1
LIBRARIES = "jax", "jaxlib", "numpy", "scipy", "pandas", "flax", "transformers", "praat-parselmouth"
INPUTS, MACROS, REPORT = "tables/inputs.parquet", "values.tex", "report.html"


def study_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "study", VERSION)


def _input_table(files: Mapping[Path, str], out: Path) -> pd.DataFrame:
    """What lies within the folder moves with it."""
    names = [(path.relative_to(out) if path.is_relative_to(out) else path).as_posix() for path in files]
    return pd.DataFrame({"path": names, "sha256": list(files.values())}).sort_values(
        "path", ignore_index=True
    )


def write_outputs(
    folder: Folder, study: Study, text: str, design: Design, inputs: Inputs, results: dict[str, pd.DataFrame]
) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """Returns the report's opening sentences, and every table."""
    settings = described(design) | {"threshold": study.threshold, "draws": study.draws}
    settings["negated"] = [name for name, own in design.measures.items() if not own.higher_is_better]
    settings["references"] = max(
        len(references(own.reference, "propagate")) for own in inputs.languages.values()
    )
    derived = derived_tables(Findings(results, settings))
    tables = results | derived | {"inputs": _input_table(inputs.files, folder.path.resolve())}
    files = [MACROS, REPORT]
    for name, table in tables.items():
        files += [f"tables/{name}.csv", f"tables/{name}.parquet"]
        write_table(folder.path / files[-2], table)
        write_parquet(folder.path / files[-1], table)
    values = reported_values(derived)
    for value in values:
        value["sha256"] = checksum(folder.path / value["file"])
    with atomic(folder.path / MACROS) as file:
        file.write(macros(values).encode())
    record: dict[str, Any] = {
        "title": study.title,
        "note": study.note,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": text,
        "settings": settings,
        "encoders": inputs.encoders,
        "trackers": inputs.trackers,
        "group": inputs.domain.group,
        "reference": inputs.domain.reference,
        "versions": {"rsajax": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "device": jax.devices()[0].device_kind,
        "results": list(results),
        "values": values,
    }
    tokens, suspects = None, {}
    if inputs.domain.suspects:
        admitted = results["inventory"].query("left_out == ''")[["language", "label"]]
        tokens = pd.concat(own.tokens for own in inputs.languages.values()).merge(admitted)
        suspects = inputs.domain.suspects(tokens)
    verdicts, figures = write_report(folder.path, tables, record, tokens, suspects)
    earlier = folder.read()
    record["files"] = {name: checksum(folder.path / name) for name in sorted([*files, *figures])}
    folder.write({"saved": earlier.get("saved")} | record)
    for name in earlier.get("files", {}).keys() - record["files"].keys():
        if Path(name).parent.name in ("tables", "figures") and len(Path(name).parts) == 2:
            (folder.path / name).unlink(missing_ok=True)
    return verdicts, tables
