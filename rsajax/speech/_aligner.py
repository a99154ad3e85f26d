"""Preparing speech for the Montreal Forced Aligner, and running it."""

import io
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsajax.arrays._checks import quote
from rsajax.io._audio import read_resampled
from rsajax.io._files import atomic, cache_key, checksum
from rsajax.io._folder import Folder
from rsajax.io._progress import Skipped, progress_bar
from rsajax.speech._aligner_models import check_phones, choose_models
from rsajax.speech._transcripts import FLEURS, SPLITS, Utterance, downloaded, utterances

RATE = 16_000


@dataclass(frozen=True)
class Aligned:
    """What `align` did. Once no commands are left, `audio` and `alignments` are a corpus of languages."""

    audio: Path
    alignments: Path
    recordings: dict[str, int]  # by language
    commands: list[str]  # left for the user to run, because the aligner is not installed
    skipped: dict[str, str]  # file or language to reason


def _write(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        with atomic(path) as file:
            file.write(content)


def _prepare(out: Path, utterance: Utterance) -> str:
    """Keep the audio as it is, and give the aligner a copy loud enough for 16 bits. Returns a cache key."""
    import soundfile

    if not (text := " ".join(utterance.text.split())):
        raise ValueError("its transcript is empty")
    audio, given = (out / part / utterance.language / utterance.name for part in ("audio", "input"))
    _write(audio, utterance.audio if isinstance(utterance.audio, bytes) else utterance.audio.read_bytes())
    try:
        samples, copy = read_resampled(audio, RATE), io.BytesIO()
        if not samples.any():
            raise ValueError("the audio is silent")
    except ValueError:
        audio.unlink()
        raise
    soundfile.write(copy, 0.9 * samples / np.abs(samples).max(), RATE, "PCM_16", format="WAV")
    _write(given.with_suffix(".wav"), copy.getvalue())
    _write(given.with_suffix(".lab"), f"{text}\n".encode())
    return cache_key(utterance.name.as_posix(), checksum(audio), text)


def _commands(out: Path, language: str, dictionary: str, acoustic: str) -> list[list[str]]:
    """The commands that download any missing model, followed by the one that aligns."""
    models = {"dictionary": dictionary, "acoustic": acoustic}
    corpus, aligned = (out / part / language for part in ("input", "aligned"))
    unknown = ["--single_speaker"] * (not any(path.is_dir() for path in corpus.iterdir()))
    options = ["--clean", "--overwrite", *unknown, "--temporary_directory", str(out / "mfa")]
    downloads = [["mfa", "model", "download", *pair] for pair in models.items() if not Path(pair[1]).exists()]
    return [*downloads, ["mfa", "align", str(corpus), dictionary, acoustic, str(aligned), *options]]


def align(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    languages: Sequence[str] = (),
    splits: Sequence[str] = (),
    dictionary: str | None = None,
    acoustic_model: str | None = None,
    strict: bool = False,
    progress: bool = True,
) -> Aligned:
    """Write the Montreal Forced Aligner's input to `out`, and run `mfa align` if it is installed.

    source: "google/fleurs", a copy of it or of Common Voice, or a folder of audio with transcripts.
    languages: which to take; or the one that a plain folder is in.
    splits: of "train", "dev" and "test". By default, all that a copy has, and "test" from the hub.
    dictionary, acoustic_model: the aligner's names or files, in which "{language}" stands for each language.
    strict: stop at a bad file or a language that fails, instead of skipping it with a warning.

    >>> aligned = align("transcribed", "aligned")  # recordings beside .txt files of their words
    >>> sum(aligned.recordings.values())
    1
    """
    folder, skipped = Folder(out, "alignment", 1), Skipped(strict)
    languages, splits = ([names] if isinstance(names, str) else names for names in (languages, splits))
    folder.check_writable()
    if not (path := Path(source).expanduser().absolute()).is_dir():
        if os.fspath(source) != FLEURS:
            raise ValueError(f'{source} is neither a folder nor "{FLEURS}"')
        path = downloaded(languages, splits := splits or ["test"])
    if folder.path.is_relative_to(path):
        raise ValueError(f"{folder.path} lies within the source; choose a folder outside it")
    keys: dict[str, list[str]] = {}
    models, commands = {}, []
    failed: dict[str, ValueError] = {}

    @contextmanager
    def trying(language: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if strict:
                raise
            failed[language] = error

    with folder.writing(), progress_bar("audio", None, "files", progress) as bar:
        for utterance in utterances(path, languages, splits or SPLITS, skipped):
            with trying(utterance.language):
                models[utterance.language] = choose_models(utterance.language, dictionary, acoustic_model)
                with skipped.trying(f"{utterance.language}/{utterance.name.as_posix()}"):
                    key = _prepare(folder.path, utterance)
                    keys.setdefault(utterance.language, []).append(key)
            bar.update()
        absent = [language for language in languages if language not in keys | failed]
        if absent or not (keys or failed):
            raise ValueError(
                f"{source} has no audio with transcripts" + f" in {quote(absent)}" * bool(absent)
            )
        for language, language_keys in keys.items():
            with trying(language):
                key = cache_key(sorted(language_keys), models[language])
                commands += _run(folder, language, key, models[language])
        if keys.keys() <= failed.keys():
            raise ValueError("\n".join(map(str, failed.values())))
        for language, error in failed.items():
            skipped.add(language, error)
            # Without alignments, its copied audio must not become part of the corpus.
            shutil.rmtree(folder.path / "audio" / language, ignore_errors=True)
    counts = {language: len(keys[language]) for language in keys if language not in failed}
    left = list(dict.fromkeys(commands))
    return Aligned(folder.path / "audio", folder.path / "aligned", counts, left, dict(skipped))


def _run(folder: Folder, language: str, key: str, models: list[str]) -> list[str]:
    """Run the aligner, unless TextGrids newer than its input exist. Returns the commands left to run."""
    steps = _commands(folder.path, language, *models)
    marker, commands = folder.path / "input" / f".{language}.key", [shlex.join(step) for step in steps]
    _write(marker, key.encode())
    grids = (folder.path / "aligned" / language).rglob("*.TextGrid")
    if any(grid.stat().st_mtime_ns >= marker.stat().st_mtime_ns for grid in grids):
        return []
    check_phones(*models)
    if (program := shutil.which("mfa")) is None:
        return commands
    status = 1
    try:
        status = subprocess.run([program, *steps[-1][1:]], stdout=2, check=False).returncode
    finally:
        if status:
            marker.unlink()  # so that TextGrids from a failed run are not taken as finished
    if status:
        advice = f"; if it lacks its models, run: {' && '.join(commands[:-1])}" * (len(steps) > 1)
        raise ValueError(
            f"the aligner failed on {language}, with status {status}, in: {commands[-1]}{advice}"
        )
    return []
