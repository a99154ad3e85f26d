"""What the report claims, and its explorer in a real browser. All data are synthetic."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import rsajax
from rsajax.report import _study_figures, _study_words
from rsajax.study import _agreement, _derived, _effects, _verdicts
from rsajax.study._findings import Findings, median_interval
from tests.definitions import assert_close
from tests.study.planted import World
from tests.study.test_verdicts import DEFAULT, scores

pytestmark = pytest.mark.usefixtures("quick_figures")
SETTINGS = {"gap": ["a", "b"], "roles": dict.fromkeys(DEFAULT, "trained"), "measure": "rsa", "headline": 5}
SETTINGS |= {"threshold": 0.95, "seed": 0, "group": "language", "flagged": {"y": ["i"]}}
CLICKS = """<script>
const boxes = document.querySelectorAll("#explorer-labels input");
[1, 4, 6].forEach((k) => boxes[k].click());
const rows = [...document.querySelectorAll("#explorer-scores tr")];
document.title = JSON.stringify({
  labels: [...boxes].map((box) => box.parentNode.textContent),
  scores: rows.map((row) => [row.cells[1].textContent, +row.dataset.score]),
  gap: document.getElementById("explorer-gap").textContent,
});
</script>"""


def findings(levels, **tables):
    anchors = pd.DataFrame(
        {"language": list(levels), "measure": "rsa", "interval": [0.1, 1, 1, 1, 1, 1][: len(levels)]}
    )
    return Findings(
        {"measures": scores("rsa", DEFAULT, levels=levels), "anchors": anchors} | tables, SETTINGS
    )


@pytest.mark.parametrize("n", [6, 9, 15, 40])
def test_an_interval_over_groups_holds_their_median_95_times_in_100(rng, n):
    ends = np.array([median_interval(sample) for sample in rng.lognormal(size=(4000, n))])
    assert np.mean((ends[:, 0] <= 1) & (ends[:, 1] >= 1)) > 0.945
    low, high = median_interval(np.arange(n))
    assert low + high == n - 1
    assert 2 * binom.cdf(low, n, 0.5) <= 0.05 < 2 * binom.cdf(low + 1, n, 0.5)  # and no shorter one does


def test_three_groups_get_their_values_and_no_interval_or_correlation():
    levels = {"x": 0.0, "y": 0.1, "z": 0.3}
    admission = scores("50 ms", DEFAULT, levels=levels, moved=np.repeat([0.1, 0.2, 0.4], 3))
    found = findings(levels, admission=admission.assign(score=admission["score"] ** 2))
    row = found.estimate(found.by_measure.loc["rsa"]["a"])
    assert (row["values"], row["over"]) == ("0.800, 0.900, 1.100", "")
    assert np.isnan([row["low"], row["high"]]).all()
    assert _agreement.diagnostic(found)[["r", "p"]].isna().all(axis=None)
    six = findings(dict(zip("uvwxyz", np.arange(6) / 10, strict=True)))
    assert_close([six.estimate(six.by_measure.loc["rsa"]["c"])[end] for end in ("low", "high")], [0.3, 0.8])


def test_a_verdict_names_the_flagged_references_that_it_rests_on():
    found = findings({"x": 0.0, "y": 0.1, "z": 0.3})
    assert _verdicts.language_verdicts(found)[["leader", "other", "flagged"]].to_numpy().tolist() == [
        ["y", "x", "y"],
        ["z", "x", ""],
        ["z", "y", "y"],
    ]
    tables = {"verdicts": _verdicts.verdicts(found)}
    assert next(_study_words._gap(tables, SETTINGS, pd.Series({"languages": 3})))[1].endswith(
        "mistracked, in y."
    )


def test_the_headline_and_the_first_figure_read_the_same_numbers():
    """In raw scores the choice moves the gap by more than its size, and in percentages by less."""
    levels = {"x": 0.0, "y": 0.0, "z": 0.0}
    found = findings(levels, precision=scores("float32", DEFAULT, levels=levels))
    found.tables["measures"].loc[[0, 3, 6], "score"] = [0.75, 0.8, 1.1]
    found.tables["precision"].loc[[0, 3, 6], "score"] = [0.76, 1.0, 1.4]
    tables = {"effects": _effects.effects(found, _effects.displacements(found))}
    raw = tables["effects"].query("quantity == 'displacement'").set_index("choice")["estimate"]
    assert raw["precision"] > raw["gap"]
    ((claim, grounds),) = _study_words._effects(tables, SETTINGS)
    axes = _study_figures.displacements(tables, SETTINGS).axes[0]
    dot, line = axes.collections[-1].get_offsets()[0, 0], axes.lines[0].get_xdata()[0]
    assert claim.startswith("No choice")
    assert dot < line
    assert f"gap is {line:.1f}%" in grounds
    assert f"by {dot:.1f}%" in grounds


@pytest.mark.parametrize(
    ("version", "release", "names"),
    [(1, "0.1.0", {"gapDisplacement"}), (1, "0.2.0", {"gap", "gapDisplacement"}), (2, "0.2.0", {"gap"})],
)
def test_the_recorded_versions_choose_the_rules(version, release, names):
    tables = findings(dict(zip("uvwxyz", np.arange(6) / 10, strict=True))).tables
    manifest = {"version": version, "versions": {"rsajax": release}, "settings": SETTINGS}
    found = Findings.recorded(tables, manifest)
    derived = {
        "effects": _effects.effects(found, _effects.displacements(found)),
        "verdicts": _verdicts.verdicts(found),
    }
    values = _derived.reported_values(found, derived | {"tallies": pd.DataFrame()})
    expected = {name + end for name in names for end in ("", "Low", "High")}
    assert {value["name"] for value in values if re.match("gap($|Low|High|Disp)", value["name"])} == expected
    assert ("values" in derived["effects"]) == (release != "0.1.0")


def studied(folder, **options):
    world = World()
    names = np.array(["</script>", "<!--", "ʌ", *"abcdef"])
    grid = np.indices((3, 3)).reshape(2, -1).T * [1, 3.0]  # whose distances tie
    pd.DataFrame(grid, names, ["p", "q"]).to_csv(folder / "reference.csv", index_label="label")
    systems = {}
    for number, (name, blur) in enumerate(
        {"50% </script>": 0.1, "weak": 2, "x:untrained-0": 0.3, "y:untrained-0": 9}.items()
    ):
        np.save(folder / f"{number}.npy", values := grid + blur * world.rng.normal(size=(2, 9, 2)))
        systems[name] = folder / f"{number}.npy", values
    study = {
        "reference": folder / "reference.csv",
        "systems": {name: file_and_values[0] for name, file_and_values in systems.items()},
    }
    study |= {
        "roles": {name: "untrained" for name in systems if ":" in name},
        "sizes": [5],
        "analyses": ["composition"],
    }
    return (
        rsajax.study.run(study | options, folder / "out"),
        names,
        grid,
        {name: file_and_values[1] for name, file_and_values in systems.items()},
    )


def test_the_opening_the_methods_the_floors_and_the_name_of_the_gap(tmp_path):
    done, *_ = studied(tmp_path, measures=["cka"])
    page, tex, bib, values = (
        done.report.with_name(name).read_text("utf-8")
        for name in ("report.html", "methods.tex", "methods.bib", "values.tex")
    )
    assert done.summary.startswith("We asked how closely 4 systems arrange 9 categories")
    assert len(re.findall(r"\.( [A-Z]|$)", done.summary)) == 3
    assert done.verdicts[-1].startswith("The untrained controls disagree")
    assert done.tables["floors"]["family"].tolist() == ["x", "y"]
    assert "95% interval" not in page.partition("<h2>Scores")[0]
    assert r"50\% \textless{}/script\textgreater{}" in tex
    assert (
        set(",".join(re.findall(r"\\cite{(.*?)}", tex)).split(","))
        == set(re.findall(r"@\w+{(\w+)", bib))
        == {"kornblith2019", "khaous2026", "rsajax"}
    )
    gap = done.tables["verdicts"]["difference"][0]
    assert rf"{{\rsaGap}}{{\ensuremath{{{gap:.3f}}}}}" in values
    assert "GapDisplacement" not in values
    assert rsajax.study.verify(done.report.parent).faults == []


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the path")
@pytest.mark.parametrize(
    ("text", "measure", "standardize"),
    [
        ("rsa", rsajax.RSA(), "subset"),
        ("rsa:statistic=tau-a", rsajax.RSA(statistic="tau-a"), "none"),
        ("rsa:statistic=pearson", rsajax.RSA(statistic="pearson"), "inventory"),
        ("cka", rsajax.CKA(), "subset"),
    ],
)
@pytest.mark.sampled(4)
def test_the_explorer_gives_the_engines_scores_in_a_browser(tmp_path, text, measure, standardize):
    done, names, grid, systems = studied(tmp_path, measures=[text], standardize=standardize)
    (page := tmp_path / "clicked.html").write_text(done.report.read_text("utf-8") + CLICKS, "utf-8")
    flags = "headless dump-dom disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'browser'}",
        page.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    found = json.loads(unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert found["labels"] == sorted(names)
    subsets, layers = (
        np.argsort(names)[list(combinations(range(9), 6))],
        done.tables["scores"].set_index("system")["layer"],
    )
    place, over = (
        list(combinations(range(9), 6)).index((0, 2, 3, 5, 7, 8)),
        None if standardize == "none" else standardize,
    )
    every = {
        name: rsajax.score_subsets(
            stack[int(layers[name])], grid, subsets, measure, standardize_reference=over
        )
        for name, stack in systems.items()
    }
    assert_close(
        [score for _, score in found["scores"]],
        sorted((swept[place] for swept in every.values()), reverse=True),
    )
    assert_close([score for _, score in found["scores"]], [every[name][place] for name, _ in found["scores"]])
    gaps = every["50% </script>"] - every["weak"]
    assert f"in {100 * np.mean(gaps < gaps[place] - 1e-12):.0f}% of all 84 subsets" in found["gap"]
