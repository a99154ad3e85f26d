"""Power from a pilot, and intervals for ranks. Data are synthetic, but for the 92 images."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rsajax
from experiments import planning
from rsajax.statistics._ranks import rank_table

QUIET, RSA = {"progress": False}, rsajax.RSA()


@pytest.fixture
def sides(rng):
    truth = rng.normal(size=(20, 4))
    people = truth * np.exp(0.5 * rng.normal(size=(6, 1, 4))) + 0.7 * rng.normal(size=(6, 20, 4))
    return {"a": truth[:, :3], "b": truth[:, 2:]}, people


def test_over_subjects_alone_it_is_the_power_of_a_paired_t_test(sides):
    pilot = rsajax.evaluate(*sides, over="subjects", **QUIET)
    table, deviation = pilot.power([4, 30], gap=0.1, alpha=0.01), pilot.by_subject().eval("a - b").std()
    se, df = deviation / np.sqrt([4, 30]), np.array([3, 29])
    critical = stats.t.isf(0.005, df)
    np.testing.assert_allclose(table["se"], se)
    np.testing.assert_allclose(table["power"], stats.nct.sf(critical, df, 0.1 / se))
    np.testing.assert_allclose(stats.nct.sf(critical, df, table["detectable"] / se), 0.8)
    np.testing.assert_allclose(table["se_high"], se * np.sqrt(5 / stats.chi2.ppf(0.025, 5)), rtol=0.02)
    assert table["power_limit"].tolist() == [1, 1]
    assert set(table["double"]) == {"subjects"}


@pytest.mark.parametrize("over", [("subjects", "conditions"), "conditions"])
@pytest.mark.parametrize("measure", ["rsa", "cka", "procrustes", "bures"])
def test_the_pilot_foretells_its_own_error(sides, measure, over):
    pilot = rsajax.evaluate(*sides, measure, over=over, **QUIET)
    columns = ["gap", "se"]
    np.testing.assert_allclose(pilot.power(6, 20)[columns], pilot.gaps()[columns], rtol=0.02)


def test_a_grid_has_limits_and_says_what_to_add(sides, tmp_path):
    (pilot := rsajax.evaluate(*sides, **QUIET)).save(tmp_path)
    table = pilot.power([6, 12, 5000], [20, 400], 0.1)
    pd.testing.assert_frame_equal(table, rsajax.load_result(tmp_path).power([6, 12, 5000], [20, 400], 0.1))
    power, limit = (table[name].to_numpy().reshape(3, 2) for name in ("power", "power_limit"))
    assert (np.diff(power, axis=0) > 0).all()
    np.testing.assert_allclose(limit, power[[2, 2, 2]], atol=0.01)
    assert limit[0, 0] < 0.8 < limit[0, 1]
    assert table["double"][[1, 4]].tolist() == ["subjects", "conditions"]
    assert ((table["power_low"] <= table["power"]) & (table["power"] <= table["power_high"])).all()


def test_the_pilots_own_gap_leaves_more_unsure(sides):
    pilot = rsajax.evaluate(*sides, **QUIET)
    own, given = (pilot.power(20, 60, gap).iloc[0] for gap in (None, pilot.gaps()["gap"][0]))
    assert own["power"] == pytest.approx(given["power"])
    assert own["power_low"] < given["power_low"] / 2


def test_a_lead_by_a_distance_is_a_negative_gap(sides):
    pilot = rsajax.evaluate(*sides, "bures", **QUIET)
    table, mirrored = pilot.power(12, 40, 0.1, baseline="b"), pilot.power(12, 40, -0.1, baseline="a")
    assert [table["gap"][0], mirrored["gap"][0]] == [-0.1, 0.1]
    assert table["power"][0] == pytest.approx(mirrored["power"][0])


def test_a_gap_without_a_test_has_no_power(sides):
    table = rsajax.evaluate(*sides, rsajax.Procrustes(rank=2), **QUIET).power(12, 40, 0.1)
    assert table[["power", "power_low", "power_limit", "detectable"]].isna().all(axis=None)


def test_fitted_and_identical_models(sides):
    models, people = sides
    pilot = rsajax.evaluate(
        {"layers": models, "a": models["a"], "copy": models["a"]}, people, draws=20, **QUIET
    )
    table = pilot.power(6, 20, 0.1)
    np.testing.assert_allclose(table["se"], pilot.gaps()["se"], rtol=0.15, atol=1e-9)
    assert table["power"][2] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": [1]}, "each number of subjects"),
        ({"subjects": []}, "each number of subjects"),
        ({"conditions": [40]}, "says nothing of other numbers of conditions"),
        ({"gap": 0}, "smallest that you care about"),
        ({"alpha": 5}, "level of the test"),
        ({"baseline": "c"}, "unknown system"),
    ],
)
def test_bad_plans_are_refused(sides, options, message):
    with pytest.raises(ValueError, match=message):
        rsajax.evaluate(*sides, over="subjects", **QUIET).power(**options)


def test_pilots_foretell_the_power_of_studies_three_times_their_size(rng):
    run = partial(planning.study, "distortion", rng, RSA)
    (row,) = planning.foretold(run, [(4, 16), (12, 48)], 50, 25).to_dict("records")
    assert 0.3 < row["true"] < 0.95
    assert abs(row["forecast"] - row["true"]) < 0.2  # so few studies are good to about 0.1
    assert row["covered"] >= 0.8


@pytest.mark.full
def test_real_pilots_foretell_the_errors_of_all(rng, data):
    models = rsajax.read_input(data / "rdm92/92_modelRDMs.mat")
    people = rsajax.read_input(data / "rdm92/algonauts/fmri_IT_RDMs.npz").distances
    assert planning.real_pilots(rng, models, people, RSA, 5)["median error"] < 0.25


@pytest.mark.parametrize(
    ("world", "designs"), [("speakers", [(8, 4), (8, 12)]), ("tokens", [(1, 10), (1, 30)])]
)
def test_a_sweep_foretells_the_error_with_more_tokens(rng, world, designs):
    run = partial(planning.spoken, world, rng, RSA)
    found = [run(*designs[0]).power(*designs[1], 0.03)["se"][0] for _ in range(8)]
    assert np.mean(found) == pytest.approx(
        np.mean([run(*designs[1]).gaps()["se"][0] for _ in range(8)]), rel=0.2
    )


@pytest.mark.parametrize(("habits", "noise", "ratio"), [(0.3, 0, 1), (0, 0.3, 0.5)])
def test_more_tokens_remove_only_their_own_noise(rng, habits, noise, ratio, tmp_path):
    (labels, who, _), means = np.indices((8, 30, 4)).reshape(3, -1), rng.normal(size=(8, 3))
    values = (
        means[labels] + habits * rng.normal(size=(8, 30, 3))[labels, who] + noise * rng.normal(size=(960, 3))
    )
    systems = {"a": rsajax.Tokens(values[:, :2], labels, who), "b": rsajax.Tokens(values[:, 1:], labels, who)}
    rsajax.sweep(systems, means, measures="cka", resample=rsajax.Bootstrap(200), out=tmp_path, **QUIET)
    pilot = rsajax.load_result(tmp_path)
    se = pilot.power([30, 120], [4, 16], 0.05)["se"] / pilot.gaps()["se"][0]
    np.testing.assert_allclose(se, [1, ratio, 0.5, ratio / 2], rtol=0.3)
    assert se[0] == pytest.approx(1)


def test_a_sweep_says_only_what_its_draws_show(rng, sides):
    with pytest.raises(ValueError, match="a pilot for tokens is a sweep with resample"):
        rsajax.sweep(sides[0], sides[1][0], **QUIET).power()
    with pytest.raises(ValueError, match="no draws of tokens within speakers"):
        planning.spoken("speakers", rng, RSA, 6, 1).power(tokens=[2])
    with pytest.raises(ValueError, match="drew no clusters"):
        planning.spoken("tokens", rng, RSA, 1, 6).power(speakers=[2])


def test_ranks_allow_for_each_systems_own_gaps_or_for_all():
    # The pairs are ab, ac, ad, bc, bd and cd. The order is b, a, c, and d has no score.
    leads, p = np.array([-1, 1, np.nan, 2, np.nan, np.nan]), [0.3, 0.02, np.nan, 0.02, np.nan, np.nan]
    table = rank_table(list("abcd"), leads, p, joint=False)
    assert table["system"].tolist() == list("bacd")
    assert table["rank"].fillna(0).tolist() == [1, 2, 3, 0]
    assert table[["low", "high"]].to_numpy().tolist() == [[1, 3], [1, 3], [3, 4], [1, 4]]
    assert table["may_be_best"].tolist() == [True, True, False, True]
    assert rank_table(list("abcd"), leads, p, joint=True)["may_be_best"].all()


@pytest.mark.parametrize("measure", ["rsa", "bures"])
def test_a_clear_winner_is_the_only_possible_best(rng, measure):
    truth, other, *noise = rng.normal(size=(8, 30, 3))
    people = truth + np.array(noise) / 4
    ranks = rsajax.evaluate({"other": other, "true": truth}, people, measure, **QUIET).ranks()
    assert ranks.to_numpy().tolist() == [["true", 1, 1, 1, True], ["other", 2, 2, 2, False]]
    assert rsajax.evaluate(truth, people, **QUIET).ranks().to_numpy()[0, 1:].tolist() == [1, 1, 1, True]


def test_rank_intervals_cover_near_ties(rng):
    found = planning.rank_coverage(rng, RSA, planning.RANKED["nearly tied"], 20)
    assert min(found["least coverage"], found["best in the set"]) >= 0.9
