"""What an earlier release stored still opens, whole, and gives the same numbers. All of it is synthetic.

Each archive in stored/ is of one format version, from one release, and never changes. For a new one:

    python -m tests.test_stored tests/stored/version-N.zip

Each study-N-languages.zip is a study alone, of `one_large_language` in study/shapes.py.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import rsajax
from rsajax.cli._main import main
from tests.corpora import make_corpus

ARCHIVES = sorted(Path(__file__).with_name("stored").glob("version-*.zip"))

# Estimates that are not stored, and that today's statistics make differently from the same stored scores.
DERIVED_ANEW = {
    ("version-2", "evaluation scores"): ["se", "low", "high", "p", "p_ceiling"],
    ("version-2", "evaluation gaps"): ["se", "low", "high", "p", "p_adjusted"],
    ("version-2", "conditions"): ["bias", "se", "low", "high", "p", "p_adjusted"],
}


def write(root):
    rsajax.speech.collect_tokens(make_corpus(root.parent / "corpus", 5), root / "store")
    for name in ("logmel", "mfcc"):
        rsajax.extract(root / "store", rsajax.load_encoder(name))
    (pictures := root.parent / "pictures").mkdir()
    for shade in range(4):
        Image.new("L", (4, 4), 9 * shade**2).save(pictures / f"{shade}.png")
    (pictures / "table.csv").write_text("image,shade\n" + "".join(f"{k}.png,{k * k}\n" for k in range(4)))
    rsajax.collect_images(pictures, root / "images", table=pictures / "table.csv")
    rsajax.extract(root / "images", rsajax.load_encoder("pixels-2"))
    store = rsajax.Store(root / "store")
    options = {"sizes": [4], "subsets": 6, "inventories": {"three": ["IY1", "AA1", "UW1"]}, "permutations": 9}
    for name, keep in {"scores": True, "summaries": False}.items():
        sides = store.systems(), store.reference()
        rsajax.sweep(*sides, **options, resample=rsajax.Bootstrap(4), keep=keep, out=root / name)
    study = {"stores": [root / "store"], "measures": ["rsa"], "sizes": [4], "analyses": ["composition"]}
    rsajax.study.run(study | {"draws": 3}, root / "study")
    shutil.rmtree(root / "study/cache")
    truth = (rng := np.random.default_rng(0)).normal(size=(12, 3))
    people, parts = truth + rng.normal(size=(4, 12, 3)), list(truth.T[..., None])
    models = {"a": truth[:, :2], "b": truth[:, 2:], "sum": rsajax.Weighted(parts)}
    rsajax.evaluate(models, people, "cka", draws=20).save(root / "evaluation")
    rsajax.pairwise(parts, people, size=6, subsets=9, permutations=9).save(root / "pairwise")
    rsajax.searchlight(list(people), [[0, 1], [1, 2]], truth, permutations=9).save(root / "searchlight")
    resample = rsajax.Bootstrap(20, over="conditions")
    rsajax.sweep({"deep": parts, "flat": truth}, people, resample=resample).save(root / "conditions")


def read(root):
    """Tables by name."""
    tables = {}
    for name in ("store", "images"):
        store = rsajax.Store(root / name)
        tables[f"{name} tokens"] = store.tokens
        for system, tokens in (store.systems() | {"reference": store.reference()}).items():
            tables[f"{name} {system}"] = pd.DataFrame({"sum": np.sum(tokens.values, -1, float).ravel()})
    for name in ("scores", "summaries"):
        result = rsajax.load_result(root / name)
        tables |= {f"{name} {m}": getattr(result, m)() for m in ("summary", "scores")}
        tables[f"{name} ranking"] = result.ranking().query("inventory == 'subsets'").reset_index(drop=True)
        tables |= {f"{name} {m}": getattr(result, m)("logmel") for m in ("gaps", "effects", "extremes")}
        tables[f"{name} subsets"] = pd.DataFrame(result.subsets(4))
    tables["frame"] = rsajax.load_result(root / "scores").to_frame()
    if (root / "evaluation").exists():  # from version 2
        evaluation = rsajax.load_result(root / "evaluation")
        tables |= {f"evaluation {m}": getattr(evaluation, m)() for m in ("scores", "gaps", "by_subject")}
        tables["weights"] = evaluation.weights("sum", by_fold=True)
        tables |= {
            name: rsajax.load_result(root / name).reset_index() for name in ("pairwise", "searchlight")
        }
        tables["conditions"] = rsajax.load_result(root / "conditions").gaps()
    return {
        name: json.loads(df.to_json(orient="columns", double_precision=12)) for name, df in tables.items()
    }


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.stem)
def test_an_earlier_format_opens_whole(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    found = read(tmp_path)
    for name, columns in json.loads((tmp_path / "expected.json").read_text("utf-8")).items():
        expected = pd.DataFrame(columns).drop(columns=DERIVED_ANEW.get((archive.stem, name), []))
        pd.testing.assert_frame_equal(
            pd.DataFrame(found[name])[list(expected)], expected, rtol=1e-9, atol=1e-9
        )
    verified = rsajax.study.verify(tmp_path / "study", inputs=False)
    assert verified.faults == []
    assert [note.partition(",")[0] for note in verified.notes] == ["its verdicts follow the old rules"]


@pytest.mark.parametrize(("version", "share", "notes"), [(3, 1, 2), (4, 31 / 126, 0)])
def test_a_study_that_pooled_languages_by_the_old_rule_keeps_its_values_and_is_marked(
    version, share, notes, tmp_path
):
    shutil.unpack_archive(ARCHIVES[0].with_name(f"study-{version}-languages.zip"), tmp_path)
    opened, verified = rsajax.load_result(tmp_path / "study"), rsajax.study.verify(tmp_path / "study")
    assert opened.tables["verdicts"]["subsets"][0] == pytest.approx(share)
    assert opened.gaps()["gap"][0] == pytest.approx(0.504, abs=5e-4)
    assert (verified.faults, len(verified.notes), opened.notes) == ([], notes, verified.notes)
    printed = " ".join(CliRunner().invoke(main, ["verify", str(tmp_path / "study")]).output.split())
    assert (
        ("old pooling rule" in printed)
        == ("24% of the subsets, where it says 100%" in printed)
        == bool(notes)
    )


def test_todays_formats_are_kept():
    from rsajax.results import _saved
    from rsajax.store import _folder
    from rsajax.study import _outputs

    assert ARCHIVES[-1].stem == f"version-{max(module.VERSION for module in (_folder, _saved))}"
    assert ARCHIVES[0].with_name(f"study-{_outputs.VERSION}-languages.zip").exists()


@pytest.mark.parametrize(
    ("manifest", "opener"),
    [
        ("store/store.json", rsajax.Store),
        ("scores/result.json", rsajax.load_result),
        ("study/study.json", rsajax.study.verify),
    ],
)
def test_a_newer_format_is_refused(manifest, opener, tmp_path):
    shutil.unpack_archive(ARCHIVES[-1], tmp_path)
    path = tmp_path / manifest
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"version": 99}))
    with pytest.raises(ValueError, match="upgrade rsajax"):
        opener(path.parent)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(root := Path(scratch, "stored"))
        (root / "expected.json").write_text(json.dumps(read(root)), "utf-8")
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", root)
