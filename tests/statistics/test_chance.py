"""Systems are compared above chance, and less the luck of their layers. All data are synthetic."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

import rsajax
from experiments.calibration import gram_cosine
from experiments.worlds import embedded, scatter
from rsajax.measures._names import MEASURES
from rsajax.sampling._pilots import chance_orders
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")


def unrelated(rng, n=15):
    return {"wide": rng.normal(size=(n, 300)), "narrow": rng.normal(size=(n, 2))}, rng.normal(size=(n, 6))


def kappa(x, y, measure=definitions.procrustes):
    chance = np.mean([measure(x, y[order]) for order in chance_orders(len(y), 64)])
    return chance, (measure(x, y) - chance) / (1 - chance)


def test_a_gap_is_of_the_shares_of_the_room_above_chance(rng, each_backend):
    models, y = unrelated(rng)
    chance, above = np.transpose([kappa(x, y) for x in models.values()])
    swept = rsajax.sweep(models, y, measures="procrustes")
    for found in (swept, rsajax.evaluate(models, [y, y], "procrustes")):
        assert_close(found.scores()[["chance", "above_chance"]].T, [chance, above])
        assert_close(found.gaps()["gap"], [above[0] - above[1]])
        assert_close(found.gaps(raw=True)["gap"], -found.scores()["score"].diff()[1:])
    (marks,) = (item for item in rsajax.plot.scores(swept).collections if item.get_label() == "chance")
    assert_close(marks.get_offsets()[:, 0].data, chance[np.argsort(-above)])


@pytest.mark.parametrize(
    ("measure", "debiased"),
    [
        (rsajax.CKA(), rsajax.CKA(debiased=True)),
        (rsajax.DistanceCorrelation(), rsajax.DistanceCorrelation(debiased=True)),
        (rsajax.RSA(statistic="cosine"), rsajax.RSA(statistic="pearson")),
        (rsajax.RSA(), rsajax.RSA()),
    ],
    ids=str,
)
def test_a_measure_with_a_centred_form_is_compared_by_that(rng, measure, debiased):
    (models, y), columns = unrelated(rng), ["gap", "se", "low", "high", "p"]
    resample = rsajax.Bootstrap(9, over="conditions")
    ours, theirs = (rsajax.sweep(models, y, measures=m, resample=resample) for m in (measure, debiased))
    assert_close(ours.scores()["score"], [measure(x, y) for x in models.values()])
    assert_close(ours.scores()["above_chance"], theirs.scores()["score"])
    assert_close(ours.gaps()[columns], theirs.gaps()[columns])
    assert_close(
        rsajax.evaluate(models, y, measure, over="conditions").gaps()[columns], theirs.gaps()[columns]
    )


def test_chance_is_near_the_mean_over_all_orders_for_each_size_and_named_inventory(rng):
    (models, y), named = unrelated(rng, 7), [0, 2, 3, 6]
    result = rsajax.sweep(models, y, measures="cka", sizes=[3], inventories={"four": named})

    def exact(x, subsets):
        return np.mean(
            [definitions.cka(x[[*rows]], y[[*order]]) for rows in subsets for order in permutations(rows)]
        )

    tables = {"subsets": list(combinations(range(7), 3)), "four": [named]}
    for row in result.scores().query("inventory != 'full'").itertuples():
        assert row.chance == pytest.approx(exact(models[row.system], tables[row.inventory]), abs=0.04)


@pytest.mark.parametrize("measure", ["cka", "procrustes", "bures", gram_cosine])
def test_kept_and_summarised_gaps_agree(rng, measure, each_backend):
    models, y = unrelated(rng, 9)
    models["deep"] = y + rng.normal(size=(4, 9, 6))
    options = {"measures": measure, "sizes": [5], "subsets": 60, "inventories": {"five": range(5)}}
    for raw in (False, True):
        kept, summarised = (rsajax.sweep(models, y, keep=keep, raw=raw, **options) for keep in (True, False))
        columns = ["gap", "std", "wins", "percentile", "optimism"]
        assert_close(summarised.gaps("narrow")[columns], kept.gaps("narrow")[columns])
        for table in ("effects", "extremes"):
            pd.testing.assert_frame_equal(*(getattr(found, table)("narrow") for found in (kept, summarised)))
        with pytest.raises(ValueError, match="did not follow that gap"):
            summarised.gaps(raw=not raw)


def test_a_gap_over_subsets_is_a_line_of_each_score(rng):
    models, y = unrelated(rng)
    result = rsajax.sweep(models, y, measures="procrustes", sizes=[5], subsets=30)
    chance = result.scores().query("n_conditions == 5")["chance"].to_numpy()[:, None]
    scores = result.to_frame().query("n_conditions == 5")["score"].to_numpy().reshape(2, -1)
    gaps = np.subtract(*(scores - chance) / (1 - chance))
    assert_close(result.gap("wide", "narrow").query("n_conditions == 5")["gap"], gaps)
    assert_close(result.gaps()["wins"][1], np.mean(gaps > 0))


@pytest.mark.parametrize("name", [*(name for name in MEASURES if name != "ridge"), "own"])
def test_width_alone_wins_about_half_of_the_subsets(name):
    rng, wins = np.random.default_rng(1), []
    for _ in range(6):
        models = {"wide": rng.normal(size=(40, 8)), "narrow": rng.normal(size=(40, 2))}
        measure = gram_cosine if name == "own" else name
        result = rsajax.sweep(models, rng.normal(size=(40, 3)), measures=measure, sizes=[12], subsets=40)
        wins.append(result.gaps()["wins"][1])
    assert 0.3 < np.mean(wins) < 0.7


def test_cka_does_not_punish_the_wider_of_two_equal_systems(rng):
    """These distortions give both the same true CKA. Subtracting chance alone would favour the narrow one."""
    gaps = []
    for _ in range(25):
        truth = scatter(rng, 1, 30, 4)
        models = {"narrow": embedded(rng, truth, 0.8, 4), "wide": embedded(rng, truth, 3.2, 300)}
        result = rsajax.sweep(models, embedded(rng, truth, 0.3, 4), measures="cka", sizes=[10], subsets=50)
        gaps.append(result.gaps()["gap"])
    assert np.abs(np.mean(gaps, axis=0)).max() < 0.06


@pytest.mark.parametrize("measure", ["cka", "procrustes"])
def test_wide_noise_is_no_best_layer_best_match_or_leader(rng, measure):
    y = rng.normal(size=(20, 30))
    layers = {"noise": rng.normal(size=(20, 300)), "related": y[:, :6]}
    assert rsajax.sweep({"x": layers}, y, measures=measure).scores(raw=True)["layer"][0] == "noise"
    assert rsajax.sweep({"x": layers}, y, measures=measure).scores()["layer"][0] == "related"
    assert rsajax.sweep(layers, y, measures=measure).ranking()["system"][0] == "related"
    assert rsajax.evaluate({"x": layers}, [y, y], measure, draws=9).weights("x").idxmax() == "related"
    evaluation = rsajax.evaluate(layers, [y, y], measure)
    assert evaluation.orders(subsets=20, simulations=0)["system"][0] == "related"
    maps = rsajax.pairwise(y, layers, measure, size=12, subsets=30)
    assert maps["above_chance"].idxmax(axis=1).item() == maps["wins"].idxmax(axis=1).item() == "related"


def test_a_copy_of_the_reference_always_leads(rng):
    y = rng.normal(size=(12, 40)) / np.arange(1, 41) ** 0.3
    ranking = rsajax.sweep(
        {"part": y[:, :3], "copy": y}, y, measures=["cka", "procrustes", "bures"]
    ).ranking()
    assert_close(ranking.query("rank == 1")["above_chance"], [1, 1, 1], 1e-6)


def test_optimism_is_what_a_layer_chosen_on_one_half_loses_on_the_other(rng):
    y = rng.normal(size=(16, 2))
    systems = {"deep": y + rng.normal(size=(6, 16, 2)), "flat": y + rng.normal(size=(16, 2))}
    halves = definitions.subset_scores("rsa", systems["deep"], y, chance_orders(16, 32).reshape(64, 8))
    whole, luck = rsajax.rsa(systems["deep"], y), halves - halves.mean(axis=1, keepdims=True)
    held_out = [(whole + luck[:, k ^ 1])[np.argmax(whole + luck[:, k])] for k in range(64)]
    result = rsajax.sweep(systems, y, measures="rsa", resample=rsajax.Bootstrap(5, over="conditions"))
    chosen, raw, named = (
        result.gaps(**how).iloc[0] for how in ({}, {"raw": True}, {"layers": {"deep": whole.argmax()}})
    )
    assert whole.max() > np.mean(held_out)
    assert_close(chosen["gap"], np.mean(held_out) - rsajax.rsa(systems["flat"], y))
    assert_close([raw["gap"], named["gap"]], [chosen["gap"] + chosen["optimism"]] * 2)
    assert_close([chosen["low"], chosen["high"]], [named["low"] - chosen["optimism"], named["high"]])


def test_many_equal_layers_win_half_of_the_subsets(rng):
    wins = []
    for _ in range(40):
        plane = scatter(rng, 1, 40, 2)
        systems = {
            "deep": embedded(rng, np.stack([plane] * 25), 0.7, 30),
            "flat": embedded(rng, plane, 0.7, 30),
        }
        result = rsajax.sweep(systems, plane, measures="rsa", sizes=[20], subsets=100)
        wins.append([result.gaps(raw=raw)["wins"][1] for raw in (False, True)])
    allowed, raw = np.mean(wins, axis=0)
    assert 0.38 < allowed < 0.62 < 0.75 < raw


def test_the_seed_and_a_third_system_move_no_gap(rng):
    models, y = unrelated(rng)
    first = rsajax.sweep(models, y, measures="procrustes").gaps()["gap"][0]
    assert_close(
        rsajax.sweep(models | {"third": y}, y, measures="procrustes", seed=7).gaps()["gap"][0], first
    )


def test_the_units_of_a_distance_change_no_p(rng):
    truth = rng.normal(size=(12, 3))
    models, people = truth + rng.normal(size=(2, 12, 3)), truth + rng.normal(size=(4, 12, 3))

    def p_values(unit):
        found = rsajax.evaluate(dict(enumerate(unit * models)), unit * people, "bures")
        test = rsajax.permutation_test(unit * models[0], unit * truth, "bures", permutations=99)
        return [*found.scores()["p"], *found.gaps()["p"], test.p]

    assert_close(p_values(1e-13), p_values(1), 1e-6)


def test_unpooled_tokens_and_many_rows_have_chance_levels_too(rng):
    for n, protocol in ((60, rsajax.Protocol(aggregate=None)), (300, None)):
        models, y = unrelated(rng, n)
        side = (lambda values, n=n: rsajax.Tokens(values, np.arange(n) % 6)) if protocol else np.asarray
        options = {"measures": ["cka", "procrustes"], "sizes": [4], "subsets": 30, "protocol": protocol}
        scores = rsajax.sweep({name: side(x) for name, x in models.items()}, side(y), **options).scores()
        assert_close(scores["chance"], scores["score"], 0.08)


def test_a_copy_leads_by_a_users_measure_that_states_no_bounds(rng):
    """Less chance alone, ten times the reference would have the least error."""
    y, error = (
        rng.normal(size=(12, 3)),
        rsajax.make_measure(lambda x, y: ((x - y) ** 2).mean(), higher_is_better=False),
    )
    ranking = rsajax.sweep({"tenfold": 10 * y, "shifted": y + 1, "copy": y}, y, measures=error).ranking()
    assert (ranking["system"][0], ranking["above_chance"][0]) == ("copy", pytest.approx(1))


@pytest.mark.parametrize("measure", ["gulp", "cca"])
def test_a_measure_that_whitens_gives_no_p_between_unequal_widths(rng, measure):
    y = rng.normal(size=(30, 4))
    models = {name: embedded(rng, y, 1, width) for name, width in {"a": 4, "b": 4, "wide": 18}.items()}
    resample = rsajax.Bootstrap(2, over="conditions")
    for found in (
        rsajax.sweep(models, y, measures=measure, resample=resample),
        rsajax.evaluate(models, y, measure, over="conditions"),
    ):
        assert found.gaps()["p"].isna().tolist() == [False, True, True]
        assert found.gaps()["withheld"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("measure", [rsajax.SVCCA(), rsajax.Procrustes(rank=2)], ids=repr)
def test_a_measure_with_a_rank_gives_no_p_for_new_conditions(rng, measure):
    """Its chance levels are alike at any width, and yet the wider system's components are further off."""
    y = rng.normal(size=(30, 4))
    models = {name: embedded(rng, y, 1, width) for name, width in {"narrow": 4, "wide": 60}.items()}
    people = embedded(rng, np.stack([y] * 3), 1, 4)
    for found in (
        rsajax.sweep(models, y, measures=measure, resample=rsajax.Bootstrap(2, over="conditions")),
        rsajax.evaluate(models, people, measure),
    ):
        row = found.gaps().iloc[0]
        assert row[["gap", "se"]].notna().all()
        assert row[["low", "high", "p"]].isna().all()
        assert "top components" in row["withheld"]
    assert np.isnan(rsajax.gap_interval(models["narrow"], y, measure, baseline=models["wide"]).p)
    for_these_conditions = rsajax.evaluate(models, people, measure, over="subjects").gaps()
    assert for_these_conditions["p"].notna().all()
    assert "withheld" not in for_these_conditions


@pytest.mark.parametrize("n", [4, 5, 7])
def test_the_luck_of_a_layer_never_takes_it_below_the_mean_layer(rng, n):
    """Three conditions have a Spearman's ρ of ±0.5 or ±1, so their scores stray more than all n could."""
    y = rng.normal(size=(n, 2))
    result = rsajax.sweep({"deep": embedded(rng, np.stack([y] * 13), 1, 8), "flat": y}, y, measures="rsa")
    layers = result.summary().query("system == 'deep'")["mean"]
    assert 0 < result.gaps()["optimism"][0] <= layers.max() - layers.mean() + 1e-12
