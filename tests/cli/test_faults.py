"""Each command is stopped at one write after another. Run again, it must reach the undisturbed result."""

import errno
import os
import shlex
import shutil
from itertools import count

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

import rsajax
from rsajax.cli._main import main
from rsajax.io._folder import Folder
from tests.corpora import contents, make_corpus

pytestmark = pytest.mark.usefixtures("quick_compiles", "quick_figures")
OUT = "ré sultat"
STUDY = 'stores = ["store"]\nmeasures = ["rsa"]\nanalyses = []\ndraws = 0'
# The command, the kind of its folder, and how to read what it made.
COMMANDS = {
    "tokens": ("tokens 'mon corpus' --out", "store", lambda: rsajax.Store(OUT).tokens),
    "images": ("images . --table shades.csv --out", "store", lambda: rsajax.Store(OUT).tokens),
    "extract": (
        "extract --model noise",
        "store",
        lambda: pd.DataFrame(rsajax.Store(OUT).systems()["noise"].values[0]),
    ),
    "sweep": ("sweep store --measure rsa --out", "result", lambda: pd.read_csv(f"{OUT}/gaps.csv")),
    "evaluate": (
        "evaluate --system a.npy --system b.npy --reference subjects.npy --draws 5 --orders none --out",
        "evaluation",
        lambda: pd.read_csv(f"{OUT}/gaps.csv"),
    ),
    "pairwise": ("pairwise --system subjects.npy --out", "pairwise", lambda: rsajax.load_result(OUT)),
    "study": ("study study.toml --out", "study", lambda: pd.read_csv(f"{OUT}/tables/verdicts.csv")),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    rsajax.speech.collect_tokens(make_corpus(root / "mon corpus", 5), root / "store")
    for name in ("logmel", "mfcc"):
        rsajax.extract(root / "store", rsajax.load_encoder(name))
    Image.new("L", (4, 4)).save(root / "é.png")
    (root / "shades.csv").write_text("image,shade\né.png,1\n", "utf-8")
    for name, shape in {"a": (8, 3), "b": (8, 4), "subjects": (3, 8, 2)}.items():
        np.save(root / name, np.random.default_rng(len(name)).normal(size=shape))
    (root / "study.toml").write_text(STUDY)
    return root


@pytest.fixture(autouse=True)
def _here(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)


def run(name):
    return CliRunner().invoke(main, [*shlex.split(COMMANDS[name][0]), OUT], catch_exceptions=False)


def afresh(name):
    shutil.rmtree(OUT, ignore_errors=True)
    if name == "extract":
        shutil.copytree("store", OUT)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_or_an_interrupt_loses_nothing(name, monkeypatch, tmp_path):
    afresh(name)
    assert run(name).exit_code == 0
    expected = COMMANDS[name][2]()
    afresh(name)
    faults = [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), KeyboardInterrupt()]
    for attempt in count():
        writes, fault = count(), faults[attempt % 2]

        def fsync(_, writes=writes, fault=fault, last=3**attempt // 2):
            if next(writes) >= last:
                raise fault

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            if (outcome := run(name)).exit_code == 0:
                break
        assert ("No space left on device", "Aborted")[attempt % 2] in outcome.stderr
    assert attempt > 0
    pd.testing.assert_frame_equal(COMMANDS[name][2](), expected)
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize("name", COMMANDS)
def test_another_writer_and_anothers_folder_are_left_alone(name, tmp_path):
    afresh(name)
    with Folder(OUT, COMMANDS[name][1], 1).writing():
        assert "another process is writing" in run(name).stderr
    shutil.rmtree(OUT)
    (tmp_path / OUT).mkdir()
    (tmp_path / OUT / f"{COMMANDS[name][1]}.json").write_text('{"mine": 1}')
    before = contents(tmp_path / OUT)
    assert "was not written by rsajax" in run(name).stderr
    assert contents(tmp_path / OUT) == before


@pytest.mark.parametrize("name", ["tokens", "extract", "sweep", "study"])
def test_stored_files_that_are_cut_short_are_made_again(name, tmp_path):
    afresh(name)
    run(name)
    expected = COMMANDS[name][2]()
    kept = ("tokens.parquet",) * (name == "extract")
    for path, content in contents(tmp_path / OUT).items():
        if path.suffix != ".json" and path.name not in kept:
            path.write_bytes(content[: len(content) // 2])
    assert run(name).exit_code == 0
    pd.testing.assert_frame_equal(COMMANDS[name][2](), expected)


@pytest.mark.parametrize("pattern", ["tokens.parquet", "features/*/*.npz"])
def test_a_changed_byte_in_a_store_is_noticed_or_harmless(pattern, tmp_path, rng):
    def read():
        store = rsajax.Store("store")
        return store.tokens, [np.asarray(system.values).tolist() for system in store.systems().values()]

    path, (tokens, values), noticed = min((tmp_path / "store").glob(pattern)), read(), 0
    content = path.read_bytes()
    for place in rng.integers(len(content), size=40):
        path.write_bytes(content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :])
        try:
            found = read()
        except ValueError as error:
            noticed += "damaged" in str(error)
        else:
            assert found[1] == values
            pd.testing.assert_frame_equal(found[0][["label", "f1", "f2"]], tokens[["label", "f1", "f2"]])
    assert noticed > 5
