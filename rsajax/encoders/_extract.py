"""Adding a system's pooled features to a store, one recording at a time."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from rsajax.data._audio import read_audio
from rsajax.data._files import cache_key, checksum, read_array, write_array
from rsajax.data._processes import exchange, from_leader, in_threads, is_leader
from rsajax.data._progress import progress_bar
from rsajax.data._skipped import Skipped
from rsajax.data._store import Store, features_path, store_folder
from rsajax.encoders._encoder import Encoder, Frames, pool

RECIPE = 1  # part of the cache key: raise it when resampling, a port or pooling changes its values


@dataclass(frozen=True)
class Extracted:
    """What `extract` did."""

    shape: tuple[int, int, int]  # layers, tokens, d
    computed: int  # recordings that the encoder heard
    cached: int  # recordings whose features were already there
    skipped: dict[str, str]  # file to reason


def extract(
    store: str | os.PathLike[str], encoder: Encoder, *, strict: bool = False, progress: bool = True
) -> Extracted:
    """Store every token's features, for all layers, under the encoder's name.

    Only what is missing is computed. A bad file is skipped with a warning, or stops the run if `strict`.
    """
    if not isinstance(encoder, Encoder):
        raise ValueError(f"encoder must come from rsajax.load_encoder, but is {encoder!r}")
    folder = store_folder(store)
    folder.read()
    key = cache_key(encoder.description, RECIPE)
    with folder.writing() if is_leader() else nullcontext():
        tokens = Store(store).tokens
        corpus, recordings = Path(tokens.attrs["corpus"]), dict(iter(tokens.groupby("audio", sort=False)))
        names = {audio: own["recording"].iloc[0] for audio, own in recordings.items()}
        paths = {audio: features_path(folder, key, name) for audio, name in names.items()}
        absent = from_leader(absent=[read_array(path) is None for path in paths.values()])["absent"]
        missing = list(compress(paths, absent))
        if missing and not corpus.is_dir():
            raise ValueError(f"the corpus is no longer at {corpus}; run `rsajax tokens` on its new place")
        work = [(corpus / audio, recordings[audio], paths[audio]) for audio in missing]
        skipped = Skipped(strict)
        for number, reason in _extract_all(encoder, work, strict, progress):
            skipped.add(missing[number], reason)
        done = [audio for audio in recordings if audio not in skipped]
        if not done:
            raise ValueError(f"{encoder.name} could use none of the audio in {corpus}")
        layers, _, width = np.load(paths[done[0]], mmap_mode="r").shape
        entry = {"key": key, "layers": layers, "width": width, "encoder": encoder.description}
        entry["skipped"] = {names[audio]: f"{audio}: {reason}" for audio, reason in skipped.items()}
        if is_leader():
            manifest = folder.read()
            folder.write(manifest | {"systems": manifest.get("systems", {}) | {encoder.name: entry}})
    exchange([])
    count = sum(len(recordings[audio]) for audio in done)
    return Extracted(
        (layers, count, width), len(missing) - len(skipped), len(paths) - len(missing), dict(skipped)
    )


def _extract_all(
    encoder: Encoder, work: list[tuple[Path, pd.DataFrame, Path]], strict: bool, progress: bool
) -> list[tuple[int, str]]:
    """Processes take recordings in turn, and within one, devices do. Returns all their failures."""
    devices, own = jax.local_devices(), range(jax.process_index(), len(work), jax.process_count())

    def one(turn: int) -> str:
        audio, tokens, path = work[own[turn]]
        try:
            with jax.default_device(devices[turn % len(devices)]):
                frames = _hear(encoder, audio, tokens)
        except ValueError as error:
            return str(error)
        write_array(path, pool(frames, tokens[["start", "end"]].to_numpy()))
        return ""

    failures = []
    with progress_bar(encoder.name, len(own), "files", progress and is_leader()) as bar:
        for number, reason in zip(own, in_threads(one, range(len(own)), len(devices)), strict=True):
            bar.update()
            failures += [{"number": number, "reason": reason}] if reason else []
            if failures and strict:
                break
    return sorted((int(item["number"]), str(item["reason"])) for item in exchange(failures))


def _hear(encoder: Encoder, path: Path, tokens: pd.DataFrame) -> Frames:
    samples, rate = read_audio(path)
    if checksum(path) != tokens["checksum"].iloc[0]:
        raise ValueError("the audio has changed since its tokens were read; run `rsajax tokens` again")
    return encoder.frames(samples, rate)
