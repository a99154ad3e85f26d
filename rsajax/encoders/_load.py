"""Encoders by name."""

import os
import re

from rsajax.encoders._checkpoint import Checkpoint
from rsajax.encoders._encoder import Encoder
from rsajax.encoders._logmel import LogMel

TWIN = re.compile(r"(.+):untrained(?:-(\d{1,9}))?")


def load_encoder(name: str | os.PathLike[str]) -> Encoder:
    """Load "logmel", or a wav2vec2 checkpoint from a folder or the hub (NAME or NAME@REVISION).

    A checkpoint followed by ":untrained", or ":untrained-SEED", is its architecture with fresh weights.
    `encoder.frames(waveform, rate)` gives `values` [layers, frames, d] and `times` in seconds.
    Layer 0 is the input to the first block.
    """
    name = os.fspath(name)
    if name == LogMel.name:
        return LogMel()
    source, seed = (twin[1], int(twin[2] or 0)) if (twin := TWIN.fullmatch(name)) else (name, None)
    try:
        checkpoint = Checkpoint(source)
        from rsajax.encoders._neural import Wav2Vec2Encoder  # Flax is slow to import

        return Wav2Vec2Encoder(name, checkpoint, seed)
    except ValueError as error:
        raise ValueError(f"cannot load the model {name!r}: {error}") from None
