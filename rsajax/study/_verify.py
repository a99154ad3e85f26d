"""Checking a study's folder against its manifest. A check that cannot be made has failed."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from rsajax.io._files import checksum
from rsajax.io._tables import write_table
from rsajax.report._latex import macros
from rsajax.report._words import share
from rsajax.study._derived import derived_tables, reported_values
from rsajax.study._findings import Findings
from rsajax.study._inputs import located
from rsajax.study._outputs import INPUTS, MACROS, REPORT, study_folder
from rsajax.study._verdicts import verdicts

TOLERANCE = 1e-9
Check = tuple[str, str]  # what kind of thing was checked, and its fault if it has one


@dataclass(frozen=True)
class Verified:
    """What `verify` found."""

    checked: dict[str, int]  # how many of each kind
    faults: list[str]  # empty if all is well
    notes: list[str] = field(default_factory=list)  # where it was made by rules that have since changed


def verify(out: str | os.PathLike[str], *, inputs: bool = True) -> Verified:
    """Check a study's files and inputs against their checksums, and recompute its derived tables and values.

    inputs: whether to check those too. They must lie where they did, as seen from the study's folder.

    >>> files = {"reference": "reference.csv", "systems": {"deep": "layers.npy", "flat": "flat.csv"}}
    >>> done = rsajax.study.run(files | {"analyses": ["composition"]}, "study")
    >>> verify("study").faults
    []
    """
    folder = study_folder(out)
    checks: list[Check] = []
    if "files" not in (manifest := folder.read()):
        return Verified({}, [f"the study in {folder.path} never finished; run it again"])
    stages = {"files": _own_files, "inputs": _inputs, "derived tables and values": _recomputed}
    for name, stage in stages.items():
        try:
            checks += stage(folder.path, manifest) if inputs or name != "inputs" else ()
        except Exception as error:  # a damaged table or manifest can fail in any way
            checks.append((name, f"the {name} could not be checked: {type(error).__name__}: {error}"))
    faults = [fault for _, fault in checks if fault]
    notes = [] if faults else old_rules(_results(folder.path, manifest), manifest)
    return Verified(dict(Counter(kind for kind, _ in checks)), faults, notes)


def old_rules(tables: Mapping[str, pd.DataFrame], manifest: Mapping[str, Any]) -> list[str]:
    """What a reader should know of a study that was stored before format version 4."""
    if not (findings := Findings.recorded(tables, manifest)).has_old_rules:
        return []
    then, now = (verdicts(replace(findings, has_old_rules=is_old)).iloc[0] for is_old in (True, False))
    notes = [
        "its verdicts follow the old rules, which averaged over the choices and left the luck of the best "
        f"layer in the gap. Its gap's verdict was {then['verdict']!r}, and would now be {now['verdict']!r}. "
        "Run it again for a new report"
    ]
    if findings.sampled is not None and len(findings.default) > 1:
        fixed = len(findings.default) - tables["samples"]["language"].nunique()
        text = f"it used the old pooling rule, in which groups without subsets ({fixed} of its "
        text += f"{len(findings.default)}) entered shares and agreements as constants"
        if pd.notna([then["subsets"], now["subsets"]]).all():
            text += f". Its gap holds in {share(now['subsets'])} of the subsets, "
            text += f"where it says {share(then['subsets'])}"
        notes.append(text)
    return notes


def _results(path: Path, manifest: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    return {name: pd.read_parquet(path / f"tables/{name}.parquet") for name in manifest["results"]}


def checksum_fault(path: Path, name: str, digest: str) -> str:
    try:
        return "" if checksum(path) == digest else f"{name} has changed"
    except OSError as error:
        return f"{name} cannot be checked: {error.strerror}"


def _own_files(path: Path, manifest: Mapping[str, Any]) -> Iterator[Check]:
    needed = {
        REPORT,
        MACROS,
        INPUTS,
        *(table.relative_to(path).as_posix() for table in path.glob("tables/[!.~]*")),
    }
    for name in sorted(needed - manifest["files"].keys()):
        yield "files", f"{name} is not in the manifest"
    for name, digest in manifest["files"].items():
        yield "files", checksum_fault(path / name, name, digest)


def _inputs(path: Path, manifest: Mapping[str, Any]) -> Iterator[Check]:
    for name, digest in pd.read_parquet(path / INPUTS).itertuples(index=False):
        yield "inputs", checksum_fault(located(name, path.resolve()), f"the input {name}", digest)


def _same(stored: pd.DataFrame, table: pd.DataFrame) -> bool:
    try:
        pd.testing.assert_frame_equal(
            stored,
            table,
            check_dtype=False,
            check_names=False,
            check_column_type=False,
            rtol=0,
            atol=TOLERANCE,
        )
    except AssertionError:
        return False
    return True


def _recomputed(path: Path, manifest: Mapping[str, Any]) -> Iterator[Check]:
    results = _results(path, manifest)
    derived = derived_tables(findings := Findings.recorded(results, manifest))
    stored = {name: pd.read_parquet(path / f"tables/{name}.parquet") for name in derived}
    for name, table in derived.items():
        yield (
            "derived tables",
            "" if _same(stored[name], table) else f"tables/{name}.parquet does not follow from the results",
        )
    with TemporaryDirectory() as scratch:
        for name, table in (results | stored).items():
            write_table(copy := Path(scratch, "copy.csv"), table)
            same = _same(*(pd.read_csv(file) for file in (copy, path / f"tables/{name}.csv")))
            yield "CSV copies", "" if same else f"tables/{name}.csv conflicts with tables/{name}.parquet"
    expected = {value["name"]: value for value in reported_values(findings, derived)}
    names = Counter(value["name"] for value in manifest["values"])
    for name in expected.keys() - names.keys():
        yield "values", f"the value {name} is missing"
    for value in manifest["values"]:
        yield (
            "values",
            _value_fault(value, expected.get(value["name"]), names[value["name"]], manifest["files"]),
        )
    same = (path / MACROS).read_bytes() == macros(manifest["values"]).encode()
    yield "files", "" if same else f"{MACROS} conflicts with the manifest's values"


def _value_fault(
    value: Mapping[str, Any], expected: Mapping[str, Any] | None, count: int, files: Mapping[str, str]
) -> str:
    name = value["name"]
    if count > 1:
        return f"{count} values have the name {name}"
    if expected is None:
        return f"the value {name} cannot be recomputed"
    if (
        any(value[key] != expected[key] for key in ("file", "row", "column"))
        or files.get(value["file"]) != value["sha256"]
    ):
        return f"the value {name} is bound to another file or cell than it comes from"
    stated, found = value["value"], expected["value"]
    if stated != found and (isinstance(found, str) or not abs(stated - found) <= TOLERANCE):
        return f"the value {name} is {stated}, but is recomputed as {found}"
    return ""
