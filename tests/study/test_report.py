"""What the report claims. All data are synthetic."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import rsajax
from rsajax.report import _study_figures, _study_words
from rsajax.report._figures import laid_out
from rsajax.report._vowel_chart import vowel_charts
from rsajax.study import _agreement, _derived, _effects, _verdicts
from rsajax.study._findings import Findings, median_interval
from tests.definitions import assert_close
from tests.study.planted import World
from tests.study.test_verdicts import DEFAULT, MORE, scores

pytestmark = pytest.mark.usefixtures("quick_figures")
SETTINGS = {"gap": ["a", "b"], "roles": dict.fromkeys(DEFAULT, "trained"), "measure": "rsa", "headline": 5}
SETTINGS |= {"threshold": 0.95, "seed": 0, "group": "language", "flagged": {"y": ["i"]}}
SETTINGS |= MORE | {"categories": "vowels"}


def findings(levels, **tables):
    anchors = pd.DataFrame(
        {"language": list(levels), "measure": "rsa", "interval": [0.1, 1, 1, 1, 1, 1][: len(levels)]}
    )
    return Findings(
        {"measures": scores("rsa", DEFAULT, levels=levels), "anchors": anchors} | tables, SETTINGS
    )


@pytest.mark.parametrize("n", [6, 9, 15, 40])
def test_an_interval_over_groups_holds_their_median_95_times_in_100(rng, n):
    ends = np.array([median_interval(sample) for sample in rng.lognormal(size=(4000, n))])
    assert np.mean((ends[:, 0] <= 1) & (ends[:, 1] >= 1)) > 0.945
    low, high = median_interval(np.arange(n))
    assert low + high == n - 1
    assert 2 * binom.cdf(low, n, 0.5) <= 0.05 < 2 * binom.cdf(low + 1, n, 0.5)  # and no shorter one does


def test_three_groups_get_their_values_and_no_interval_or_correlation():
    levels = {"x": 0.0, "y": 0.1, "z": 0.3}
    admission = scores("50 ms", DEFAULT, levels=levels, moved=np.repeat([0.1, 0.2, 0.4], 3))
    found = findings(levels, admission=admission.assign(score=admission["score"] ** 2))
    row = found.estimate(found.by_measure.loc["rsa"]["a"])
    assert (row["values"], row["over"]) == ("x: 0.800; y: 0.900; z: 1.100", "")
    assert np.isnan([row["low"], row["high"]]).all()
    assert _agreement.diagnostic(found)[["r", "p"]].isna().all(axis=None)
    six = findings(dict(zip("uvwxyz", np.arange(6) / 10, strict=True)))
    assert_close([six.estimate(six.by_measure.loc["rsa"]["c"])[end] for end in ("low", "high")], [0.3, 0.8])


def test_a_verdict_names_the_flagged_references_that_it_rests_on():
    found = findings({"x": 0.0, "y": 0.1, "z": 0.3})
    assert _verdicts.language_verdicts(found)[["leader", "other", "flagged"]].to_numpy().tolist() == [
        ["y", "x", "y"],
        ["z", "x", ""],
        ["z", "y", "y"],
    ]
    tables = found.tables | {"verdicts": _verdicts.verdicts(found).assign(optimism=0)}
    assert _study_words._gap(tables, SETTINGS).grounds.endswith("mistracked, in y.")


def test_the_headline_and_the_first_figure_read_the_same_numbers():
    """In raw scores the choice moves the gap by more than its size, and in percentages by less."""
    levels = {"x": 0.0, "y": 0.0, "z": 0.0}
    found = findings(levels, precision=scores("float32", DEFAULT, levels=levels))
    found.tables["measures"].loc[[0, 3, 6], "score"] = [0.75, 0.8, 1.1]
    found.tables["precision"].loc[[0, 3, 6], "score"] = [0.76, 1.0, 1.4]
    tables = found.tables | {"displacements": _effects.displacements(found)}
    tables["effects"] = _effects.effects(found, tables["displacements"])
    raw = tables["effects"].query("quantity == 'displacement'").set_index("choice")["estimate"]
    assert raw["precision"] > raw["gap"]
    ((claim, grounds, _),) = _study_words._effects(tables, SETTINGS)
    axes = _study_figures.displacements(tables, SETTINGS).axes[0]
    dot, line = axes.collections[-1].get_offsets()[0, 0], axes.lines[0].get_xdata()[0]
    assert claim.startswith("No choice")
    assert dot < line
    assert f"gap is {line:.1f}%" in grounds
    assert f"by {dot:.1f}%" in grounds


def test_a_move_in_one_language_is_set_against_the_gap_in_that_language():
    levels = {"x": 0.0, "y": 0.0, "z": 0.0}
    found = findings(levels, merging=scores("length", DEFAULT | {"a": 1.0}, levels={"y": 0.0}))
    found.tables["anchors"]["interval"] = np.nan
    found.tables["measures"].loc[3, "score"] = 1.2  # so that y's gap is 0.5, and the median 0.1
    tables = found.tables | {"displacements": _effects.displacements(found)}
    tables["effects"] = _effects.effects(found, tables["displacements"])
    ((claim, grounds, _),) = _study_words._effects(tables, SETTINGS)
    assert claim.startswith("No choice")
    assert grounds.endswith("by 0.200 in y, where the gap's size is 0.500.")


def test_vowel_labels_that_share_a_place_are_moved_apart(rng):
    centres = np.array([[500, 1500]] * 12 + [[300, 2300], [800, 900]]) + rng.normal(size=(14, 2))
    tokens = pd.DataFrame(centres, columns=["f1", "f2"]).assign(
        label=[f"əʊ{k}" for k in range(14)], language="x"
    )
    (axes,) = vowel_charts(tokens, ()).axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 14


def test_a_legend_of_long_names_fits_its_figure():
    figure, grid = _study_figures._panels(1, 3, 3.1, 2.5)
    for number in range(6):
        grid[0].plot([0, 1], label=f"probe for the reference {number}")
    _study_figures._one_legend(figure, grid)
    (legend,) = laid_out(figure).legends
    assert 0 <= legend.get_window_extent().x0 < legend.get_window_extent().x1 <= figure.bbox.width


@pytest.mark.parametrize(
    ("version", "release", "names"),
    [(1, "0.1.0", {"gapDisplacement"}), (1, "0.2.0", {"gap", "gapDisplacement"}), (2, "0.2.0", {"gap"})],
)
def test_the_recorded_versions_choose_the_rules(version, release, names):
    tables = findings(dict(zip("uvwxyz", np.arange(6) / 10, strict=True))).tables
    manifest = {"version": version, "versions": {"rsajax": release}, "settings": SETTINGS}
    found = Findings.recorded(tables, manifest)
    derived = {
        "effects": _effects.effects(found, _effects.displacements(found)),
        "verdicts": _verdicts.verdicts(found),
    }
    values = _derived.reported_values(found, derived | {"tallies": pd.DataFrame()})
    expected = {name + end for name in names for end in ("", "Low", "High")}
    assert {value["name"] for value in values if re.match("gap($|Low|High|Disp)", value["name"])} == expected
    assert ("values" in derived["effects"]) == (release != "0.1.0")


def studied(folder, **options):
    world = World()
    names = np.array(["</script>", "<!--", "ʌ", *"abcdef"])
    grid = np.indices((3, 3)).reshape(2, -1).T * [1, 3.0]  # whose distances tie
    pd.DataFrame(grid, names, ["p", "q"]).to_csv(folder / "reference.csv", index_label="label")
    blurs = {"50% </script>": 0.1, "weak": 2, "x:untrained-0": 0.3, "y:untrained-0": 9}
    systems = {name: grid + blur * world.rng.normal(size=(2, 9, 2)) for name, blur in blurs.items()}
    files = {name: folder / f"{number}.npy" for number, name in enumerate(systems)}
    for name, file in files.items():
        np.save(file, systems[name])
    study = {
        "reference": folder / "reference.csv",
        "systems": files,
        "sizes": [5],
        "analyses": ["composition"],
    }
    study["roles"] = {name: "untrained" for name in systems if ":" in name}
    return rsajax.study.run(study | options, folder / "out"), names, grid, systems


def test_the_opening_the_methods_the_floors_and_the_name_of_the_gap(tmp_path):
    done, *_ = studied(tmp_path, measures=["cka"])
    page, tex, bib, values = (
        done.report.with_name(name).read_text("utf-8")
        for name in ("report.html", "methods.tex", "methods.bib", "values.tex")
    )
    assert done.summary.startswith("We asked how closely 4 systems arrange 9 conditions")
    assert len(re.findall(r"\.( [A-Z]|$)", done.summary)) == 3
    assert done.verdicts[-1].startswith("The untrained controls disagree")
    assert done.tables["floors"]["family"].tolist() == ["x", "y"]
    assert "95% interval" not in page.partition('<h2 id="scores"')[0]
    assert r"50\% \textless{}/script\textgreater{}" in tex
    assert (
        set(",".join(re.findall(r"\\cite{(.*?)}", tex)).split(","))
        == set(re.findall(r"@\w+{(\w+)", bib))
        == {"kornblith2019", "khaous2026", "rsajax"}
    )
    gap = done.tables["verdicts"]["difference"][0]
    assert rf"{{\rsaGap}}{{\ensuremath{{{gap:.3f}}}}}" in values
    assert "GapDisplacement" not in values
    assert rsajax.study.verify(done.report.parent).faults == []
