"""Encoders by name."""

import os
import re
from collections.abc import Iterable

from rsajax.encoders._baselines import MFCC, SIDE, LogMel, Noise, Pixels
from rsajax.encoders._checkpoint import Checkpoint
from rsajax.encoders._encoder import Encoder
from rsajax.io._files import naming

SPECTRAL = {kind.name: kind for kind in (LogMel, MFCC)}
NOISE, PIXELS = re.compile(r"noise(?:-(\d{1,9}))?"), re.compile(r"pixels(?:-(\d{1,9}))?")
CHECKPOINT = re.compile(r"(.*?)(?::(cls))?(:untrained(?:-(\d{1,9}))?)?\Z", re.DOTALL)
TWINNED, SEEDS = 3, 3  # as in the paper


def _parsed(name: str) -> tuple[str, str | None, int | None]:
    """A checkpoint's own name, its pooling, and the seed if it is a twin."""
    source, pooling, twin, seed = CHECKPOINT.findall(name)[0]
    return source, pooling or None, int(seed or 0) if twin else None


def load_encoder(name: str | os.PathLike[str]) -> Encoder:
    """Load a checkpoint from a folder or the hub (NAME or NAME@REVISION), or a baseline by its name.

    It may be wav2vec2, HuBERT, WavLM, w2v-BERT 2.0, Whisper, ViT or DINOv2. Followed by ":untrained", or
    ":untrained-SEED", it is that architecture with fresh weights. The baselines are "logmel", "mfcc",
    "noise" and "pixels".
    `encoder.frames(waveform, rate)` gives `values` [layers, frames, d] and `times` in seconds.
    `encoder.features(image)` gives [layers, d]: the mean over patches, or with NAME:cls the class token.
    Layer 0 is the input to the first block.
    """
    name = os.fspath(name)
    if name in SPECTRAL:
        return SPECTRAL[name]()
    if noise := NOISE.fullmatch(name):
        return Noise(name, int(noise[1] or 0))
    if pixels := PIXELS.fullmatch(name):
        return Pixels(name, int(pixels[1] or SIDE))
    source, pooling, seed = _parsed(name)
    with naming(f"cannot load the model {name!r}"):
        checkpoint = Checkpoint(source)
        from rsajax.encoders._neural import neural_encoder  # Flax is slow to import

        return neural_encoder(name, checkpoint, pooling, seed)


def architectures(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The family and the settings of each checkpoint among these. It checks all but their weights."""
    found = {}
    for name in names:
        if name not in SPECTRAL and not NOISE.fullmatch(name) and not PIXELS.fullmatch(name):
            source, pooling, _ = _parsed(name)
            with naming(f"cannot load the model {name!r}"):
                checkpoint = Checkpoint(source)
                from rsajax.encoders._neural import family_of

                family = family_of(checkpoint, pooling)
            found[name] = family.config.model_type, str(family.architecture)
    return found


def twin_names(names: Iterable[str]) -> list[str]:
    """Three seeds each of up to three architectures: one of each family first, and then any that differ."""
    trained = {name: own for name, own in architectures(names).items() if _parsed(name)[2] is None}
    if not trained:
        raise ValueError("controls are untrained twins of checkpoints, and no model is one")
    chosen: dict[str, tuple[str, str]] = {}
    for compared in (slice(1), slice(2)):
        for name, own in trained.items():
            if len(chosen) < TWINNED and all(own[compared] != other[compared] for other in chosen.values()):
                chosen[name] = own
    return [f"{name}:untrained-{seed}" for name in chosen for seed in range(SEEDS)]
