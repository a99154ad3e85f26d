"""Every example in the docs runs, among synthetic files and tiny checkpoints of the names that they use."""

import doctest
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib import pyplot
from scipy.io import savemat
from scipy.spatial.distance import cdist

import rsajax
from experiments.vision import sprites
from rsajax.cli._main import main
from rsajax.speech._synthetic import speak
from rsajax.study._file import parse
from tests.encoders import tiny
from tests.vision import tiny as tiny_vision

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("quick_compiles", "quick_figures"),
]
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "experiments/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
PARSED_ONLY = "align", "benchmark", "demo"  # they download or take minutes, and have tests of their own


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    speak("English", root / "corpus")
    rsajax.speech.collect_tokens(root / "corpus", root / "store")
    rsajax.extract(root / "store", rsajax.load_encoder("logmel"))
    tiny.save(root / "facebook/wav2vec2-base-960h")
    tiny_vision.save(root / "facebook/dinov2-small", "dinov2")
    tiny_vision.save(root / "google/vit-base-patch16-224", "vit")
    sprites.write(root / "sprites", sprites.sample(6, 2, seed=0))
    (root / "transcribed/English").mkdir(parents=True)
    shutil.copy(next(root.glob("corpus/**/*.wav")), root / "transcribed/English/first.wav")
    (root / "transcribed/English/first.txt").write_text("some words")
    np.save(root / "layers.npy", rng.normal(size=(2, 10, 4)))
    words = pd.Index(list("abcdefghij"), name="word")
    for name in ("flat", "reference"):
        pd.DataFrame(rng.normal(size=(10, 2)), words, ["p", "q"]).to_csv(root / f"{name}.csv")
    pd.DataFrame(
        {"text": [f"{word} and {other}" for word in words for other in "xyz"], "label": words.repeat(3)}
    ).to_csv(root / "texts.csv", index=False)
    vowels = ["ae", "ah", "iy", "uw"]
    pd.DataFrame(rng.normal(size=(4, 2)), vowels, ["p", "q"]).to_csv(root / "model.csv", index_label="vowel")
    rows = [f"m0{k}{vowel} 300 120 {f1} {f1 * 3 - k}" for k in (1, 2) for f1, vowel in enumerate(vowels, 300)]
    (root / "vowdata.dat").write_text("\n".join(rows))
    for name, count in (("models", 3), ("brains", 8)):
        savemat(
            root / f"{name}.mat",
            {f"r{k}": cdist(x, x) for k, x in enumerate(rng.normal(size=(count, 24, 2)))},
        )
    images = rng.integers(256, size=(24, 16, 16, 3), dtype="uint8")
    stimuli = np.empty(24, [("image", "O"), ("category", "O"), ("animal", "O"), ("face", "O")])
    stimuli[:] = [(image, "ab"[k // 12], k < 12, k < 6) for k, image in enumerate(images)]
    savemat(root / "Kriegeskorte_Neuron2008_supplementalData.mat", {"stimuli_92objs": stimuli})
    np.savez(root / "fmri_IT_RDMs.npz", [cdist(x, x) for x in rng.normal(size=(4, 24, 2))])
    return root


def run_commands(text):
    for line in text.splitlines():
        if line.startswith("rsajax "):
            name, *arguments = shlex.split(line, comments=True)[1:]
            if name in PARSED_ONLY:
                main.commands[name].make_context(name, arguments, click.Context(main))
            else:
                outcome = CliRunner().invoke(main, [name, *arguments], catch_exceptions=False)
                assert outcome.exit_code == 0, f"{line}\n{outcome.output}"


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    "page", [doc for doc in PAGES if "```" in doc.read_text("utf-8")], ids=lambda doc: doc.stem
)
def test_the_examples_of_a_page_run(page, files, tmp_path, monkeypatch):
    def brief(text):
        study = parse(text)
        return replace(study, measures=study.measures[:1], analyses=["layers"], draws=0)

    for library in re.findall(r"^import (mne|nibabel)$", page.read_text("utf-8"), re.MULTILINE):
        pytest.importorskip(library)
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("rsajax.cli._runtime._cache_compilations", lambda: None)
    monkeypatch.setattr("rsajax.study._run.parse", brief)
    monkeypatch.setattr("rsajax.benchmark._synthetic.SUBSETS", 50)
    monkeypatch.setattr("rsajax.benchmark._classifiers.SEEDS", 3)
    names = {}
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text("utf-8"))):
        assert language in ("python", "sh", "toml", "text", "bibtex")
        if language == "python":
            exec(text, names)
        elif language == "toml":
            Path("example.toml").write_text(text, "utf-8")
            run_commands(f"rsajax study example.toml --out example-{number}")
        elif language == "sh":
            run_commands(text)
    pyplot.close("all")


def test_the_tutorial_shows_what_it_prints(capsys):
    blocks, names = BLOCK.findall((ROOT / "docs/tutorial.md").read_text("utf-8")), {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
    pyplot.close("all")
    assert capsys.readouterr().out == "".join(text for language, text in blocks if language == "text")


@pytest.mark.parametrize("page", PAGES[:2], ids=lambda doc: doc.parent.name)
def test_the_links_outside_the_site_lead_somewhere(page):
    """Those within it are checked when it is built."""
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in headings]


PUBLIC = {
    f"{module.__name__}.{name}": item
    for module in (rsajax, rsajax.plot, rsajax.speech, rsajax.study)
    for name in module.__all__
    if callable(item := getattr(module, name))
}


def run_docstring(item, **given):
    """With the names that docs/api.md says its examples assume. It returns those that the example made."""
    names = {item.__name__: item, "np": np, "pd": pd, "Path": Path, "rsajax": rsajax, **given}
    example = doctest.DocTestParser().get_doctest(item.__doc__, names, item.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example, clear_globs=False)
    pyplot.close("all")
    assert attempted
    assert not failed
    return example.globs


@pytest.fixture(scope="module")
def comparison():
    return run_docstring(rsajax.study.Comparison)["comparison"]


@pytest.mark.parametrize("name", PUBLIC)
def test_each_public_name_is_in_the_manual_and_its_example_runs(
    name, files, comparison, tmp_path, monkeypatch
):
    assert f"::: {name}\n" in (ROOT / "docs/api.md").read_text("utf-8")
    monkeypatch.chdir(shutil.copytree(files, tmp_path, dirs_exist_ok=True))
    monkeypatch.setattr("rsajax.benchmark._synthetic.SUBSETS", 50)
    monkeypatch.setattr("rsajax.benchmark._classifiers.SEEDS", 3)
    run_docstring(PUBLIC[name], comparison=comparison)
