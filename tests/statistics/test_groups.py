"""Intervals over groups, and corrections for multiple comparisons."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rsajax
from tests.definitions import assert_close

TABLE = pd.DataFrame(np.random.default_rng(0).normal([0.5, 0], 1, (8, 2)), list("abcdefgh"), ["deep", "flat"])
GAPS = TABLE["deep"] - TABLE["flat"]


def test_a_paired_mean_is_a_t_interval_with_an_exact_sign_flip_test():
    row = rsajax.bootstrap_groups(TABLE, baseline="flat", aggregate="mean", draws=50_000).loc["deep"]
    assert_close(row[["low", "high"]], list(stats.ttest_1samp(GAPS, 0).confidence_interval()), 0.02)
    assert_close(row["p"], stats.permutation_test([GAPS], np.mean, permutation_type="samples").pvalue)


def test_a_paired_median_has_scipys_percentiles_and_wilcoxons_p(rng):
    row = rsajax.bootstrap_groups(TABLE, baseline="flat", interval="percentile", draws=50_000).loc["deep"]
    peer = stats.bootstrap([GAPS], np.median, method="percentile", n_resamples=50_000, rng=rng)
    assert_close(row[["estimate", "low", "high"]], [GAPS.median(), *peer.confidence_interval], 0.02)
    assert_close(row["p"], stats.wilcoxon(GAPS).pvalue)


@pytest.mark.parametrize("aggregate", ["median", "mean"])
def test_coverage_and_uniform_p_values(rng, aggregate):
    rows = rsajax.bootstrap_groups(rng.normal(size=(15, 400)), aggregate=aggregate, draws=499)
    assert 0.9 < np.mean((rows["low"] < 0) & (rows["high"] > 0)) < 0.99
    assert stats.kstest(rows["p"], "uniform").pvalue > 0.01


def test_order_and_missing_groups():
    missing = pd.concat([TABLE[::-1], pd.DataFrame({"deep": [1.0]}, ["z"])])
    with pytest.raises(ValueError, match=r"non-finite value, nan, at row 8 \('z'\)"):
        rsajax.bootstrap_groups(missing)
    omitted = rsajax.bootstrap_groups(missing, baseline="flat", nan_policy="omit")
    pd.testing.assert_frame_equal(omitted, rsajax.bootstrap_groups(TABLE, baseline="flat"))


def test_corrections(rng):
    for _ in range(20):
        p = rng.integers(1, 40, size=7) / 200
        holm = [min(1, max(np.sum(p >= q) * q for q in p[p <= limit])) for limit in p]
        assert_close(rsajax.adjust_p(p), holm)
        assert_close(rsajax.adjust_p(p, method="fdr"), stats.false_discovery_control(p))


def test_a_correction_keeps_labels_and_passes_over_nan():
    p = pd.Series([0.04, np.nan, 0.01], list("abc"))
    pd.testing.assert_series_equal(rsajax.adjust_p(p), pd.Series([0.04, np.nan, 0.02], list("abc")))
    with pytest.raises(ValueError, match="from 0 to 1, not 5"):
        rsajax.adjust_p([0.1, 5])
