"""Whole studies, on synthetic files: what they write, what they redo, and what `verify` catches."""

import json
import pickle
import re
import shutil
import tomllib
import warnings
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rsajax
from rsajax import study
from rsajax.cli._main import main
from rsajax.io._files import checksum
from rsajax.results._view import GAP_COLUMNS
from rsajax.study._file import parse
from rsajax.study._inputs import located, portable
from rsajax.study._outputs import study_folder
from rsajax.study._run import _draws, _warning_once
from tests.study.planted import World

pytestmark = pytest.mark.usefixtures("quick_compiles")
TEXT = """
title = "<b>&"
measures = ["rsa"]
sizes = [5]
subsets = 200
draws = 4
analyses = ["composition", "count", "layers", "merging", "admission"]
reference = "reference.csv"
[systems]
"a_%" = "deep.npy"
"=1+1" = "weak.npy"
control = "control.npy"
[roles]
"=1+1" = "baseline"
control = "untrained"
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root, world = tmp_path_factory.mktemp("é study"), World()
    world.names[:2] = "<b>", "$x_$"
    pd.DataFrame(world.reference.values, world.names[world.codes], ["p", "q"]).to_csv(
        root / "reference.csv", index_label="label"
    )
    np.save(root / "deep.npy", [world.values(world.blurred(amount)) for amount in (0.2, 0, 0.1)])
    np.save(root / "weak.npy", world.values(world.blurred(1.5)))
    np.save(root / "control.npy", world.values(world.blurred(9)))
    (root / "study.toml").write_text(TEXT)
    return root, study.run(root / "study.toml", root / "out")


@pytest.fixture
def copy(made, tmp_path):
    return Path(shutil.copytree(made[0], tmp_path / "copy"))


def test_a_clear_lead_holds_and_text_stays_text(made):
    root, done = made
    assert done.verdicts[0].startswith("The gap holds under these choices. By RSA, a_% leads =1+1 by")
    page = (root / "out/report.html").read_text("utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;&nbsp;(12)" in page
    assert "its tokens have no durations" in page
    assert not re.search('src="(?!data:)|<link', page)  # it loads nothing
    assert "'=1+1" in (root / "out/tables/verdicts.csv").read_text("utf-8")
    assert r"\newcommand{\rsaGapLeader}{a\_\%}" in (root / "out/values.tex").read_text("utf-8")
    assert (root / "out/figures/displacements.pdf").read_bytes().startswith(b"%PDF")


def test_percentages_follow_from_the_scores(made):
    tables = made[1].tables
    scores = tables["measures"].query("draw == 0").set_index("system")["score"]
    effects = tables["effects"].set_index(["choice", "quantity"])
    luck = tables["layer_scores"].groupby("system")["optimism"].first()
    expected = 100 * (scores["a_%"] - luck["a_%"] - scores["=1+1"]) / (1 - scores["control"])
    assert effects.loc[("gap", "percent"), "estimate"] == pytest.approx(expected)
    assert effects.loc[("gap", "percent"), "low"] < expected < effects.loc[("gap", "percent"), "high"]


@pytest.mark.full
def test_only_what_changed_is_redone_and_no_other_number_moves(made, copy):
    text = TEXT.replace('"admission"]', '"admission", "precision"]\ndepth = 1')
    (copy / "study.toml").write_text(text)
    done = study.run(copy / "study.toml", copy / "out")
    assert done.computed == 2
    for name in ("composition", "count", "samples", "measures"):
        pd.testing.assert_frame_equal(done.tables[name], made[1].tables[name], check_exact=True)
    assert set(done.tables["layers"]["option"]) == {"depth 1", "held out"}
    np.save(copy / "weak.npy", np.load(copy / "weak.npy")[::-1])
    (copy / "study.toml").write_text(TEXT.replace('"composition", "count", ', ""))
    assert study.run(copy / "study.toml", copy / "out").cached == 0
    assert not (copy / "out/tables/composition.csv").exists()
    assert study.verify(copy / "out").faults == []


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "cache")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.full
def test_a_full_disk_leaves_the_earlier_run_whole(copy, monkeypatch, quick_figures):
    monkeypatch.chdir(copy)
    study.run(tomllib.loads(TEXT), "out")
    before, changed = contents(copy / "out"), tomllib.loads(TEXT) | {"threshold": 0.6, "analyses": []}
    with monkeypatch.context() as patch:
        patch.setattr("rsajax.report._study_page.write_page", Mock(side_effect=OSError("no space")))
        with pytest.raises(OSError, match="no space"):
            study.run(changed, "out")
    assert contents(copy / "out") == before
    study.run(changed, "out")
    assert "threshold = 0.6" in (copy / "out/study.toml").read_text("utf-8")
    study.run("study.toml", "out")
    assert not (copy / "out/study.toml").exists()  # it was the earlier run's
    assert study.verify("out").faults == []


def test_a_second_writer_and_an_input_among_the_outputs_are_refused_before_any_work(copy, monkeypatch):
    monkeypatch.setattr("rsajax.study._run.from_files", None)
    with study_folder(copy / "out").writing(), pytest.raises(ValueError, match="another process"):
        study.run(copy / "study.toml", copy / "out")
    (copy / "study.toml").write_text(TEXT.replace("weak.npy", "out/tables/scores.csv"))
    with pytest.raises(ValueError, match=r"scores\.csv lies among the files that a study replaces"):
        study.run(copy / "study.toml", copy / "out")


def test_a_study_opens_pickles_and_is_saved_elsewhere(made, tmp_path):
    done = made[1]
    pickle.loads(pickle.dumps(done)).save(tmp_path / "saved")
    opened = rsajax.load_result(tmp_path / "saved")
    assert (opened.summary, opened.verdicts) == (done.summary, done.verdicts)
    assert opened.tables.keys() == done.tables.keys()
    pd.testing.assert_frame_equal(opened.gaps(), done.gaps())
    assert study.verify(tmp_path / "saved").faults == []
    assert not (tmp_path / "saved/cache").exists()
    (tmp_path / "saved/tables/count.parquet").write_text("")
    for use in (lambda: rsajax.load_result(tmp_path / "saved"), lambda: opened.save(tmp_path / "again")):
        with pytest.raises(ValueError, match=r"count\.parquet has changed"):
            use()


def test_a_copy_finds_the_inputs_that_lie_in_the_first_folder(copy, quick_figures):
    (copy / "weak.npy").rename(copy / "out/weak.npy")
    (copy / "study.toml").write_text(TEXT.replace("weak.npy", "out/weak.npy"))
    study.run(copy / "study.toml", copy / "out").save(copy / "saved")
    assert study.verify(copy / "saved").faults == []
    shutil.rmtree(copy / "out")
    assert len(study.verify(copy / "saved").faults) == 1
    assert study.verify(copy / "saved", inputs=False).faults == []


def test_a_folder_that_is_sent_with_its_inputs_verifies_and_names_no_place(copy, monkeypatch, quick_figures):
    monkeypatch.chdir(copy)
    study.run(tomllib.loads(TEXT) | {"analyses": [], "reference": copy / "reference.csv"}, "made/here")
    monkeypatch.chdir(copy.parent)
    sent = copy.rename(copy.with_name("sent")) / "made/here"
    assert study.verify(sent).faults == []
    assert [name for name, data in contents(sent).items() if str(copy.parent).encode() in data] == []
    assert study.run(sent / "study.toml", sent).computed == 0


def test_a_path_never_spells_out_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "homes/ann"))
    cases = {
        (home / "work/a.csv", home / "work/out"): "../a.csv",
        (home / "a.csv", tmp_path / "scratch/out"): "~/a.csv",
        (Path("/data/a.csv"), home / "out"): "/data/a.csv",
    }
    for (path, out), name in cases.items():
        assert (portable(path, out), located(name, out)) == (name, path)


def test_scores_and_gaps_are_those_of_the_tables(made):
    done = made[1]
    ranked = done.tables["rankings"].set_index("system").loc[done.systems]
    np.testing.assert_allclose(done.scores()[["score", "low", "high"]], ranked[["estimate", "low", "high"]])
    gaps, verdict = done.gaps(), done.tables["verdicts"].iloc[0]
    assert (list(gaps)[:8], len(gaps), gaps["verdict"][0]) == (GAP_COLUMNS, 3, "holds")
    assert gaps[["se", "p", "p_adjusted"]].isna().all(axis=None)
    assert verdict["optimism"] > 0
    expected = pytest.approx(verdict[["difference", "low", "high"]].tolist())
    assert gaps.loc[0, ["gap", "low", "high"]].tolist() == expected
    values = {value["name"]: value["value"] for value in done._manifest["values"]}
    assert [values[name] for name in ("gap", "gapLow", "gapHigh")] == expected
    behind = done.gaps("a_%")
    assert behind["system"].tolist() == ["=1+1", "control"]
    assert behind["high"][0] == pytest.approx(-verdict["low"])
    with pytest.raises(ValueError, match="system"):
        done.gaps("absent")


def test_a_study_of_the_first_release_opens_and_is_saved(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/version-1.zip", tmp_path)
    opened = rsajax.load_result(tmp_path / "study")
    assert (opened.verdicts, opened.summary) == ([], "")
    assert opened.gaps()["gap"].tolist() == pytest.approx([2 / 33])
    opened.save(tmp_path / "saved")
    assert study.verify(tmp_path / "saved", inputs=False).faults == []


def test_a_warning_is_given_once_and_names_its_language():
    with warnings.catch_warnings(record=True, action="always") as caught, _warning_once("cs: "):
        for message in "aba":
            warnings.warn(message, stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["cs: a", "cs: b"]


def test_tokens_are_drawn_for_the_sizes_that_too_few_languages_have():
    counts = [5, 6, 6, 9]
    assert [_draws(20, [5, 8], count, counts)["rare size"] for count in counts] == [0, 0, 0, 20]
    assert _draws(20, [5], 6, [6, 6]) == {"always": 20, "few languages": 20, "rare size": 20}


def _edit(out, change):
    manifest = json.loads((out / "study.json").read_text("utf-8"))
    change(manifest)
    (out / "study.json").write_text(json.dumps(manifest))


def _forge(out, name):
    """Change a table, and its checksum to match."""
    table = pd.read_parquet(path := out / f"tables/{name}.parquet")
    table.assign(**table.select_dtypes(float) * 1.01).to_parquet(path)
    _edit(out, lambda manifest: manifest["files"].update({f"tables/{name}.parquet": checksum(path)}))


FAULTS = {
    "report.html has changed": lambda out: (out / "report.html").write_text("all is well"),
    "count.parquet cannot be checked": lambda out: (out / "tables/count.parquet").unlink(),
    "effects.parquet does not follow": lambda out: _forge(out, "effects"),
    "rankings.parquet does not follow": lambda out: _forge(out, "measures"),
    "2 values have the name": lambda out: _edit(
        out, lambda manifest: manifest["values"].append(manifest["values"][0])
    ),
    "but is recomputed as": lambda out: _edit(out, lambda manifest: manifest["values"][0].update(value=0.5)),
    "bound to another file": lambda out: _edit(
        out, lambda manifest: manifest["values"][0].update(file="tables/count.parquet")
    ),
    "is not in the manifest": lambda out: _edit(
        out, lambda manifest: manifest["files"].pop("tables/count.csv")
    ),
    "could not be checked": lambda out: _edit(out, lambda manifest: manifest.pop("settings")),
    "never finished": lambda out: _edit(out, lambda manifest: manifest.pop("files")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_verify_fails(copy, fault):
    FAULTS[fault](copy / "out")
    assert fault in "\n".join(study.verify(copy / "out").faults)


def test_verify_checks_the_inputs_unless_told_not_to(made):
    root, runner = made[0], CliRunner()
    assert runner.invoke(main, ["verify", str(root / "out")]).exit_code == 0
    (root / "weak.npy").rename(root / "moved")
    try:
        failed, passed = (
            runner.invoke(main, ["verify", str(root / "out"), *flag]) for flag in ([], ["--no-inputs"])
        )
    finally:
        (root / "moved").rename(root / "weak.npy")
    assert (failed.exit_code, passed.exit_code) == (1, 0)
    assert "weak.npy cannot be checked" in failed.output
    assert "but not the inputs" in passed.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("subsets =", "subset =", "did you mean 'subsets'"),
        ('"composition"', '"compositon"', "did you mean 'composition'"),
        ('["rsa"]', '["RSA"]', "did you mean 'rsa'"),
        ('["rsa"]', '["absent:score"]', "cannot import absent:score"),
        ("[5]", "5", "sizes must be a list in square brackets, each item a whole number"),
        ("draws = 4", 'gap = ["trained", "contrl"]', "did you mean 'control'"),
        ("[roles]", '[system_groups]\nmine = ["contrl"]\n[roles]', "did you mean 'control'"),
        ("[roles]", '[system_groups]\nbaseline = ["control"]\n[roles]', "rename the group"),
        ("[roles]", "[system_groups]\nmine = []\n[roles]", "needs a list of systems"),
        ("draws = 4", "durations = [50]", "in seconds"),
        ("draws = 4", "threshold = 95", "such as 0.95"),
        ("draws = 4", "max_tokens = 5", "applies only to corpora"),
        ('"untrained"', '"untrained"\nseed = 1', "move seed above"),
        ("deep.npy", "lost.npy", "lost.npy: No such file"),
        ("draws = 4", "draws = ", "line 6"),
    ],
)
def test_a_mistake_is_caught_before_any_work(made, old, new, message):
    (made[0] / "wrong.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(ValueError, match=f"wrong.toml: .*{message}"):
        study.run(made[0] / "wrong.toml", made[0] / "never")
    assert not (made[0] / "never").exists()


def test_every_key_is_documented_and_the_experiments_parse():
    root = Path(__file__).parents[2]
    page = (root / "docs/study.md").read_text("utf-8")
    assert [key for key in vars(parse(TEXT)) if not re.search(rf"`\[?{key}\]?`", page)] == []
    for text in (path.read_text("utf-8") for path in root.glob("experiments/**/*.toml")):
        assert vars(parse(text)).items() >= tomllib.loads(text).items()
    fleurs = parse((root / "experiments/fleurs.toml").read_text("utf-8"))
    assert (len(fleurs.languages), len(fleurs.models) + 1 + 9) == (15, 27)
