"""Streaming summaries against pandas on the scores of the same sweep."""

import numpy as np
import pandas as pd
import pytest

import rsajax
from rsajax.engine import _limits, _loop
from tests.chunks import shorten
from tests.definitions import assert_close

pytestmark = [
    pytest.mark.usefixtures("quick_compiles"),
    pytest.mark.filterwarnings("ignore:the categories of .* have a reliability"),
]
_rng = np.random.default_rng(0)
LABELS, PLANE = np.repeat(list("abcdefghijk"), 4), _rng.normal(size=(11, 2)).repeat(4, axis=0)
SYSTEMS = {
    "deep": rsajax.Tokens(PLANE + np.array([3, 1])[:, None, None] * _rng.normal(size=(2, 44, 2)), LABELS),
    "flat": rsajax.Tokens(np.where(LABELS[:, None] < "g", 1, PLANE), LABELS),  # undefined in some subsets
    "plain": rsajax.Tokens(PLANE + _rng.normal(size=(44, 2)), LABELS),
}
OPTIONS = {
    "measures": {"rsa": "rsa", "own": lambda x, y: (x * y).sum()},
    "sizes": [5],
    "subsets": "all",
    "inventories": {"mine": list("kahbc")},
    "resample": rsajax.Bootstrap(6),
}
BINNED = ["q025", "median", "q975", "displacement"]


def sweep(**options):
    return rsajax.sweep(SYSTEMS, rsajax.Tokens(PLANE, LABELS), **OPTIONS | options)


@pytest.fixture(scope="module")
def kept():
    return sweep()


@pytest.fixture(
    scope="module", params=["", pytest.param("xla", marks=pytest.mark.full)], ids=["default", "xla"]
)
def streamed(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_limits, "KEPT_SCORES", 1000)
        patch.setenv("RSAJAX_BACKEND", request.param)
        shorten(patch, 136)
        patch.setattr(_loop, "MOST_BATCH_DRAWS", 4)
        return sweep(out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    "table",
    [
        lambda result: result.summary(),
        lambda result: result.scores(),
        lambda result: result.gaps("flat"),  # one pair as it was followed, and one the other way round
        lambda result: result.effects("deep"),
        lambda result: result.extremes("flat").drop(columns=["subset", "conditions"]),
    ],
)
def test_summaries_give_the_tables_of_kept_scores(kept, streamed, table):
    assert (kept.kept, streamed.kept) == (True, False)
    exact, binned = table(kept), table(streamed)
    columns = exact.columns.difference(BINNED)
    pd.testing.assert_frame_equal(binned[columns], exact[columns], rtol=0, atol=1e-12)
    for column in exact.columns.intersection(BINNED):
        assert_close(*(summary[column][summary["measure"] == "rsa"] for summary in (binned, exact)), 0.001)
        np.testing.assert_allclose(binned[column], exact[column], rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("system", "baseline"), [("deep", "flat"), ("plain", "flat")])
def test_percentiles_extremes_effects_and_histograms(kept, streamed, system, baseline):
    query = f"system == '{system}' and measure == 'rsa' and n_conditions == 5"
    frame = kept.gap(system, baseline).query("measure == 'rsa' and n_conditions == 5 and draw == 0")
    gaps, mine, subsets = frame["gap"][:-1].reset_index(drop=True), frame["gap"].iloc[-1], streamed.subsets(5)
    assert gaps.isna().any()
    rounded = (gaps.dropna() - mine).round(12)
    percentile = streamed.gaps(baseline).query(f"{query} and inventory == 'mine'")["percentile"]
    assert_close(percentile, [100 * np.mean((rounded < 0) + (rounded == 0) / 2)])
    for row in streamed.extremes(baseline).query(query).itertuples():
        assert_close([row.value, gaps[row.subset]], [gaps.agg(row.extreme)] * 2)
        assert row.conditions == tuple(subsets[row.subset])
    for row in streamed.effects(baseline).query(query).itertuples():
        inside = (subsets[:-1] == row.condition).any(axis=1)
        assert_close(row.effect, gaps[inside].mean() - gaps[~inside].mean())
    bins = streamed.histogram(baseline).query(query)
    assert_close(np.repeat((bins["low"] + bins["high"]) / 2, bins["count"]), np.sort(gaps.dropna()), 0.00051)


def test_what_was_not_kept_is_refused(streamed):
    with pytest.raises(ValueError, match="keep=True"):
        streamed.to_frame()
    with pytest.raises(ValueError, match="did not follow that gap"):
        streamed.gaps("flat", layers={"deep": 0})


def test_a_sweep_follows_the_layers_and_baseline_it_is_given(kept):
    result = sweep(keep=False, layers={"deep": 0}, baseline="plain")
    assert_close(result.gaps("plain")["mean"], kept.gaps("plain", layers={"deep": 0})["mean"], 1e-12)


@pytest.mark.parametrize(
    ("systems", "options", "message"),
    [
        (1, {"sizes": [12]}, "362,827,605,867,364 sets of conditions make .* too many to finish"),
        (1, {"sizes": [46]}, r"4\.11e\+26 sets"),
        (1, {"sizes": [6], "keep": True}, "give `out`"),
        (33, {"sizes": [3], "keep": False}, "name a baseline"),
    ],
)
def test_a_request_that_is_too_large_is_refused_with_its_size(systems, options, message):
    with pytest.raises(ValueError, match=message):
        rsajax.sweep(dict.fromkeys(range(systems), np.eye(92)), np.eye(92), subsets="all", **options)
