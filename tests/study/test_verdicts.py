"""What is derived across languages, from made-up scores whose answers can be read off."""

from itertools import combinations

import pandas as pd
import pytest

from rsajax.report._words import lead, share
from rsajax.study import _agreement, _effects, _verdicts
from rsajax.study._findings import Findings
from rsajax.study._layer_share import expected_best

LANGUAGES = {"x": 0.0, "y": 0.1, "z": 0.101}
DEFAULT = {"a": 0.8, "b": 0.7, "c": 0.3}
MORE = {"system_groups": {}, "judged_sizes": [5]}


def scores(option, values, measure="rsa", levels=LANGUAGES, **more):
    rows = [
        (language, system, score + level)
        for language, level in levels.items()
        for system, score in values.items()
    ]
    return pd.DataFrame(rows, columns=["language", "system", "score"]).assign(
        option=option, measure=measure, draw=0, **more
    )


@pytest.fixture
def findings():
    tables = {
        "measures": scores("rsa", DEFAULT),
        "anchors": pd.DataFrame({"language": list(LANGUAGES), "measure": "rsa", "interval": 0.5}),
        "precision": scores("float32", {name: score + 0.1 for name, score in DEFAULT.items()}),
        "layers": pd.concat([scores("held out", DEFAULT), scores("depth 0.5", DEFAULT | {"a": 0.5})]),
        "orders": pd.DataFrame({"first": list("aab"), "second": list("bcc")}).assign(
            language="x", size=5, exact=True, first_leads=1.0, second_leads=0.0
        ),
        "samples": pd.concat(
            scores("", DEFAULT, levels=LANGUAGES | {"y": 0.1 + 0.01 * (k < 3)}, sample=k) for k in range(10)
        ),
    }
    settings = {
        "gap": ["a", "b"],
        "roles": dict.fromkeys(DEFAULT, "trained"),
        "measure": "rsa",
        "headline": 5,
    }
    return Findings(tables, settings | {"threshold": 0.95, "seed": 0, "flagged": {}} | MORE)


def test_a_common_shift_is_no_displacement(findings):
    table = _effects.effects(findings, _effects.displacements(findings)).set_index(["choice", "quantity"])[
        "estimate"
    ]
    assert table["precision"].to_dict() == pytest.approx(
        {"displacement": 0, "shift": 0.1, "percent": 0, "shift_percent": 20}
    )
    assert table["layers"].to_dict() == pytest.approx(
        {"displacement": 0.15, "shift": -0.05, "percent": 30, "shift_percent": -10}
    )
    assert _effects.specifications(findings).query("flips")["option"].tolist() == ["depth 0.5"]


def test_verdicts_on_systems_and_on_languages(findings):
    table = _verdicts.verdicts(findings).set_index(["leader", "other"])
    assert table.loc[("a", "b"), ["choices", "subsets", "weakest_choice", "verdict"]].tolist() == [
        0.5,
        1,
        "layers",
        "depends on the choices",
    ]
    assert table["verdict"].tolist()[1:] == ["holds", "holds"]
    table = _verdicts.language_verdicts(findings).set_index(["leader", "other"])
    assert table.loc[("z", "y"), ["subsets", "verdict"]].tolist() == [0.7, "depends on the subsets"]
    assert table.loc[("y", "x"), "verdict"] == "holds"


def test_a_tie_has_no_shares_and_rounding_flips_no_sign(findings):
    findings.tables["measures"] = scores("rsa", DEFAULT | {"c": 0.7})
    findings.tables["precision"] = scores("float32", DEFAULT | {"a": 0.7 - 1e-15})
    tie = _verdicts.verdicts(findings).iloc[-1]
    assert (tie["verdict"], tie["weakest_choice"]) == ("tied", "")
    assert tie[["choices", "subsets"]].isna().all()
    assert _effects.specifications(findings).query("flips")["option"].tolist() == ["depth 0.5"]


def test_a_choice_that_moves_nothing_does_not_outweigh_one_that_does(findings):
    findings.settings["threshold"] = 0.7  # which the mean of the two choices would pass
    assert _verdicts.verdicts(findings)["verdict"][0] == "depends on the choices"


def test_an_option_is_judged_where_it_applies(findings):
    findings.tables["merging"] = scores("length", DEFAULT | {"a": 0.6}, levels={"x": 0.0})
    assert _verdicts.verdicts(findings).loc[0, ["choices", "weakest_choice"]].tolist() == [0, "merging"]
    row = _effects.specifications(findings).set_index("option").loc["length"]
    assert row[["gap", "default", "languages", "flips"]].tolist() == pytest.approx([-0.1, 0.1, 1, True])
    assert _agreement.agreement(findings).query("across == 'merging'")["mean"].tolist() == pytest.approx(
        [0.5] * 3
    )


def test_an_option_is_not_blamed_for_a_language_that_was_reversed_already(findings):
    findings.tables["measures"].loc[0, "score"] = 0.6
    findings.tables["merging"] = scores("length", DEFAULT | {"a": 0.6}, levels={"x": 0.0})
    row = _verdicts.verdicts(findings).iloc[0]
    assert (row["weakest_choice"], row["reversed_in"]) == ("layers", 1)
    assert not _effects.specifications(findings).set_index("option").loc["length", "flips"]


def test_a_verdict_takes_the_median_of_the_languages_at_the_weakest_size(findings):
    shares = {"language": list("xyzx"), "size": [5, 5, 5, 12], "first_leads": [0.1, 0.8, 0.99, 1]}
    findings.tables["orders"] = pd.DataFrame(shares).assign(first="a", second="b", exact=True)
    findings.settings["judged_sizes"] = [5, 12]
    assert _verdicts.verdicts(findings).loc[0, ["subsets", "size"]].tolist() == [0.8, 5]


def test_no_lead_reads_as_0(findings):
    assert [lead(value) for value in (0.0126, 0.0005, 0.00031, -2e-6)] == [
        "0.013",
        "0.0005",
        "0.0003",
        "−0.000002",
    ]
    findings.tables["measures"] = scores("rsa", DEFAULT | {"b": 0.8 - 3e-8})
    assert _verdicts.verdicts(findings)["verdict"][0] == "tied"


def test_the_best_of_fewer_layers_is_the_mean_over_all_draws():
    layers = pd.Series([0.3, 0.9, 0.1, 0.5, 0.5])
    for count in range(1, 6):
        draws = pd.Series(map(max, combinations(layers, count)))
        assert expected_best(layers, count) == pytest.approx(draws.mean())


def test_no_share_is_rounded_up_to_a_threshold():
    shares = [share(value) for value in (0, 0.001, 0.29, 0.9493, 0.95, 0.999, 1)]
    assert shares == ["0%", "under 1%", "29%", "94%", "95%", "over 99%", "100%"]


def test_agreement(findings):
    table = _agreement.agreement(findings).set_index(["ranked", "across"])
    assert table.loc[("all systems", "layers")].tolist() == pytest.approx([0.75, 0.5])
    assert table.loc[("languages", "subsets"), "mean"] == pytest.approx(1 - 0.5 * 21 / 45)


def test_no_correlation_unless_both_terms_vary(findings):
    findings.tables["admission"] = scores("50 ms", DEFAULT, moved=[0.1] * 3 + [0.2] * 3 + [0.4] * 3)
    assert _agreement.diagnostic(findings)[["r", "p"]].isna().all(axis=None)
