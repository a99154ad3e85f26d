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
from rsajax.inputs._sources import Reading, sources_of
from rsajax.io._files import atomic, checksum, write_parquet
from rsajax.io._folder import Folder
from rsajax.io._tables import write_table
from rsajax.report._latex import macros
from rsajax.report._study_page import write_report
from rsajax.report._study_words import listed
from rsajax.study._cache import described
from rsajax.study._derived import derived_tables, reported_values
from rsajax.study._design import Design
from rsajax.study._file import Study
from rsajax.study._findings import Findings
from rsajax.study._inputs import Inputs

VERSION = 2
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


def _reference_words(study: Study, inputs: Inputs) -> str:
    store = next(iter(inputs.languages.values())).store
    if store and store._columns:
        names = map(str.upper, store._columns) if inputs.trackers else store._columns
        return f"the {inputs.domain.reference} {listed(names)}"
    if store and isinstance(store._reference, str | tuple):
        return (
            "their phonological features"
            if store._reference == "phonological"
            else f"the system {study.reference}"
        )
    return listed(Path(own["file"] if isinstance(own, dict) else own).name for own in study.references)


def _corpus(study: Study, inputs: Inputs) -> dict[str, Any]:
    """What a methods section says of the stores."""
    if not (stores := [own.store for own in inputs.languages.values() if own.store]):
        return {}
    tokens, attrs = pd.concat(own._admitted for own in stores), stores[0]._tokens.attrs
    facts: dict[str, Any] = {"names": sorted({Path(own._tokens.attrs["corpus"]).name for own in stores})}
    facts |= {"tokens": attrs.get("select", "vowels") if inputs.domain.timed else inputs.domain.name}
    facts |= {"reference": inputs.domain.reference, "cap": (stores[0]._cap or {}).get("max_tokens")}
    facts |= {"category": [] if stores[0]._category == ["label"] else stores[0]._category}
    facts |= {key: getattr(study, key) for key in ("group", "where", "normalize")}
    if inputs.domain.timed:
        named = tokens.loc[tokens["speaker"] != "", ["language", "speaker"]].drop_duplicates()
        facts |= {"recordings": tokens["checksum"].nunique(), "speakers": len(named)}
        facts |= {"ceilings": sorted(set(tokens["ceiling"].dropna())) if "ceiling" in tokens else []}
    return facts


def write_outputs(
    folder: Folder, study: Study, text: str, design: Design, inputs: Inputs, results: dict[str, pd.DataFrame]
) -> tuple[str, list[str], dict[str, pd.DataFrame]]:
    """Returns the report's opening sentences, its verdicts, and every table."""
    tokens, suspects = None, {}
    if inputs.domain.suspects:
        admitted = results["inventory"].query("left_out == ''")[["language", "label"]]
        tokens = pd.concat(own.tokens for own in inputs.languages.values()).merge(admitted)
        suspects = inputs.domain.suspects(tokens)
    settings = described(design) | {"threshold": study.threshold, "draws": study.draws}
    settings["flagged"] = {name: [label for own, label in suspects if own == name] for name, _ in suspects}
    settings["negated"] = [name for name, own in design.measures.items() if not own.higher_is_better]
    settings["references"] = max(
        len(sources_of(own.reference, "reference", Reading("propagate"))) for own in inputs.languages.values()
    )
    derived = derived_tables(findings := Findings(results, settings))
    tables = results | derived | {"inputs": _input_table(inputs.files, folder.path.resolve())}
    files = [MACROS, REPORT]
    for name, table in tables.items():
        files += [f"tables/{name}.csv", f"tables/{name}.parquet"]
        write_table(folder.path / files[-2], table)
        write_parquet(folder.path / files[-1], table)
    values = reported_values(findings, derived)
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
        "reference": _reference_words(study, inputs),
        "corpus": _corpus(study, inputs),
        "versions": {"rsajax": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "device": jax.devices()[0].device_kind,
        "results": list(results),
        "values": values,
    }
    summary, verdicts, figures = write_report(folder.path, tables, record, tokens, suspects)
    earlier = folder.read()
    record["files"] = {name: checksum(folder.path / name) for name in sorted([*files, *figures])}
    folder.write({"saved": earlier.get("saved")} | record)
    for name in earlier.get("files", {}).keys() - record["files"].keys():
        if Path(name).parent.name in ("tables", "figures") and len(Path(name).parts) == 2:
            (folder.path / name).unlink(missing_ok=True)
    return summary, verdicts, tables
