"""Encoders by name."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rsajax.encoders._checkpoint import Checkpoint
from rsajax.encoders._encoder import Encoder
from rsajax.encoders._noise import Noise
from rsajax.encoders._spectral import MFCC, LogMel

SPECTRAL = {kind.name: kind for kind in (LogMel, MFCC)}
NOISE, TWIN = re.compile(r"noise(?:-(\d{1,9}))?"), re.compile(r"(.+):untrained(?:-(\d{1,9}))?")
TWINNED, SEEDS = 3, 3  # as in the paper


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load the model {name!r}: {error}") from None


def load_encoder(name: str | os.PathLike[str]) -> Encoder:
    """Load a checkpoint from a folder or the hub (NAME or NAME@REVISION), or "logmel", "mfcc" or "noise".

    It may be wav2vec2, HuBERT, WavLM, w2v-BERT 2.0 or Whisper. Followed by ":untrained", or
    ":untrained-SEED", it is that architecture with fresh weights.
    `encoder.frames(waveform, rate)` gives `values` [layers, frames, d] and `times` in seconds.
    Layer 0 is the input to the first block.
    """
    name = os.fspath(name)
    if name in SPECTRAL:
        return SPECTRAL[name]()
    if noise := NOISE.fullmatch(name):
        return Noise(name, int(noise[1] or 0))
    source, seed = (twin[1], int(twin[2] or 0)) if (twin := TWIN.fullmatch(name)) else (name, None)
    with _loading(name):
        checkpoint = Checkpoint(source)
        from rsajax.encoders._neural import NeuralEncoder  # Flax is slow to import

        return NeuralEncoder(name, checkpoint, seed)


def architectures(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The family and the settings of each checkpoint among these. It checks all but their weights."""
    found = {}
    for name in names:
        if name not in SPECTRAL and not NOISE.fullmatch(name):
            with _loading(name):
                checkpoint = Checkpoint(twin[1] if (twin := TWIN.fullmatch(name)) else name)
                from rsajax.encoders._neural import family_of

                family = family_of(checkpoint)
            found[name] = family.config.model_type, str(family.architecture)
    return found


def twin_names(names: Iterable[str]) -> list[str]:
    """Three seeds each of up to three architectures: one of each family first, and then any that differ."""
    trained = {name: own for name, own in architectures(names).items() if not TWIN.fullmatch(name)}
    if not trained:
        raise ValueError("controls are untrained twins of checkpoints, and no model is one")
    chosen: dict[str, tuple[str, str]] = {}
    for compared in (slice(1), slice(2)):
        for name, own in trained.items():
            if len(chosen) < TWINNED and all(own[compared] != other[compared] for other in chosen.values()):
                chosen[name] = own
    return [f"{name}:untrained-{seed}" for name in chosen for seed in range(SEEDS)]
