"""Whatever happens to a stored file: the same answer, or a clear error and a rerun that mends it."""

import json
import os
import shutil
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import rsajax
from tests.corpora import contents, make_corpus
from tests.variants import X, Y

pytestmark = pytest.mark.usefixtures("quick_compiles")
FLIPS = int(os.environ.get("RSAJAX_FUZZ", 40))


def damages(content, rng):
    """Cuts, and flipped bits: half of them near either end, where the headers are."""
    yield from (b"", content[: len(content) // 2], content[:-1])
    places = [*rng.integers(-200, 200, FLIPS // 2), *rng.integers(len(content), size=FLIPS // 2)]
    for place in places:
        mutant = bytearray(content)
        mutant[place % len(mutant)] ^= 1 << rng.integers(8)
        yield bytes(mutant)


@contextmanager
def holding(path, content):
    whole = path.read_bytes()
    path.unlink()  # an earlier result may have it mapped
    path.write_bytes(content)
    yield
    path.unlink()
    path.write_bytes(whole)


def refusals(path, rng, answer, exact=True):
    """How many damages were refused, with a message that names the place."""
    expected, count = answer(), 0
    for content in damages(path.read_bytes(), rng):
        with holding(path, content):
            try:
                same = answer() == expected
            except ValueError as error:
                same, count = not exact or path.parts[-4] in str(error), count + 1
            assert same or not exact, path.name
    return count


def sweep(out, **options):
    options = {"sizes": [5], "subsets": 30, "measures": ["cka"], "permutations": 9} | options
    return rsajax.sweep({"a": X, "b": X[::-1]}, Y, out=out, **options)


def tables(result):
    return result.gaps("b").to_csv() + result.scores().to_csv() + result.effects().to_csv()


def as_released(manifest):
    """As the first release wrote it, without checksums."""
    entries = json.loads(manifest.read_text("utf-8")) | {"version": 1}
    if "settings" in entries:
        entries["settings"]["versions"]["rsajax"] = "0.1.0"
    later = "checksum", "checksums", "extras", "exports", "shares_layers", "bounds_luck", "raw", "has_chance"
    manifest.write_text(json.dumps({key: entries[key] for key in entries if key not in later}))


@pytest.mark.parametrize("keep", [True, False])
def test_damage_to_a_result(tmp_path, rng, keep):
    sweep(tmp_path, keep=keep, resample=rsajax.Bootstrap(4, over="conditions"))
    for path in [
        tmp_path / "result.json",
        *tmp_path.glob("*/scores-*"),
        *tmp_path.glob("*/digest-*"),
        *tmp_path.glob("*/levels-*"),
    ]:
        assert refusals(path, rng, lambda: tables(rsajax.load_result(tmp_path))) > FLIPS // 2


@pytest.mark.filterwarnings("ignore:overflow")  # nothing can tell that one of its scores has changed
def test_damage_to_a_result_without_checksums_gives_no_other_error(tmp_path, rng):
    sweep(tmp_path, keep=False, measures=["rsa"])  # which needs no chance levels, as that release had none
    as_released(manifest := tmp_path / "result.json")
    for path in [manifest, *tmp_path.glob("*/*")]:
        assert refusals(path, rng, lambda: tables(rsajax.load_result(tmp_path)), exact=False) >= 3
    whole = json.loads(manifest.read_text())
    for key in whole:
        manifest.write_text(json.dumps({name: value for name, value in whole.items() if name != key}))
        with pytest.raises(ValueError, match=r"result\.json is damaged"):
            rsajax.load_result(tmp_path)


@pytest.mark.parametrize("released", [True, False])
def test_scores_of_another_shape(tmp_path, released):
    sweep(tmp_path)
    as_released(tmp_path / "result.json") if released else None
    scores = np.load(path := next(tmp_path.glob("*/scores-subsets-5.npy")))
    for other in (scores[..., :20], scores.astype(np.float32), np.asfortranarray(scores)):
        np.save(path, other)
        with pytest.raises(
            ValueError, match=r"scores-subsets-5\.npy is missing or cut short, or has been changed"
        ):
            rsajax.load_result(tmp_path)


def test_a_rerun_mends_every_file_and_clears_what_a_kill_left(tmp_path):
    sweep(tmp_path)
    whole = contents(tmp_path)
    for path, content in whole.items():
        with_flip = content.replace(b'"seed": 0', b'"seed": 1') if path.suffix == ".json" else content[:-9]
        path.unlink()
        path.write_bytes(with_flip)
        path.with_name(f".{path.name}.0123abcd.tmp").write_bytes(content)
        sweep(tmp_path)
        assert contents(tmp_path) == whole


def test_a_stray_array_that_the_release_saved_on_numpy_2_1(tmp_path):
    expected = sweep(tmp_path, keep=False).summary()
    as_released(tmp_path / "result.json")
    with np.load(path := next(tmp_path.glob("*/digest-*"))) as stored:
        assert "allow_pickle" not in stored
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as file:
        np.save(file, False)
    pd.testing.assert_frame_equal(rsajax.load_result(tmp_path).summary(), expected)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    count = len(rsajax.speech.collect_tokens(make_corpus(folder / "corpus", 1), folder / "store").tokens)
    rsajax.add_features(folder / "store", "a", np.random.default_rng(0).normal(size=(4, count, 3)))
    return folder


@pytest.fixture
def store(made, tmp_path):
    return shutil.copytree(made / "store", tmp_path / "store")


def everything(path):
    store = rsajax.Store(path)
    sides = [store.reference(), *store.systems().values()]
    return (
        [
            (np.asarray(side.values).tolist(), side.labels.tolist(), side.clusters.tolist(), side.layers)
            for side in sides
        ],
        store.tokens.to_csv(),
        store.tokens.attrs,
    )


def test_damage_to_a_store(store, rng):
    for path in [store / "store.json", store / "tokens.parquet", *store.glob("features/*/*")]:
        assert refusals(path, rng, lambda: everything(store)) >= 3
    as_released(store / "store.json")
    assert refusals(store / "store.json", rng, lambda: everything(store), exact=False) >= 3


def test_a_store_that_the_release_changed_afterwards_opens(store):
    """It keeps keys that it does not know, after its own."""
    manifest = json.loads((path := store / "store.json").read_text())
    manifest["systems"]["b"] = manifest["systems"]["a"]
    path.write_text(json.dumps({"format": "", "version": 0} | manifest))
    assert list(rsajax.Store(store).systems()) == ["a", "b"]


def test_damaged_formants_are_measured_again(made, store, rng):
    expected = rsajax.Store(store).tokens
    for path in [*store.glob("pitch/*"), *store.glob("formants/*")]:
        whole = path.read_bytes()
        for content in [*damages(whole, rng)][:: FLIPS // 4]:
            path.write_bytes(content)
            done = rsajax.speech.collect_tokens(made / "corpus", store)
            assert (done.computed, path.read_bytes(), done.tokens.equals(expected)) == (1, whole, True)
