"""From a folder and a table to scores."""

import shlex

import jax
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import rsajax
from rsajax.cli._main import main
from tests.definitions import assert_close
from tests.vision import tiny

PICTURES = np.stack([tiny.picture(8, 8, seed) for seed in range(12)])
TABLE = pd.DataFrame(
    {"file": [f"{k}.png" for k in range(12)], "label": list("abcdef") * 2, "note": "text"}
    | dict(zip(["Size", "tilt"], np.random.RandomState(0).randn(2, 12), strict=True))
)


@pytest.fixture(autouse=True)
def _images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)  # it would outlast the test
    (tmp_path / "images").mkdir()
    for name, picture in zip(TABLE["file"], PICTURES, strict=True):
        Image.fromarray(picture).save(f"images/{name}")
    TABLE.to_csv("table.csv")


def collect(table=TABLE, **options):
    table.to_csv("table.csv")
    return rsajax.collect_images("images", "seen", table="table.csv", **options)


def extract(name="pixels-8", **options):
    return rsajax.extract("seen", rsajax.load_encoder(name), **options)


def features(name="pixels-8"):
    return np.asarray(rsajax.Store("seen").systems()[name].values)


def run(command, status=0):
    outcome = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def test_the_three_commands(quick_compiles):
    assert "12 images in 6 categories" in run("images images --table table.csv --out seen").stdout
    assert "images: 12 computed" in run("extract seen --model pixels-8 --model pixels").stdout
    assert "Gaps to pixels\n" in run("sweep seen --measure rsa --out run").stdout
    x, y = (
        values.reshape(2, 6, -1).mean(axis=0)
        for values in (PICTURES / 255, TABLE[["Size", "tilt"]].to_numpy())
    )
    scores = pd.read_csv("run/scores.csv").set_index("system")["mean"]
    assert scores["pixels-8"] == pytest.approx(spearmanr(pdist(x), pdist(y))[0])
    assert "are for speech" in run("sweep seen --scale mel --out run", 2).stderr
    assert "logmel takes audio" in run("extract seen --model logmel", 2).stderr


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_each_image_gets_its_own_features(tmp_path, monkeypatch, quick_compiles, platform):
    encoder = rsajax.load_encoder(tiny.save(tmp_path / "vit"))
    expected = np.stack([encoder.features(picture) for picture in PICTURES], axis=1)
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr("rsajax.encoders._neural.ACCELERATOR_FRAMES", 65)
    collect(TABLE[:3])
    rsajax.extract("seen", encoder, layers=[1])
    collect(TABLE[::-1])
    assert rsajax.extract("seen", encoder, layers=[0, -1]).shape == (2, 12, 16)
    assert_close(features(encoder.name), expected[[0, 2], ::-1], 1e-4)
    assert rsajax.Store("seen").encoders == {encoder.name: encoder.description}


def test_bad_files_are_named_and_leave_both_sides(tmp_path):
    (tmp_path / "images/1.png").write_bytes((tmp_path / "images/1.png").read_bytes()[:99])
    (tmp_path / "images/2.png").unlink()
    table = TABLE.replace({"3.png": "../table.csv"})
    with pytest.raises(ValueError, match=r"1\.png: it cannot be read as an image"):
        collect(table, strict=True)
    with pytest.warns(UserWarning, match="skipped"):
        assert list(collect(table).skipped) == ["1.png", "2.png", "../table.csv"]
    Image.fromarray(PICTURES[0]).save("images/4.png")
    with pytest.warns(UserWarning, match=r"4\.png: the image has changed"):
        extract()
    kept = [0, *range(5, 12)]
    assert_close(255 * features()[0], PICTURES[kept].reshape(8, -1), 1e-3)
    assert_close(rsajax.Store("seen").reference().values, TABLE[["Size", "tilt"]].to_numpy()[kept])


def test_only_what_is_missing_is_computed_and_a_cap_holds():
    collect()
    assert extract(max_tokens=1).shape == (1, 6, 192)
    assert extract(max_tokens=0).computed == 6
    collect(TABLE.assign(tilt=[np.nan, *range(11)], label="one"))
    assert (extract().computed, len(features()[0])) == (0, 11)


def test_columns_and_names_as_people_write_them(tmp_path):
    names = [*map(str, range(11)), tmp_path / "images/11.png"]
    done = collect(TABLE.assign(file=names, cluster=[1, 2] * 6), label="Note", factors=["tilt"])
    assert (done.tokens["image"].tolist(), done.factors) == (TABLE["file"].tolist(), ["tilt"])
    reference = rsajax.Store("seen").reference()
    assert (set(reference.labels), set(reference.clusters)) == ({"text"}, {"1", "2"})
    assert collect(TABLE.drop(columns="label")).tokens["label"].tolist() == TABLE["file"].tolist()


def test_labels_alone_take_a_reference_and_features_from_elsewhere(quick_compiles):
    assert collect(TABLE[["file", "label"]]).factors == []
    TABLE.groupby("label")[["Size", "tilt"]].mean().to_csv("reference.csv")
    rsajax.add_features("seen", "own", TABLE[["Size", "tilt"]].to_numpy())
    assert "have no factors" in run("sweep seen --out run", 2).stderr
    run("sweep seen --reference reference.csv --measure rsa --out run")
    assert pd.read_csv("run/scores.csv")["mean"].tolist() == pytest.approx([1])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.drop(columns="file"), {}, "table.csv: it needs a header with one of the columns 'image'"),
        (TABLE.assign(tilt=[*range(11), "1..2"]), {}, "line 13, column 'tilt'"),
        (TABLE.replace({"b": ""}), {}, "line 3 has no label"),
        (TABLE.replace({"5.png": "0"}), {}, "line 7 lists 0.png a second time"),
        (TABLE.assign(f1=0), {}, "cannot be named 'f1'"),
        (TABLE, {"factors": ["hue"]}, "no column 'hue'"),
    ],
)
def test_a_bad_table_names_its_fault(table, options, message):
    with pytest.raises(ValueError, match=message):
        collect(table, **options)


def test_a_store_of_speech_takes_no_images(store):
    with pytest.raises(ValueError, match="holds another corpus"):
        rsajax.collect_images("images", store, table="table.csv")
    with pytest.raises(ValueError, match="pixels takes images"):
        rsajax.extract(store, rsajax.load_encoder("pixels"))
