"""The benchmark finds what theory says, and flags what is broken."""

import json
import shutil
from itertools import permutations
from unittest.mock import Mock

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.spatial.distance import jensenshannon
from scipy.stats import kendalltau, spearmanr

import rsajax
from rsajax.benchmark import _run, _synthetic
from rsajax.benchmark._classifiers import Classifiers
from rsajax.benchmark._formants import read_speakers
from rsajax.benchmark._grounding import Grounding
from rsajax.benchmark._networks import Networks
from rsajax.benchmark._trials import Trials
from rsajax.cli._main import main
from rsajax.io._folder import Folder
from rsajax.measures._names import MEASURES

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    measures = {name: _run.BUILT_IN[name] for name in ("cka", "cka:debiased=true")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_synthetic, "SUBSETS", 50)
        out = tmp_path_factory.mktemp("benchmark")
        rsajax.benchmark_measures(measures | {"=<b>": _run.sorted_distances}, built_in=False, out=out)
    return out


@pytest.fixture(scope="module")
def table(out):
    return pd.read_csv(out / "measures.csv").set_index(["measure", "task", "case"]).sort_index()


@pytest.mark.full
def test_linear_cka_ignores_rotation_but_not_a_linear_map(table):
    changes = table.loc["cka", "invariance"]
    assert changes.loc[["rotation", "scaling", "translation", "reordering"], "value"].max() < 1e-12
    assert changes.loc["linear map", "low"] > 0.03


@pytest.mark.full
def test_only_debiased_cka_is_near_0_on_independent_wide_data(table):
    case = "24 conditions, 256 features"
    assert table.loc[("cka", "bias", case), "value"] == pytest.approx(256 / (256 + 24), abs=0.005)
    assert abs(table.loc[("cka:debiased=true", "bias", case), "value"]) < 0.02


@pytest.mark.full
def test_a_permutation_test_keeps_its_level(table):
    row = table.loc["cka", "false positives", "independent"]
    assert row["low"] < 0.05 < row["high"]
    assert table.loc[("cka", "power", "50% shared"), "value"] > 0.95


@pytest.mark.full
def test_the_broken_measure_alone_is_flagged_and_its_name_stays_text(table, out):
    assert set(table.dropna(subset="flag").index.get_level_values("measure")) == {"'=<b>"}
    page = (out / "measures.html").read_text("utf-8")
    assert "Flagged: =&lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.full
def test_a_full_disk_leaves_the_earlier_run_whole(out, tmp_path, monkeypatch):
    copy = shutil.copytree(out, tmp_path / "copy")
    monkeypatch.setattr(_run, "_table", lambda *given: pd.DataFrame({"value": [1]}))
    monkeypatch.setattr("rsajax.report._benchmark.write_benchmark", Mock(side_effect=OSError("no space")))
    with pytest.raises(OSError, match="no space"):
        rsajax.benchmark_measures(networks={"tiny": np.arange(24.0).reshape(3, 4, 2)}, out=copy)
    before, after = ({path.name: path.read_bytes() for path in folder.iterdir()} for folder in (out, copy))
    assert after == before


@pytest.mark.full
def test_a_second_writer_is_refused_before_any_training(out, monkeypatch):
    monkeypatch.setattr(_run, "_trained", None)
    with Folder(out, "benchmark", 1).writing(), pytest.raises(ValueError, match="another process"):
        rsajax.benchmark_measures(out=out)


def test_peterson_and_barney_are_as_published():
    """33 men, 28 women and 15 children; the men's mean F1 runs from 270 Hz in heed to 730 Hz in hod."""
    groups = read_speakers()["Peterson & Barney 1952"]
    assert [formants.shape for formants in groups.values()] == [(33, 10, 3), (28, 10, 3), (15, 10, 3)]
    f1 = groups["men"][..., 0].mean(axis=0)
    np.testing.assert_allclose([f1.min(), f1.max()], rsajax.speech.bark(np.array([270, 730])), atol=0.12)


@pytest.mark.parametrize(
    ("body", "remedy"),
    [("numpy.corrcoef(x, y)[0, 1]", "use jax.numpy"), ("x.sum(0)", "must return a scalar")],
)
def test_a_faulty_function_is_refused_before_any_work(tmp_path, monkeypatch, body, remedy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)
    (tmp_path / f"faulty{len(body)}.py").write_text(f"import numpy\ndef f(x, y): return {body}")
    outcome = CliRunner().invoke(main, ["benchmark", "--measure", f"faulty{len(body)}:f", "--out", "out"])
    assert (outcome.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert remedy in outcome.stderr


@pytest.mark.full
def test_cka_finds_the_layers_of_trained_networks_and_the_broken_measure_does_worse(table, out):
    found = table.xs("networks", level="case")["value"]
    assert found["cka", "matching layer"] > 2 / 5  # twice chance
    assert found["cka", "matching layer"] > found["'=<b>", "matching layer"] + 0.1
    assert found["cka", "depth"] > 0.7
    assert json.loads((out / "benchmark.json").read_text("utf-8"))["accuracy"] > 0.8


def test_planted_networks_give_the_planted_answers(rng):
    """Each layer adds noise to the last. In the second network the layers are in reverse."""
    layers, trials = rng.normal(size=(5, 60, 40)).cumsum(axis=0), Trials(rsajax.Bures(), np.zeros(2, int))

    def values(**networks):
        return {row.task: row.value for row in Networks(networks)(trials)}

    same = values(a=layers, b=layers + 0.01)
    assert (same["matching layer"], same["match kept"]) == (1, 1)
    assert same["depth"] > 0.9
    assert values(a=layers, b=layers[::-1])["matching layer"] == pytest.approx(1 / 5)
    uneven = layers * rng.lognormal(size=(5, 60, 1))  # so that a few conditions decide each score
    assert values(a=uneven)["movement"] > 3 * values(a=layers)["movement"]
    with pytest.raises(ValueError, match="needs 3 layers"):
        values(a=layers[:2])


def test_comparing_the_first_units_has_no_power_and_is_flagged():
    def detection(measure):
        return {row.case: row for row in _synthetic.detection(Trials(measure, np.zeros(2, int)))}

    joke = detection(rsajax.make_measure(lambda x, y: jnp.corrcoef(x[:, 0], y[:, 0])[0, 1]))
    sound = detection(rsajax.CKA())
    assert joke["10% shared"].high < sound["10% shared"].low
    assert (joke["50% shared"].flag, sound["50% shared"].flag) == ("misses a strong dependence", "")


@pytest.fixture
def planted(rng):
    """Nine networks of three trainings, on 24 tokens of 6 vowels."""
    layers = rng.normal(size=(3, 1, 24, 3)).repeat(3, axis=0) + 1.5 * rng.normal(size=(9, 1, 24, 3))
    kinds = {"kind": np.repeat(["plain", "shortcut", "shortcut"], 3), "level": np.repeat([0, 0.5, 1], 3)}
    trainings = pd.DataFrame(kinds).assign(accuracy=rng.random(9))
    return Classifiers(trainings, rng.dirichlet(np.ones(6), (9, 5)), layers, np.arange(24) % 6)


@pytest.mark.parametrize(("measure", "sign"), [(rsajax.LinearRegression(), 1), (rsajax.Bures(), -1)])
def test_the_tests_of_behaviour_and_training_are_their_definitions(measure, sign, planted, rng):
    x, said, accuracy = planted.layers[:, 0], planted.predictions, planted.trainings["accuracy"]
    alike = {(i, j): round(sign * float(measure(x[i], x[j])), 9) for i, j in permutations(range(9), 2)}
    apart = {
        "accuracy": [abs(accuracy[i] - accuracy[j]) for i, j in alike],
        "predictions": [np.mean(jensenshannon(said[i], said[j], axis=1) ** 2) for i, j in alike],
    }
    expected = {case: -spearmanr([*alike.values()], values).statistic for case, values in apart.items()}
    expected["shortcut"] = np.mean(
        [alike[i, j] > alike[i, k] for i, j, k in permutations(range(9), 3) if i // 3 == j // 3 != k // 3]
    )
    rows = list(Grounding(planted, rng)(Trials(measure, np.zeros(2, int))))
    assert {row.case: row.value for row in rows} == pytest.approx(expected)
    assert all(row.low < row.value < row.high for row in rows)


def test_ranks_and_the_orders_that_halves_keep_are_their_definitions(planted, rng):
    grounding, values = Grounding(planted, rng), rng.random((5, 3, 17))
    assert all(not {*a % 6} & {*b % 6} for a, b in grounding._halves.reshape(8, 2, 12))
    values[0] += 1
    table = pd.DataFrame([row for rows in grounding.rankings(values) for row in rows])
    table = table.set_index(["task", "case"]).sort_index(kind="stable").drop(columns="flag")
    assert table.loc["rank", "all tests"].iloc[0].tolist() == [1, 1, 1]
    assert table.loc["rank", "accuracy"]["value"].tolist() == [*(-values[:, 0, 0]).argsort().argsort() + 1]
    tau = np.mean([kendalltau(*values[:, 0, half : half + 2].T).statistic for half in range(1, 17, 2)])
    assert table.loc["order kept", "accuracy"]["value"].mean() == pytest.approx((1 + tau) / 2)


@pytest.mark.full
def test_each_training_leaves_its_mark_and_cka_follows_the_predictions(table, out):
    trainings = pd.DataFrame(json.loads((out / "benchmark.json").read_text("utf-8"))["trainings"])
    assert (trainings["accuracy"][2::2] < trainings["accuracy"][0] - 0.05).all()
    assert table.loc[("cka", "behaviour", "predictions"), "low"] > 0
    assert table.loc[("cka", "training", "augmentation"), "low"] > 0.5
    assert "ranks first of 3" in (out / "measures.html").read_text("utf-8")


def test_every_measure_is_in_the_whole_benchmark():
    names = {name.partition(":")[0] for name in _run._chosen(None, "all")}
    assert names == {*MEASURES, _run.CONTROL} - {"ridge"}
