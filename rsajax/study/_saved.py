"""A finished study, as a result like the others: its scores and gaps, saved and opened again."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from rsajax.arrays._checks import quote
from rsajax.io._files import atomic
from rsajax.io._folder import Manifest
from rsajax.results._view import GAP_COLUMNS, SystemsView, html_table
from rsajax.statistics._choice import merit
from rsajax.study._findings import Findings
from rsajax.study._inputs import located
from rsajax.study._outputs import (
    OUTPUT,
    REPORT,
    check_inputs_survive,
    checksums,
    input_table,
    replaced_files,
    study_folder,
    write_tables,
)
from rsajax.study._verify import checksum_fault, old_rules


@dataclass(frozen=True, eq=False, repr=False)
class Studied:
    """A finished study, from `rsajax.study.run` or `rsajax.load_result`.

    >>> files = {"reference": "reference.csv", "systems": {"deep": "layers.npy", "flat": "flat.csv"}}
    >>> rsajax.study.run(files | {"analyses": ["composition"]}, "study").save("copy")
    >>> rsajax.load_result("copy").gaps("flat")[["system", "baseline"]].to_numpy().tolist()
    [['deep', 'flat']]
    """

    report: Path
    verdicts: list[str]  # each claim of the report, with its grounds
    tables: dict[str, pd.DataFrame]
    computed: int  # how many tables of single languages this run computed; 0 in a study that was opened
    cached: int  # and how many it found in the cache
    summary: str = ""  # the report's opening sentences
    _manifest: Manifest = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Studied: {quote(self.systems)}, in {self.report.parent}>"

    def _repr_html_(self) -> str:
        return html_table(self, self.scores())

    @property
    def systems(self) -> list[str]:
        return list(self._manifest["settings"]["roles"])

    @property
    def notes(self) -> list[str]:
        """Where its verdicts were made by rules that rsajax has since corrected."""
        return old_rules(self.tables, self._manifest)

    def _findings(self) -> tuple[Findings, bool]:
        """And whether higher is better by their first measure. The tables negate a distance."""
        findings = Findings.recorded(self.tables, self._manifest)
        measure = findings.settings["measure"]
        is_negated = not findings.is_first_release and measure in findings.settings["negated"]
        return findings, not is_negated

    def scores(self) -> pd.DataFrame:
        """Each system at its best layer, by the first measure: system, measure, score and its range.

        The score is the median over languages. `over` says what the range from `low` to `high` is over:
        "languages" for a 95% interval, or "tokens" for a range whose coverage is not known.
        """
        findings, higher_is_better = self._findings()
        rows = self.tables["measures"].query("measure == @findings.settings['measure']")
        scores = merit(
            rows.pivot(index=["language", "draw"], columns="system", values="score"), higher_is_better
        )
        table = pd.DataFrame({"system": name} | findings.estimate(scores[name]) for name in self.systems)
        table = table.assign(measure=findings.settings["measure"], score=table["estimate"])
        table["above_chance"] = (
            table["system"].map(findings.default.median()) if findings.has_chance else np.nan
        )
        return table[["system", "measure", "score", "low", "high", "over", "above_chance"]]

    def gaps(self, baseline: str | None = None) -> pd.DataFrame:
        """Each system's gap to `baseline`; or without one, every pair of systems.

        The gap is as a sweep's, as a median over languages, with a range as in `scores`. `verdict` says
        whether the order holds, for the pairs that the report judges. A study makes no tests, so `se`, `p`
        and `p_adjusted` are NaN. `raw` marks a study that was stored without chance levels.
        """
        findings, higher_is_better = self._findings()
        raw = findings.headline_scores
        scores, lucky = (merit(wide, higher_is_better) for wide in (findings.less_optimism(raw), raw))
        judged = {
            frozenset((row.leader, row.other)): row.verdict for row in self.tables["verdicts"].itertuples()
        }
        rows = [
            {"system": system, "baseline": other, "measure": findings.settings["measure"]}
            | findings.covering(scores[system] - scores[other], lucky[system] - lucky[other])
            | {"verdict": judged.get(frozenset((system, other)))}
            for system, other in SystemsView._pairs(cast(SystemsView, self), baseline)
        ]
        table = pd.DataFrame(rows).rename(columns={"estimate": "gap"})
        return table.reindex(columns=[*GAP_COLUMNS, "measure", "over", "verdict"]).assign(
            raw=not findings.has_chance
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copy its report, tables and figures to a folder, whole or not at all. `load_result` opens that.

        They are read from the study's own folder. Its stores and its cache stay there.
        """
        source, target, manifest = self.report.parent, study_folder(folder), dict(self._manifest)
        inputs = {
            located(path, source.resolve()): digest for path, digest in self.tables["inputs"].to_numpy()
        }
        names = list(filter(OUTPUT.fullmatch, manifest["files"]))
        check_inputs_survive(target, inputs)
        with (
            target.writing(),
            target.replacing(manifest, replaced_files(target, manifest["study"])) as staging,
        ):
            for name in names:
                with atomic(staging / name) as file:
                    file.write(_checked(source, name, manifest).read_bytes())
            write_tables(
                staging, {"inputs": input_table(inputs, target.path.resolve())}
            )  # as seen from there
            manifest |= {"saved": target.unchecked().get("saved"), "files": checksums(staging)}


def _checked(folder: Path, name: str, manifest: Manifest) -> Path:
    if fault := checksum_fault(folder / name, str(folder / name), manifest["files"][name]):
        raise ValueError(f"{fault}; restore a copy, or run the study again")
    return folder / name


def open_study(path: str | os.PathLike[str]) -> Studied:
    """Open a study's folder, and check the checksums of its tables."""
    folder = study_folder(path)
    if "files" not in (manifest := folder.read()):
        raise ValueError(f"the study in {folder.path} never finished; run it again")
    try:
        names = [name for name in filter(OUTPUT.fullmatch, manifest["files"]) if name.endswith(".parquet")]
        # Version 1 has these sentences in its report alone.
        verdicts, summary = (
            (manifest["verdicts"], manifest["summary"]) if manifest["version"] > 1 else ([], "")
        )
        tables = {Path(name).stem: pd.read_parquet(_checked(folder.path, name, manifest)) for name in names}
        Findings.recorded(tables, manifest)
    except (KeyError, TypeError):
        raise ValueError(
            f"{folder.path / 'study.json'} is damaged; restore a copy, or run the study again"
        ) from None
    return Studied(folder.path / REPORT, verdicts, tables, 0, 0, summary, manifest)
