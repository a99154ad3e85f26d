"""An evaluation's methods, page and LaTeX table. All data are synthetic."""

import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import rsajax

pytestmark = pytest.mark.usefixtures("quick_figures", "quick_compiles")
RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=(18, 3))
PEOPLE = TRUTH + 0.5 * RNG.normal(size=(8, 18, 3))
MODELS = {"[true] & <b>": TRUTH, "line": TRUTH[:, :1], "noise": RNG.normal(size=(18, 3))}
CASES = {
    "sessions and strata": (MODELS, PEOPLE, {"subjects": np.arange(8) // 2, "strata": list("xy" * 9)}),
    "a distance": (MODELS, PEOPLE, {"measure": rsajax.Procrustes(angular=True)}),
    "one of each": ({"true": TRUTH}, PEOPLE[:1], {"over": "conditions", "strata": list("xy" * 9)}),
    "fitted": (MODELS | {"layers": [TRUTH[:, :2], TRUTH[:, 1:]]}, PEOPLE, {"draws": 20, "over": "subjects"}),
}


@pytest.mark.sampled(2)
@pytest.mark.parametrize("case", CASES)
def test_the_sentences_and_the_latex_table_agree_with_the_results(case, tmp_path):
    models, people, options = CASES[case]
    evaluation = rsajax.evaluate(models, people, **options)
    page = evaluation.report(tmp_path, orders=evaluation.orders(pairs="next", effort=0)).read_text("utf-8")
    text, scores, gaps = unescape(re.sub("<[^>]*>", "", page)), evaluation.scores(), evaluation.gaps()
    assert "<b>" not in page
    assert (
        f"is that of {next(iter(models))}, {scores['score'][0]:.3f} (95% interval: {scores['low'][0]:.3f}"
        in text
    )
    assert f"above chance: {(scores['p'] < 0.05).sum()} of {len(models)} model" in text
    if len(gaps):
        assert f"different: {(gaps['p_adjusted'] < 0.05).sum()} of {len(gaps)} pairs" in text
        assert f"noise ceiling: {(scores['p_ceiling'] < 0.05).sum()} of" in text
    else:
        assert "There is no noise ceiling" in text
    assert ('id="table-strata"' in page) == ("strata" in options)
    assert re.findall(r"\bnan\b", text.partition("Which model is best?")[2].partition("use strict")[0]) == []
    for link in re.findall(r'<a [^>]*href="(?!https:)([^"]+)"', page):
        assert f'id="{link[1:]}"' in page if link[0] == "#" else (tmp_path / link).exists(), link
    table, tex, bib = (
        (tmp_path / name).read_text("utf-8") for name in ("scores.tex", "methods.tex", "methods.bib")
    )
    for score in scores["score"]:
        assert f"}} & {score:.3f} &".replace("-", r"\ensuremath{-}") in table
    assert {*",".join(re.findall(r"\\cite{(.*?)}", tex)).split(",")} == {*re.findall(r"@\w+{(\w+)", bib)}
    assert rsajax.load_result(tmp_path).methods() == evaluation.methods()


def test_a_gap_that_has_no_test_is_not_reported_as_failing_one(tmp_path):
    evaluation = rsajax.evaluate({"a": TRUTH, "b": PEOPLE[0]}, PEOPLE[1:4], rsajax.Procrustes(rank=2))
    page = unescape(evaluation.report(tmp_path).read_text("utf-8"))
    assert "No gap to another model can be tested." in page
    assert "0 of 1 pair, of which 1 cannot be tested" in page
    assert evaluation.gaps()["withheld"][0] in page


def test_strata_show_the_scores_where_the_best_model_has_none_within_them(tmp_path):
    kinds = np.arange(18)[:, None] % 2
    evaluation = rsajax.evaluate({"kind": kinds, "other": TRUTH}, 4 * kinds + PEOPLE, strata=kinds[:, 0])
    page = evaluation.report(tmp_path).read_text("utf-8")
    assert "a score more than random subsets do" in page
    assert "a gap to" not in page


def test_the_methods_follow_the_inputs_and_the_options():
    rdms = {name: rsajax.RDM(pdist(x, "correlation")) for name, x in {"a": TRUTH, "b": PEOPLE[0]}.items()}
    measure = rsajax.RSA(distance="cosine", statistic="tau-a")
    methods = rsajax.evaluate(rdms, PEOPLE, measure, np.arange(8) // 2, over="subjects").methods()
    assert methods.startswith("We compared 2 models with 4 subjects (8 sessions), on 18 conditions.")
    assert (
        "Kendall's tau-a between a model's given dissimilarities and a subject's cosine distances" in methods
    )
    assert "generalise to new subjects, and speak of these conditions alone" in methods
    assert not re.search("Euclidean|jackknife|Holm|cross-validation", methods)


def test_a_stored_evaluation_gets_a_report(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/version-2.zip", tmp_path)
    evaluation = rsajax.load_result(tmp_path / "evaluation")
    assert "The layer or the weights of sum were fitted by cross-validation" in evaluation.methods()
    assert "above their own chance" not in evaluation.methods()  # its gaps are raw
    assert evaluation.report(tmp_path / "evaluation").is_file()
    assert rsajax.load_result(tmp_path / "evaluation").gaps().equals(evaluation.gaps())
    with pytest.raises(ValueError, match="unknown baseline"):
        evaluation.report(tmp_path / "other", baseline="absent")
