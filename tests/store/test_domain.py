"""A made-up third domain and medium, which need nothing but a line in the table of domains."""

import json
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rsajax
from rsajax.cli._main import main
from rsajax.encoders._encoder import Encoder, Piece
from rsajax.io._files import checksum, write_parquet
from rsajax.measures._names import DEFAULT_MEASURES
from rsajax.store._domain import DOMAINS, Domain
from rsajax.store._folder import store_folder, tokens_path
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles", "quick_figures")
TEXTS = ["cat dog horse mouse zebra hen owl"] * 2 + ["hen zebra cat mouse horse dog"]
WORDS = Domain(
    name="words",
    medium="text",
    command="words",
    file="text",
    cluster="author",
    reference="norms",
    columns=lambda tokens: ["f1", "f2"],  # named as formants are, which must not make them speech
    admit=lambda tokens, diphthongs: tokens[tokens["label"] != "owl"],
    protocol=rsajax.Protocol(reference_transform=np.sqrt, min_tokens=2),
    measures=DEFAULT_MEASURES | {"rsa": rsajax.RSA(statistic="pearson")},
    scales={"root": np.sqrt, "square": np.square},
    groupings={"unstressed": ["stress"]},
)


class Letters(Encoder):
    """Each word is a piece, and its features count some of its letters."""

    medium, layers = "text", 1

    def __init__(self, width):
        self.name, self.width, self.description = f"letters-{width}", width, {"letters": width}

    def counts(self, word):
        return [word.count(letter) for letter in ascii_lowercase[: self.width]]

    def _read(self, path):
        return path.read_text().split()

    def _pieces(self, content, spans):
        rows = np.eye(len(content), dtype=bool)
        return [Piece(np.array(word), spans[row], row) for word, row in zip(content, rows, strict=True)]

    def _batching(self, values):
        return len(str(values)), 2

    def _pooled(self, batch, layers):
        return [np.array([[self.counts(str(piece.values))]]) for piece in batch]


@pytest.fixture(autouse=True)
def _words(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(DOMAINS, "lexicon", f"{__name__}:WORDS")
    rows = []
    for number, text in enumerate(TEXTS):
        (path := tmp_path / f"{number}.txt").write_text(text + " " * number)
        place = {"text": path.name, "checksum": checksum(path), "recording": checksum(path)}
        for row, word in enumerate(text.split()):
            rows.append(place | {"token": f"{number}#{row}", "label": word, "row": row, "author": number % 2})
    tokens = pd.DataFrame(rows).assign(language="en")
    tokens[["f1", "f2"]] = rng.uniform(1, 9, (len(tokens), 2))
    tokens.attrs = {"corpus": str(tmp_path), "lexicon": "made up"}
    with (folder := store_folder("words")).writing():
        write_parquet(tokens_path(folder), tokens)
    for width in (26, 15):
        rsajax.extract("words", Letters(width))


def studied(**options):
    study = {"stores": ["words"], "measures": ["rsa"], "sizes": [4], "analyses": [], "draws": 0}
    done = rsajax.study.run(study | options, "out")
    return json.loads(done.report.with_name("study.json").read_text("utf-8"))


def test_the_store_and_the_pipeline_follow_the_domain():
    store = rsajax.Store("words")
    labels = store.admitted["label"].tolist()
    assert labels == [word for word in " ".join(TEXTS).split() if word != "owl"]
    assert_close(store.systems()["letters-26"].values[0], list(map(Letters(26).counts, labels)), 0)
    assert_close(store.reference().values, store.admitted[["f1", "f2"]], 0)
    assert set(store.reference().clusters) == {0, 1}
    assert set(rsajax.Store("words", clusters="recording").reference().clusters) == set(store.tokens["text"])


def test_what_belongs_to_another_domain_is_refused(store):
    mistakes = {
        "logmel takes audio, which": lambda: rsajax.extract("words", rsajax.load_encoder("logmel")),
        "letters-3 takes text, which": lambda: rsajax.extract(store, Letters(3)),
        "middle is a share of a token's time": lambda: rsajax.extract("words", Letters(3), middle=0.5),
        "takes text, not audio": lambda: Letters(3).frames(np.zeros(999), 16_000),
        "and words have none": lambda: rsajax.Store("words").reference(lobanov=True),
        "words have no frames": lambda: rsajax.add_features("words", "own", {}),
        "stores of words or of speech, not both": lambda: studied(stores=["words", store]),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()


def test_a_store_of_an_unknown_domain_is_refused(monkeypatch):
    monkeypatch.delitem(DOMAINS, "lexicon")
    with pytest.raises(ValueError, match="of a kind that this rsajax does not know"):
        rsajax.Store("words")


def test_a_study_takes_its_defaults_from_the_domain():
    record = studied()
    settings, protocol = record["settings"], record["settings"]["protocol"]
    assert (protocol["reference_transform"], protocol["min_tokens"]) == ("sqrt", 2)
    assert settings["measures"]["rsa"]["statistic"] == "pearson"
    assert (list(settings["scales"]), settings["groupings"]) == (["root", "square"], ["unstressed"])
    assert "figures/vowels.pdf" not in record["files"]
    assert studied(scale="square")["settings"]["protocol"]["reference_transform"] == "square"


def test_so_does_the_sweep_command(monkeypatch):
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)
    assert CliRunner().invoke(main, ["sweep", "words", "--out", "run"], catch_exceptions=False).exit_code == 0
    store, found = rsajax.Store("words"), rsajax.load_result("run").to_frame()
    expected = rsajax.sweep(
        store.systems(), {"norms": store.reference()}, protocol=WORDS.protocol, measures=WORDS.measures
    )
    pd.testing.assert_frame_equal(found, expected.to_frame())
