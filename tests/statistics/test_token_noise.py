"""Gaps between systems whose tokens are unequally noisy. All data are synthetic."""

import numpy as np
import pytest

import rsajax
from experiments.worlds import embedded, scatter, tokens_of
from rsajax.statistics._noise import Noisy
from tests.definitions import assert_close


def drawn(rng, means, noise):
    return Noisy(np.vstack([means[None], means + noise * rng.normal(size=(400, *means.shape))]), 1e12)


def test_a_turned_and_scaled_copy_lends_its_noise_turned_back(rng):
    means, turn = rng.normal(size=(12, 5)), np.linalg.qr(rng.normal(size=(5, 5)))[0]
    draws = np.vstack([means[None], means + [0.5, 0, 0.1, 0, 0] * rng.normal(size=(20, 12, 5))])
    assert_close(Noisy(draws, 1e12).with_noise_of(Noisy(7 * draws @ turn, 1e12)), draws[1:])


@pytest.mark.parametrize("width", [2, 30, 80])
def test_lent_noise_keeps_its_share_at_any_width(rng, width):
    clean, noisy = drawn(rng, rng.normal(size=(12, width)), 0.1), drawn(rng, rng.normal(size=(12, 30)), 0.6)
    signal = clean.observed.var(axis=0).sum() * (1 - clean.share)
    lent, own = (
        (values - clean.observed).var(axis=1).sum(axis=1).mean() / signal
        for values in (clean.with_noise_of(noisy), clean.as_noisy_as(noisy))
    )
    wanted, had = (side.share / (1 - side.share) for side in (noisy, clean))
    assert [lent, own + had] == pytest.approx([wanted, wanted], rel=0.05)


def noisy_sweep(rng, layers=1):
    plane = scatter(rng, 1, 12, 2)
    better, worse = (embedded(rng, plane, distortion, 30) for distortion in (0.3, 1.2))
    systems = {
        "noisy": [tokens_of(rng, better, 4) for _ in range(layers)],
        "clean": [tokens_of(rng, worse, 0.5) for _ in range(layers)],
    }
    return rsajax.sweep(
        systems, tokens_of(rng, plane, 0.5), measures="procrustes", resample=rsajax.Bootstrap(60)
    )


def test_a_gap_moves_by_the_least_that_unequal_noise_explains(rng, tmp_path):
    (result := noisy_sweep(rng)).save(tmp_path)
    gap, backwards = (rsajax.load_result(tmp_path).gaps(baseline).iloc[0] for baseline in ("clean", "noisy"))
    assert gap["mean"] < gap["gap"] <= gap["mean"] - gap["bias"] + 1e-12
    assert gap["low"] < gap["gap"] < gap["high"]
    assert (gap["p"] < 0.05) == (gap["low"] > 0)
    assert_close(backwards[["gap", "high", "low"]].tolist(), -gap[["gap", "low", "high"]].to_numpy(float))
    assert_close(result.gaps(raw=True)["gap"], -result.scores()["score"].diff()[1:])


def test_heavy_noise_that_was_not_matched_gives_no_p(rng):
    result = noisy_sweep(rng, layers=4)
    assert result.gaps(layers="all")["p"].notna().all()
    pairs = [
        result.gaps(layers={"noisy": a, "clean": b})["p"][0] for a in range(4) for b in range(4) if a != b
    ]
    assert np.isnan(pairs).sum() in (11, 12)  # all but perhaps the best layers


def test_the_table_says_why_a_gap_has_no_p(rng):
    result = noisy_sweep(rng, layers=3)
    tables = [result.gaps(layers={"noisy": 0, "clean": layer}) for layer in (1, 2)]
    reasons = [table["withheld"][0] for table in tables if table["p"].isna().all()]
    assert reasons
    assert all("not matched" in reason for reason in reasons)


def test_an_interval_reaches_the_score_that_is_corrected_for_attenuation(rng):
    """The draws alone leave it out, since twice the noise lowers the score very little."""
    means = embedded(rng, plane := scatter(rng, 1, 30, 2), 0.7, 30)
    row = (
        rsajax.sweep(tokens_of(rng, means, 6), plane, measures="procrustes", resample=rsajax.Bootstrap(60))
        .scores()
        .iloc[0]
    )
    assert row["score"] - 2.5 * row["bias"] + 2 * row["se"] < rsajax.procrustes(means, plane) < row["high"]


def test_a_score_whose_draws_would_mislead_has_no_interval(rng):
    means = embedded(rng, plane := scatter(rng, 1, 12, 2), 0.7, 30)
    measures = ["mutual_knn", "cknna", "gulp", "svcca", "cka"]
    table = rsajax.sweep(
        tokens_of(rng, means, 2), plane, measures=measures, resample=rsajax.Bootstrap(20)
    ).scores()
    assert (
        table["low"].isna().tolist() == table["withheld"].notna().tolist() == [True, True, True, False, False]
    )
