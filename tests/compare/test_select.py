"""Choosing conditions. Data are synthetic, but for the 92 images."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr, zscore

import rsajax
from rsajax.compare._condition_search import Search, Sums
from rsajax.compare._recovery import Noise, Recovery, signals
from rsajax.measures._side import Distances

select = partial(rsajax.select_conditions, effort=0.1, progress=False)
LABELS, SEED = [f"s{k:02}" for k in range(30)], np.zeros(2, np.uint32)


@pytest.fixture
def models(rng):
    shared = rng.normal(size=(30, 3))
    return {name: pd.DataFrame(shared + 0.5 * rng.normal(size=(30, 3)), LABELS) for name in "abc"}


def most_alike(vectors, rows):
    within = [squareform(squareform(vector)[np.ix_(rows, rows)]) for vector in vectors]
    return spearmanr(within, axis=1)[0][np.triu_indices(len(vectors), 1)].max()


@pytest.mark.parametrize("share", [0.3, None])
def test_row_sums_give_the_leads_of_their_definition(rng, share):
    vectors = rng.normal(size=(3, 45))
    sums = Sums(Search.squares(vectors), np.arange(6))
    sums.change(2, -1), sums.change(7, 1)
    leads, rows = sums.leads(share), [0, 1, 3, 4, 5, 7, 9]
    x = np.array([squareform(squareform(vector)[np.ix_(rows, rows)]) for vector in vectors])
    touches = sum(np.eye(7)[ends] for ends in np.triu_indices(7, 1))  # [pairs, conditions]
    x -= x.mean(axis=1, keepdims=True) if share else x @ touches @ np.linalg.pinv(touches)
    noise = (1 - share) * np.eye(21) + share / 2 * touches @ touches.T if share else np.eye(21)
    units = x / np.linalg.norm(x, axis=1, keepdims=True)
    for true, other in ((0, 1), (1, 0), (2, 1)):
        apart = units[true] - units[other]
        assert leads.z[true, other, 9] == pytest.approx(
            x[true] @ apart / (apart @ noise @ apart) ** 0.5, 1e-4
        )
        assert leads.correlations[true, other, 9] == pytest.approx(units[true] @ units[other], 1e-4)


def test_recovery_is_the_share_of_noisy_rdms_that_their_own_model_fits_best(models):
    vectors, rows, noise = np.array([pdist(x) for x in models.values()]), np.arange(3, 12), Noise(2)
    truths = signals(rsajax.RSA(), vectors)
    found = Recovery(rsajax.RSA(), list(map(Distances, vectors)), truths, noise, SEED)(rows, range(40))
    within = np.array([squareform(squareform(vector)[np.ix_(rows, rows)]) for vector in truths])
    scores = [
        spearmanr(within, truth + noise.drawn(SEED, 9, range(40)), axis=1)[0][:3, 3:] for truth in within
    ]
    np.testing.assert_allclose(found, np.mean(np.arange(3) == np.argmax(scores, axis=1).T, axis=0), atol=0.02)
    assert 0.4 < found.mean() < 0.95


def test_a_pilot_gives_the_size_and_the_kind_of_its_noise(rng):
    model = pdist(rng.normal(size=(100, 3)))
    people = zscore(model) + Noise(4, 0.5).drawn(SEED, 100, range(4))
    pilot = rsajax.evaluate(
        rsajax.RDM(model), rsajax.RDM(people), rsajax.RSA(statistic="pearson"), over="subjects"
    )
    np.testing.assert_allclose(Noise.of(pilot), [2, 0.5], rtol=0.25)


def test_it_finds_the_best_of_all_sets_of_a_small_inventory(models):
    few = {name: x.to_numpy()[:10] for name, x in models.items()}
    vectors = list(map(pdist, few.values()))
    chosen = select(few, 6, goal="correlation")
    best = min(most_alike(vectors, rows) for rows in combinations(range(10), 6))
    assert chosen.recovery["likeness"].max() == pytest.approx(most_alike(vectors, chosen.labels))
    assert chosen.recovery["likeness"].max() < best + 0.02


@pytest.mark.sampled(2)
@pytest.mark.parametrize("measure", ["rsa", "cka", "procrustes", "bures"])
def test_chosen_conditions_recover_models_more_often_than_random_ones(models, measure):
    table = select(models, 8, measure, effort=0.1 if measure in ("rsa", "cka") else 0.25).recovery
    assert table["recovered"].mean() > table["recovered_random"].mean() + 0.03
    assert table["likeness"].max() < table["likeness_random"].max()


def test_strata_required_conditions_and_spread_are_all_kept(models):
    kinds = dict(zip(LABELS, ["rare"] * 2 + ["face", "tool"] * 14, strict=True))
    chosen = select(models, 12, "rsa", kinds, required=["s02", "s04", "s06"], spread=(0.85, 0.9))
    assert {"s02", "s04", "s06"} <= {*chosen.labels}
    assert pd.Series(kinds)[chosen.labels].value_counts().to_dict() == {"rare": 2, "face": 5, "tool": 5}
    spread = np.mean([pdist(x.loc[chosen.labels]).mean() / pdist(x).mean() for x in models.values()])
    assert 0.85 <= spread <= 0.9
    assert chosen.spread == pytest.approx(spread)
    assert "no estimate of the gap on ordinary ones" in " ".join(repr(chosen).split())


def test_the_choice_depends_on_no_unit_and_no_order_of_rows(models):
    other = {name: x[::-1] * 2.0 ** (-40 * k) for k, (name, x) in enumerate(models.items())}
    assert select(models, 8).labels.tolist() == select(other, 8).labels.tolist()


def test_required_conditions_may_fill_the_set(models):
    assert select(models, 5, required=LABELS[:5]).labels.tolist() == LABELS[:5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 30}, "leaves no choice"),
        ({"size": 3}, "at least 4"),
        ({"required": ["x"]}, "not among the conditions"),
        ({"required": LABELS[:9]}, "more than the size"),
        ({"spread": 1}, "the least and the most"),
        ({"spread": (5, 6)}, "widen that range"),
        ({"measure": "ridge"}, "simulated data are RDMs"),
        ({"pilot": "run"}, "what rsajax.evaluate gives"),
        ({"effort": 0}, "above 0"),
    ],
)
def test_bad_requests_are_refused(models, options, message):
    with pytest.raises(ValueError, match=message):
        select(models, **{"size": 8} | options)


def test_models_that_cannot_be_told_apart_are_refused(models):
    a, b, c = models.values()
    for given, message in (
        ({"a": a}, "at least two"),
        ({"a": a, "twice": 2 * a}, "no conditions can tell 'a', 'twice' apart"),
        ({"a": a, "flat": 0 * a}, "all equal"),
        ({"a": a, "deep": [b, c]}, "'deep' has layers"),
    ):
        with pytest.raises(ValueError, match=message):
            select(given, 8)


@pytest.mark.full
def test_twenty_of_the_92_images(data):
    every = rsajax.read_input(data / "rdm92/92_modelRDMs.mat")
    four = {name: every[name] for name in ("monkeyIT", "EVA", "HMAX", "V1")}
    unlike, table = (select(four, 20, goal=goal, effort=1).recovery for goal in ("correlation", "recovery"))
    assert unlike["likeness"].max() < -0.1
    assert table["likeness"].max() < 0.04
    assert table["recovered"].mean() > table["recovered_random"].mean() + 0.05
