"""Architectures in Flax NNX, by the `model_type` of their checkpoints."""

from rsajax.encoders._ports._family import AudioPort
from rsajax.encoders._ports._vit import Dinov2, Vit
from rsajax.encoders._ports._w2v_bert import W2vBert
from rsajax.encoders._ports._wav2vec2 import Hubert, Wav2Vec2, WavLM
from rsajax.encoders._ports._whisper import Whisper

FAMILIES: dict[str, type[AudioPort | Vit]] = {
    "wav2vec2": Wav2Vec2,
    "hubert": Hubert,
    "wavlm": WavLM,
    "wav2vec2-bert": W2vBert,
    "whisper": Whisper,
    "vit": Vit,
    "dinov2": Dinov2,
}
