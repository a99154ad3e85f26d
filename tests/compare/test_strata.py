from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from rsatoolbox import rdm as peer
from scipy.spatial.distance import pdist

import rsajax
from rsajax.sampling._strata import orders_within
from tests import definitions
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")
KINDS = np.array(list("abcabcabcabcaabb"))
LABELS = [f"s{k}" for k in range(16)]  # whose sorted order is another


@pytest.fixture
def sides(rng):
    truth = rng.normal(size=(16, 3))
    models = {"good": truth + 0.4 * rng.normal(size=(16, 3)), "wide": truth @ rng.normal(size=(3, 9))}
    return models, truth + 0.6 * rng.normal(size=(3, 16, 3))


def parts(table):
    for (stratum, inventory), rows in table.groupby(["stratum", "inventory"]):
        yield np.flatnonzero((stratum == KINDS) == (inventory == "within")), rows


@pytest.mark.sampled(3)
@pytest.mark.parametrize("measure", ["rsa", "cka", "procrustes"])
def test_a_row_is_the_evaluation_of_those_conditions_alone(sides, measure, tmp_path):
    models, people = sides
    rsajax.evaluate(models, people, measure, strata=KINDS).save(tmp_path / "run")
    found = rsajax.load_result(tmp_path / "run")
    for (kept, scores), (_, gaps) in zip(
        parts(found.by_stratum()), parts(found.by_stratum("wide")), strict=True
    ):
        alone = rsajax.evaluate({name: x[kept] for name, x in models.items()}, people[:, kept], measure)
        assert_close(
            scores[["score", "low", "p", "p_ceiling"]], alone.scores()[["score", "low", "p", "p_ceiling"]]
        )
        assert_close(scores[["ceiling_lower", "ceiling_upper"]].iloc[0], alone.ceiling)
        assert_close(gaps[["gap", "low", "p"]], alone.gaps()[["gap", "low", "p"]])
        assert_close(gaps["change"], alone.gaps()["gap"] - found.gaps()["gap"])
    chosen = rsajax.evaluate(models, people, measure, conditions=kept[::-1])
    pd.testing.assert_frame_equal(chosen.scores(), alone.scores())


@pytest.mark.parametrize("over", ["tokens", "conditions"])
def test_a_row_is_the_sweep_of_those_conditions_alone(sides, rng, over, tmp_path):
    models, (y, *_) = sides
    labels, noise = np.arange(16).repeat(4), 0.3 * rng.normal(size=(2, 64, 3))
    values = {"deep": models["good"][labels] + noise, "flat": models["wide"][labels]}

    def swept(kept, **more):
        taken = np.isin(labels, kept)
        systems = {name: rsajax.Tokens(x[..., taken, :], labels[taken]) for name, x in values.items()}
        resample = rsajax.Bootstrap(20, over=over)
        reference = rsajax.Tokens(y[labels][taken], labels[taken])
        return rsajax.sweep(systems, reference, measures=["rsa", "cka"], resample=resample, **more)

    found = swept(range(16), strata=KINDS, permutations=9, sizes=[5], subsets=9, out=tmp_path / "run")
    assert set(found.scores()["inventory"]) == {"full", "subsets"}
    for kept, rows in list(parts(found.by_stratum("flat")))[:2]:
        assert_close(rows[["layer", "gap", "low", "p"]], swept(kept).gaps()[["layer", "gap", "low", "p"]])


def test_the_percentile_is_among_subsets_of_that_size(sides):
    models, people = sides
    rows = (
        rsajax.evaluate(models, people, strata=KINDS).by_stratum("wide").set_index(["stratum", "inventory"])
    )
    every = np.array(list(combinations(range(16), 4)))
    gaps = np.subtract(*(rsajax.score_subsets(x, people, every, "rsa").mean(axis=0) for x in models.values()))
    share = np.mean(gaps < rows["gap"]["c", "within"])
    assert rows["percentile"]["c", "within"] == pytest.approx(100 * share, abs=4)
    assert rows["p_random"]["c", "within"] == pytest.approx(2 * min(share, 1 - share), abs=0.08)
    assert (rows["p_random_corrected"] >= rows["p_random"]).all()


@pytest.mark.parametrize("measure", [rsajax.RSA(), rsajax.ShapeMetric()], ids=repr)
def test_a_sweep_and_an_evaluation_place_a_stratum_alike(sides, measure):
    models, (y, *_) = sides
    first = rsajax.sweep(models, y, measures=measure, strata=KINDS).by_stratum("wide")
    second = rsajax.evaluate(models, y, measure, over="conditions", strata=KINDS).by_stratum("wide")
    assert_close(first["percentile"], second["percentile"])


def test_every_form_of_strata_gives_one_table(sides):
    models, (y, *_) = sides
    frames, by_label = {name: pd.DataFrame(x, LABELS) for name, x in models.items()}, pd.Series(KINDS, LABELS)
    described = peer.RDMs(pdist(y)[None], pattern_descriptors={"label": LABELS, "kind": list(KINDS)})
    coordinates = {"item": LABELS, "kind": ("item", KINDS)}
    forms = [
        (pd.DataFrame(y, LABELS), strata)
        for strata in (list(KINDS), by_label, dict(by_label), by_label.to_frame(), pd.Series(KINDS))
    ]
    forms += [(pd.DataFrame(y, LABELS)[::-1], {kind: by_label.index[kind == KINDS] for kind in "abc"})]
    forms += [(described, "kind"), (xr.DataArray(y, coordinates, ("item", "feature")), "kind")]
    for reference, strata in forms:
        table = rsajax.sweep(frames, reference, measures="rsa", strata=strata).by_stratum()
        for kept, rows in parts(table):
            assert_close(rows["score"], [definitions.rsa(x[kept], y[kept]) for x in models.values()])


def test_a_small_stratum_has_empty_rows_and_inventories_have_theirs(sides):
    models, people = sides
    strata = pd.DataFrame({"kind": KINDS, "pair": ["yes"] * 2 + [None] * 14})
    found = rsajax.evaluate(models, people, strata=strata, inventories={"first": range(5)})
    table = found.by_stratum().set_index(["system", "stratum", "inventory"]).sort_index().loc["good"]
    assert table.loc["pair: yes", "n_conditions"].tolist() == [2, 14]
    assert table.loc["pair: yes", "score"].isna().tolist() == [True, False]
    assert_close(table["score"]["first", "within"], rsajax.rsa(models["good"][:5], people[:, :5]).mean())


def test_a_fitted_model_is_fitted_again_in_each_part(sides):
    models, people = sides
    found = rsajax.evaluate({"sum": rsajax.Weighted(models)}, people, strata=KINDS, draws=10).by_stratum()
    kept = np.flatnonzero(KINDS != "c")
    alone = rsajax.evaluate(rsajax.Weighted([x[kept] for x in models.values()]), people[:, kept], draws=10)
    assert_close(found["score"][-2:], [np.nan, alone.scores()["score"][0]])


@pytest.mark.parametrize(("sizes", "count"), [((3, 2, 1), 12), ((5, 4), 2001)])
def test_orders_stay_within_strata_and_are_uniform(sizes, count):
    blocks = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    orders = orders_within(np.zeros(2, np.uint32), blocks, 2000).between(0, 2001)
    assert len(orders) == count
    assert (orders[0] == range(len(blocks))).all()
    assert (blocks[orders] == blocks).all()
    assert (np.sort(orders) == range(len(blocks))).all()
    shares = np.array([np.bincount(column, minlength=len(blocks)) for column in orders.T]) / count
    assert_close(shares, (blocks == blocks[:, None]) / np.bincount(blocks)[blocks], 0.04)


def test_shuffling_within_classes_shows_what_the_classes_alone_explain(rng, tmp_path):
    classes = np.arange(60) % 4
    x, y = (5 * np.eye(4)[classes] + rng.normal(size=(60, 4)) for _ in range(2))
    assert rsajax.permutation_test(x, y, permutations=99).p == 0.01
    test = rsajax.permutation_test(x, y, permutations=99, strata=classes)
    maps = rsajax.pairwise(x, y, "rsa", permutations=99, strata=classes).iloc[0].droplevel(1)
    scores = rsajax.sweep(x, y, measures="rsa", permutations=99, strata=classes).scores()
    assert test.p == maps["p"] == scores["p"][0] > 0.05
    assert_close(maps["chance"], test.null[1:].mean())
    assert abs(maps["above_chance"]) < 0.2 < 0.4 < maps["score"]
    few = rsajax.sweep(
        x[:8], y[:8], measures="rsa", permutations=99, strata=classes[:8], out=tmp_path / "run"
    )
    exact = rsajax.permutation_test(x[:8], y[:8], strata=classes[:8])
    assert (exact.exact, len(exact.null), exact.p) == (True, 16, few.scores()["p"][0])


def test_unpooled_tokens_are_shuffled_within_the_strata_of_their_categories(rng, tmp_path):
    labels = np.arange(48) % 12
    x, y = (rsajax.Tokens(9 * np.eye(2)[labels % 2] + rng.normal(size=(48, 2)), labels) for _ in range(2))
    options = {"protocol": rsajax.Protocol(aggregate=None), "permutations": 19, "strata": np.arange(12) % 2}
    assert rsajax.pairwise(x, y, **options)["chance"].iloc[0, 0] > 0.9
    table = rsajax.sweep(x, y, measures="cka", **options, out=tmp_path / "run").by_stratum()
    assert_close(table["score"][0], definitions.cka(x.values[::2], y.values[::2]))


@pytest.mark.parametrize("keep", [True, False])
def test_balanced_subsets(sides, keep, tmp_path):
    models, (y, *_) = sides
    options = {"sizes": [7, 14], "subsets": 300, "strata": KINDS, "balanced": True, "keep": keep}
    result = rsajax.sweep(models, y, measures=["rsa", "cka"], **options, out=tmp_path / "run")
    subsets = result.subsets(7)
    shapes = Counter(tuple(np.sum(KINDS[row] == kind) for kind in "abc") for row in subsets)
    assert shapes.keys() == {(3, 2, 2), (2, 3, 2), (2, 2, 3)}
    assert min(shapes.values()) > 70
    assert len(np.unique(subsets, axis=0)) > 280
    assert {tuple(Counter(sorted(KINDS[row])).values()) for row in result.subsets(14)} == {(5, 5, 4)}
    assert_close(result.scores()["mean"][1], rsajax.score_subsets(models["good"], y, subsets, "rsa").mean())


def test_a_named_inventory_has_a_ranking_of_its_own(rng):
    y, spoilt = rng.normal(size=(12, 2)), np.arange(12)[:, None] > 4
    systems = {
        "even": y + 0.5 * rng.normal(size=y.shape),
        "partly": y + 9 * spoilt * rng.normal(size=y.shape),
    }
    table = rsajax.sweep(systems, y, measures="rsa", inventories={"start": range(5)}).ranking()
    assert table[["inventory", "system"]].to_numpy().tolist() == [
        ["full", "even"],
        ["full", "partly"],
        ["start", "partly"],
        ["start", "even"],
    ]
    assert table["score"][2] == pytest.approx(1)
    assert table["wins"].isna().all()


def test_the_search_finds_a_kind_that_one_model_misplaces():
    rng, kinds = np.random.default_rng(1), np.arange(60) % 5
    truth = 4 * np.eye(5)[kinds] + rng.normal(size=(60, 5))
    models = {"even": truth + rng.normal(size=(60, 5)), "faulty": truth + rng.normal(size=(60, 5))}
    models["faulty"] += (kinds == 0)[:, None] * [-4, 0, 0, 0, 0]
    people = truth + rng.normal(size=(4, 60, 5))
    best = rsajax.evaluate(models, people).find_strata("even", "faulty").iloc[0]
    assert best["p_corrected"] < 0.05
    assert set(np.flatnonzero(kinds == 0)) == set(best["labels"])
    kept = np.delete(np.arange(60), best["labels"])
    assert_close(best["gap"], rsajax.evaluate(models, people, conditions=kept).gaps()["gap"][0])


def test_the_92_images_by_category(data):
    models = rsajax.read_input(data / "rdm92/92_modelRDMs.mat")
    people = rsajax.read_input(data / "rdm92/algonauts/fmri_IT_RDMs.npz")
    kinds = pd.read_csv(data / "rdm92/categories.csv", index_col=0)["category"]
    table = rsajax.evaluate({name: models[name] for name in ("animacy", "HMAX")}, people, strata=kinds)
    unusual = table.by_stratum("HMAX").query("p_random_corrected < 0.05")
    assert unusual[["stratum", "inventory"]].to_numpy().tolist() == [["human face", "without"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": KINDS[1:]}, "16 conditions but 15 strata"),
        ({"strata": {"s0": "a"}}, "nothing for the conditions"),
        ({"strata": ["a"] * 16}, "do not divide"),
        ({"strata": LABELS}, "a stratum of its own"),
        ({"strata": {"a": ["s0", "typo"]}}, "not conditions"),
        ({"strata": "kind"}, "no input has any"),
        ({"strata": 3}, "must be a list"),
        ({"balanced": True, "sizes": [4]}, "give strata"),
        ({"strata": KINDS, "balanced": True, "sizes": [4], "subsets": "all"}, "number of subsets"),
    ],
)
def test_mistakes(sides, options, message):
    with pytest.raises(ValueError, match=message):
        rsajax.sweep(sides[0], pd.DataFrame(sides[1][0], LABELS), **options)


def test_a_list_is_refused_where_inputs_differ_in_order(sides):
    frame = pd.DataFrame(sides[1][0], LABELS)
    with pytest.raises(ValueError, match="one order"):
        rsajax.sweep(frame[::-1], frame, strata=KINDS)
    with pytest.raises(ValueError, match="give `strata`"):
        rsajax.sweep(frame, frame).by_stratum()
    with pytest.raises(ValueError, match="give permutations"):
        rsajax.pairwise(frame, strata=KINDS)
