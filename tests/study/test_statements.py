"""The report's sentences against its tables, on synthetic studies of many shapes."""

import re
from html import unescape
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import rsajax
from rsajax import study
from rsajax.study._inputs import Language
from tests import definitions
from tests.definitions import assert_close
from tests.study.planted import World
from tests.study.shapes import language, one_large_language, study_of

pytestmark = pytest.mark.usefixtures("quick_figures", "quick_compiles")
BLURS = {"a": [0.3, 0.2, 0.4], "b": 0.5, "c": 0.7}
QUICK = {
    "gap": ["a", "b"],
    "measures": ["rsa", "cka"],
    "analyses": ["composition", "layers", "identification"],
}
MANY = {f"m{k}": [0.2 + k / 20, 0.5] for k in range(10)} | {"a": 0.4, "b": 0.5}
GROUPS = {"deep": list(MANY)[:10], "flat": ["a", "b"]}


def sessions():
    world = World(10)
    systems = {
        name: rsajax.RDM(pdist(world.blurred(blur), "cityblock")) for name, blur in {"a": 0.2, "b": 1}.items()
    }
    references = {
        f"{name}, session {k}": rsajax.RDM(pdist(world.blurred(0.3))) for name in "pq" for k in (1, 2)
    }
    return {"all": Language(systems, references, "sessions")}


SHAPES = {
    "one large language": lambda: (one_large_language(), {}),
    "no subsets": lambda: ({name: language(5, BLURS, k) for k, name in enumerate("xy")}, {}),
    "one group": lambda: ({"all": language(10, BLURS)}, {"sizes": [4, 8], "draws": 4}),
    "seven groups": lambda: ({f"l{k}": language(5 + k, BLURS, k) for k in range(7)}, {"sizes": [5, 8]}),
    "RDMs of sessions": lambda: (sessions(), {}),
    "many systems": lambda: ({"all": language(8, MANY)}, {"system_groups": GROUPS, "gap": list(GROUPS)}),
}


def found(pattern, text):
    return [float(part.replace("−", "-")) for part in re.search(pattern, text).groups()]


def gaps_by_language(done, measure):
    """From the analyses' own tables, with nothing that the study derived."""
    settings, tables = done._manifest["settings"], done.tables
    rows = tables["measures"][(tables["measures"]["measure"] == measure) & (tables["measures"]["draw"] == 0)]
    scores = rows.set_index(["language", "system"])["above_chance"].unstack()
    if measure == "rsa":
        scores -= tables["layer_scores"].groupby(["language", "system"])["optimism"].max().unstack()
    first, second = (
        scores[settings["system_groups"].get(name, [name])].median(axis=1) for name in settings["gap"]
    )
    return first - second


@pytest.mark.sampled(6)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_sentences_agree_with_the_tables(shape, tmp_path):
    languages, keys = SHAPES[shape]()
    done = study_of(languages, tmp_path, **QUICK | keys)
    text, page = " ".join(done.verdicts), done.report.read_text("utf-8")
    gaps = gaps_by_language(done, "rsa")
    sign, pair = np.sign(gaps.median()), (QUICK | keys)["gap"]
    for stated in (found(r"leads .*? by ([\d.]+\d)", text), found(r"by ([\d.]+) in RSA", done.summary)):
        assert stated == pytest.approx([abs(gaps.median())], abs=5.1e-4)
    for name in gaps.index if 1 < len(gaps) < 6 else ():
        assert found(rf"\b{name} (−?\d\.\d+)", text) == pytest.approx([sign * gaps[name]], abs=5.1e-4)
    assert ("is reversed in" in done.summary) == (sign * gaps < 0).any()
    assert ("95% interval over languages" in text) == (len(gaps) >= 6)
    assert page.count("too few for a") == (
        1 < len(gaps) < 6 or (shape == "seven groups" and "Grey ticks" in page)
    )

    other = gaps_by_language(done, "cka").median()
    assert found(r"(−?[\d.]+) by CKA", text) == pytest.approx([other], abs=5.1e-4)
    assert ("leads by CKA" in done.summary) == ("leads by CKA" in text) == (sign * other < 0)

    if "orders" in done.tables:
        orders = done.tables["orders"].set_index(["first", "second"]).sort_index().loc[[tuple(pair)]]
        shares = orders.groupby("size")["first_leads" if sign > 0 else "second_leads"].median()
        stated = found(r"leads in (\d+)% of the subsets of (\d+)", text)
        assert stated == [int(100 * shares.min() + 1e-9), shares.idxmin()]
        assert ("it depends on which" in done.summary) == (shares.min() < 0.95)
        assert ("no such subsets" in text) == ((orders["size"] == shares.idxmin()).sum() < len(gaps))
    else:
        assert "only some of the checks" in done.summary
        assert "% of the subsets" not in text + (tmp_path / "methods.tex").read_text("utf-8")
    verdicts = done.tables["verdicts"]["verdict"]
    assert found(r"holds in (\d+) of (\d+) pairs of systems", text + "holds in 0 of 1 pairs of systems")[
        1
    ] == len(verdicts)

    words = unescape(re.sub(r"(?s)<(script|style|pre|code)\b.*?</\1>|<[^>]*>", " ", page))
    assert re.findall(r"\w+_\w+|\bnan\b|\bNone\b(?! +Show)|\bby 0\.000\b", words) == []
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    for link in re.findall(r'<a [^>]*href="(?!https:)([^"]+)"', page):
        assert link[1:] in ids if link[0] == "#" else (tmp_path / link).exists(), link
    assert study.verify(tmp_path).faults == []


def test_languages_without_subsets_do_not_count_as_agreeing(tmp_path):
    languages = one_large_language()
    done = study_of(languages, tmp_path, **QUICK)
    english, layers = languages["English"], done.tables["scores"].query("language == 'English'")["layer"]
    means = {
        name: tokens.values[int(layer)].reshape(9, 6, -1).mean(axis=1)
        for (name, tokens), layer in zip(english.systems.items(), layers, strict=True)
    }
    plane = english.reference.values.reshape(9, 6, 2).mean(axis=1)
    scores = np.array(
        [
            [definitions.spearman(pdist(x[rows]), pdist(plane[rows])) for x in means.values()]
            for rows in map(list, combinations(range(9), 5))
        ]
    )
    luck = done.tables["layer_scores"].query("language == 'English'").groupby("system")["optimism"].max()
    share = np.mean(scores[:, 0] - luck["a"] > scores[:, 1] + 1e-12)
    assert done.verdicts[0].startswith("The gap depends on the subsets.")
    assert done.verdicts[1].startswith(
        f"a leads in {int(100 * share)}% of the subsets of 5 categories in English."
    )
    agreement = done.tables["agreement"].query("across == 'subsets'")
    assert "languages" not in set(agreement["ranked"])
    assert_close(agreement["mean"], done.tables["identification"]["agreement"])
    assert agreement["mean"].max() < 0.1


@pytest.mark.parametrize("headline", [None, pytest.param(12, marks=pytest.mark.full)])
def test_a_lead_that_holds_only_in_large_subsets_is_not_said_to_survive(tmp_path, headline):
    keys = {
        "sizes": [4, 12],
        "headline": headline,
        "measures": ["rsa"],
        "analyses": ["composition", "precision"],
    }
    done = study_of({"all": language(14, {"a": 0.05, "b": 0.3})}, tmp_path, **keys)
    assert "100% of th" in done.verdicts[1]
    assert done.summary.endswith(
        "Do not rely on that lead yet: it depends on which 4 categories are compared."
    )
    assert done.tables["verdicts"]["verdict"][0] == ("holds" if headline else "depends on the subsets")


@pytest.mark.full
def test_the_methods_say_what_the_inputs_were(tmp_path):
    study_of(sessions(), tmp_path, **QUICK)
    methods = (tmp_path / "methods.tex").read_text("utf-8")
    assert "We compared 10 conditions." in methods
    assert "a system's given dissimilarities and the reference's given dissimilarities" in methods
    assert "its mean over the 4 sessions" in methods
    assert r"for at least 95\% of the subsets of 5" in methods
    assert not re.search("Euclidean|token|parts|under 95", methods)


@pytest.mark.full
def test_groups_of_systems_have_a_gap_and_every_system_has_a_macro(tmp_path):
    blurs = {"one/w2v": 0.1, "two/w2v": 0.3, "模型": 0.4, "mel": 1, "mfcc": 2}
    groups = {"self-supervised": list(blurs)[:3], "spectral": list(blurs)[3:]}
    keys = {"system_groups": groups, "gap": list(groups), "abx": True, "measures": ["rsa"], "analyses": []}
    done = study_of({"all": language(8, blurs)}, tmp_path, **keys)
    scores = done.scores().set_index("system")["score"]
    medians = [scores[names].median() for names in groups.values()]
    macros = dict(
        re.findall(r"{\\rsa([A-Za-z]+)}{\\ensuremath{(.*?)}}", (tmp_path / "values.tex").read_text("utf-8"))
    )
    names = "WTwoV", "WTwoVNumberTwo", "System", "Mel", "Mfcc", "SelfSupervised", "Spectral"
    assert [macros[f"ScoreOf{name}"] for name in names] == [f"{score:.3f}" for score in [*scores, *medians]]
    assert macros["Gap"] == f"{medians[0] - medians[1]:.3f}"
    assert "the median self-supervised system comes closer than the median spectral system" in done.summary
    assert "ABX discriminability" in (tmp_path / "methods.tex").read_text("utf-8")


def test_abx_has_no_share_of_subsets_where_there_are_none():
    world = World(5)
    table = study.abx(world.compare({"a": world.system(), "b": world.system(noise=1)}))
    assert table["score"].notna().all()
    assert table[["q025", "q975", "holds"]].isna().all(axis=None)


def test_a_lookup_table_has_no_reliability():
    world = World()
    systems, table = {"a": world.system(), "b": world.system()}, world.tokens(world.plane[world.codes])
    with pytest.raises(study.Unsupported, match="lookup table"):
        study.reliability(world.compare(systems, reference=table))


def test_ranks_and_distances_by_size_are_the_means_of_their_definitions():
    world = World(7)
    systems = {name: world.rng.normal(size=(7, 6)) + np.tile(world.plane, 3) for name in "ab"}
    measures = {"rsa": "rsa", "procrustes": "procrustes"}
    comparison = study.Comparison(
        systems, world.plane, study.Design(gap=("a", "b"), sizes=[4], measures=measures)
    )
    tables = pd.concat([study.count_by_rank(comparison), study.count_by_distance(comparison)])
    scores, subsets = (
        tables.set_index(["size", "option"])["score"],
        list(map(list, combinations(range(7), 4))),
    )
    assert scores[4].index.tolist() == ["rank 2", "rank 3", "rank full", "cosine", "euclidean", "correlation"]

    def projected(x, y):
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        x = x @ np.linalg.svd(x)[2][:2].T
        return np.linalg.norm(x.T @ y, "nuc") / np.linalg.norm(x) / np.linalg.norm(y)

    for option, score in {
        "rank 2": projected,
        "cosine": lambda x, y: definitions.spearman(pdist(x, "cosine"), pdist(y)),
    }.items():
        expected = np.mean([score(x[rows], world.plane[rows]) for x in systems.values() for rows in subsets])
        assert_close(scores[4, option], expected)
