"""The plan command, on synthetic files."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rsajax
from experiments import planning
from rsajax.cli._main import main

pytestmark = pytest.mark.usefixtures("quick_compiles", "quick_figures")


@pytest.fixture
def pilot(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)
    truth, labels = rng.normal(size=(16, 3)), [f"s{k}" for k in range(16)]
    models = {"narrow": pd.DataFrame(truth[:, :1], labels), "wide": pd.DataFrame(truth, labels)}
    for name, model in models.items():
        model.add_prefix("x").to_csv(f"{name}.csv", index_label="label")
    pd.DataFrame({"kind": np.arange(16) % 2}, labels).to_csv("kinds.csv", index_label="label")
    pd.DataFrame({"kind": np.arange(16) % 2}).to_csv("listed.csv", index=False)
    people = [pd.DataFrame(truth + rng.normal(size=(16, 3)), labels) for _ in range(5)]
    (found := rsajax.evaluate(models, people, progress=False)).save("pilot")
    return found


def plan(arguments, status=0):
    outcome = CliRunner().invoke(main, ["plan", *arguments.split()], catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def test_power_and_conditions_share_a_folder(pilot):
    text = plan("--from pilot --gap 0.1 --subjects 5,40 --conditions 16,200")
    table = pilot.power([5, 40], [16, 200], -0.1, baseline="wide")
    pd.testing.assert_frame_equal(pd.read_csv("plan/power.csv"), table)
    assert "no number of subjects will do" in text
    plan("--from pilot --select 6 --effort 0.05 --strata kinds.csv --required s3,s5")
    chosen = pd.read_csv("plan/conditions.csv")["condition"].tolist()
    assert {"s3", "s5"} < {*chosen}
    assert sum(int(label[1:]) % 2 for label in chosen) == 3
    plan("--from pilot --system narrow.csv --system wide.csv --select 6 --effort 0.05 --strata listed.csv")
    assert "pilot's own gaps" in plan("--from pilot --subjects 5,40 --conditions 16")
    assert len(pd.read_csv("plan/recovery.csv")) == 2


def test_a_sweep_plans_speakers_and_tokens(pilot, rng):
    planning.spoken("speakers", rng, rsajax.RSA(), 5, 2).save("spoken")
    assert "8 tokens" in plan("--from spoken --gap 0.03 --speakers 5,20 --tokens 2,8")
    assert pd.read_csv("plan/power.csv")["se"].idxmin() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a pilot with --from"),
        ("--select 6", "takes the models as --system"),
        ("--from pilot --tokens 3", "--tokens has no part in the power of this evaluation"),
        ("--from pilot --select 6 --gap 0.1", "--gap has no part in choosing conditions"),
        ("--from pilot --subjects ten", "whole numbers"),
        ("--from pilot --select 6 --strata listed.csv", "a column of labels"),
    ],
)
def test_mistakes(pilot, arguments, message):
    assert message in plan(arguments, status=2)
