"""A study's folder: its tables, values and report, and the manifest that binds them."""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from rsajax import __version__
from rsajax.engine._description import describe_sides
from rsajax.inputs._foreign import numbered_repeat
from rsajax.inputs._inputs import make_inputs
from rsajax.io._files import checksum, write_parquet
from rsajax.io._folder import Folder, Manifest
from rsajax.io._tables import write_table
from rsajax.report._latex import macros
from rsajax.report._page import write_text
from rsajax.report._study_page import write_report
from rsajax.report._words import listed
from rsajax.study._derived import derived_tables, reported_values
from rsajax.study._design import Design
from rsajax.study._file import Study, read_study
from rsajax.study._findings import Findings
from rsajax.study._inputs import Language, StudyData, portable
from rsajax.study._steps import described

VERSION = 4
LIBRARIES = "jax", "jaxlib", "numpy", "scipy", "pandas", "flax", "transformers", "praat-parselmouth"
INPUTS, MACROS, REPORT, STUDY_FILE = "tables/inputs.parquet", "values.tex", "report.html", "study.toml"
OUTPUT = re.compile(r"report\.html|values\.tex|methods\.(tex|bib)|(tables|figures)/\w+\.(csv|parquet|pdf)")


def study_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "study", VERSION)


def check_inputs_survive(folder: Folder, paths: Iterable[Path]) -> None:
    """Refuse an input that has the place of an output."""
    home = folder.path.resolve()
    for path in paths:
        if path.is_relative_to(home) and OUTPUT.fullmatch(path.relative_to(home).as_posix()):
            raise ValueError(
                f"the input {path} lies among the files that a study replaces; "
                "copy it elsewhere, or choose another folder"
            )


def replaced_files(folder: Folder, text: str) -> list[str]:
    """The earlier run's files, which give way to the study `text`. A study file that was edited stays."""
    earlier, path = folder.unchecked(), folder.path / STUDY_FILE
    is_stale = earlier.get("saved") and path.is_file() and text != read_study(path) == earlier["saved"]
    return [*filter(OUTPUT.fullmatch, earlier.get("files", ())), *[STUDY_FILE] * bool(is_stale)]


def write_tables(place: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        write_table(place / f"tables/{name}.csv", table)
        write_parquet(place / f"tables/{name}.parquet", table)


def checksums(place: Path) -> dict[str, str]:
    """Of the outputs there, by name."""
    names = sorted(path.relative_to(place).as_posix() for path in place.rglob("*"))
    return {name: checksum(place / name) for name in filter(OUTPUT.fullmatch, names)}


def input_table(files: Mapping[Path, str], out: Path) -> pd.DataFrame:
    """Inputs and their checksums, as seen from the folder, so that both can be moved together."""
    names = [portable(path, out) for path in files]
    return pd.DataFrame({"path": names, "sha256": list(files.values())}).sort_values(
        "path", ignore_index=True
    )


def _reference_words(study: Study, inputs: StudyData) -> str:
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
    return listed(
        Path(entry["file"] if isinstance(entry, dict) else entry).name for entry in study.references
    )


def _corpus(study: Study, inputs: StudyData) -> dict[str, Any]:
    """What a methods section says of the stores."""
    if not (stores := [language.store for language in inputs.languages.values() if language.store]):
        return {}
    tokens, attrs = pd.concat(store._admitted for store in stores), stores[0]._tokens.attrs
    facts: dict[str, Any] = {"names": sorted({Path(store._tokens.attrs["corpus"]).name for store in stores})}
    facts |= {"tokens": attrs.get("select", "vowels") if inputs.domain.timed else inputs.domain.name}
    facts |= {"reference": inputs.domain.reference, "cap": (stores[0]._cap or {}).get("max_tokens")}
    facts |= {"category": [] if stores[0]._category == ["label"] else stores[0]._category}
    facts |= {key: getattr(study, key) for key in ("group", "where", "normalize")}
    if inputs.domain.timed:
        named = tokens.loc[tokens["speaker"] != "", ["language", "speaker"]].drop_duplicates()
        facts |= {"recordings": tokens["checksum"].nunique(), "speakers": len(named)}
        facts |= {"ceilings": sorted(set(tokens["ceiling"].dropna())) if "ceiling" in tokens else []}
    return facts


def _sides(design: Design, language: Language) -> dict[str, Any]:
    """What a methods section says of the two sides."""
    matched = make_inputs(language.systems, language.reference, design.measures, protocol=design.protocol)
    return {
        "references": len(matched.references),
        "repeated_over": matched.references[0].repeated_over or numbered_repeat(matched.reference_names),
        "are_rdms": describe_sides(matched)["are_rdms"],
        "have_tokens": [
            any(source.has_tokens and matched.inventory.counts(source).max() > 1 for source in side)
            for side in (matched.layers, matched.references)
        ],
    }


def write_outputs(
    folder: Folder,
    study: Study,
    text: str,
    design: Design,
    inputs: StudyData,
    results: dict[str, pd.DataFrame],
    saves_text: bool,
) -> dict[str, pd.DataFrame]:
    """Write all the files or none. Returns every table."""
    tokens, suspects = None, {}
    if inputs.domain.suspects:
        admitted = results["inventory"].query("left_out == ''")[["language", "label"]]
        tokens = pd.concat(language.tokens for language in inputs.languages.values()).merge(admitted)
        suspects = inputs.domain.suspects(tokens)
    settings = described(design) | {"threshold": study.threshold, "draws": study.draws}
    settings["flagged"] = {
        name: [label for language, label in suspects if language == name] for name, _ in suspects
    }
    settings["negated"] = [name for name, measure in design.measures.items() if not measure.higher_is_better]
    settings["judged_sizes"] = [design.headline] if study.headline else list(design.sizes)
    settings |= _sides(design, next(iter(inputs.languages.values())))
    derived = derived_tables(findings := Findings(results, settings))
    tables = results | derived | {"inputs": input_table(inputs.files, folder.path.resolve())}
    values = reported_values(findings, derived)
    record: Manifest = {
        "title": study.title,
        "note": study.note,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "study": text,
        "settings": settings,
        "encoders": inputs.encoders,
        "trackers": inputs.trackers,
        "other_trackers": study.trackers,
        "group": inputs.domain.group,
        "reference": _reference_words(study, inputs),
        "corpus": _corpus(study, inputs),
        "versions": {"rsajax": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        "device": jax.devices()[0].device_kind,
        "results": list(results),
        "values": values,
    }
    with folder.replacing(record, replaced_files(folder, text)) as staging:  # it stores the record last
        write_tables(staging, tables)
        for value in values:
            value["sha256"] = checksum(staging / value["file"])
        write_text(staging / MACROS, macros(values))
        summary, verdicts = write_report(staging, tables, record, tokens, suspects)
        if saves_text:
            write_text(staging / STUDY_FILE, text)
        saved = text if saves_text else folder.unchecked().get("saved")
        record |= {"summary": summary, "verdicts": verdicts, "saved": saved, "files": checksums(staging)}
    return tables
