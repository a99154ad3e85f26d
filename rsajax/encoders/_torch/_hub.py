"""A Hugging Face model of any architecture, through transformers, as an encoder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from rsajax.arrays._checks import quote
from rsajax.encoders._checkpoint import Checkpoint, ModelSpec
from rsajax.encoders._encoder import Encoder
from rsajax.encoders._text_encoder import Tokenized
from rsajax.encoders._torch._encoders import HubImages, HubText, TorchAudio
from rsajax.encoders._torch._network import TorchNetwork, seeded

MEDIA = {"input_ids": "text", "pixel_values": "images", "input_values": "audio", "input_features": "audio"}
TOWERS = {"text": "text_model", "images": "vision_model", "audio": "audio_model"}


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence warnings of unused task heads, and turn transformers' many exceptions into ValueError."""
    logging = transformers.utils.logging
    level, has_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging._tqdm_active = False
    try:
        yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise ValueError(
                "it needs code of its own, which rsajax runs only if you write NAME:trust-code"
            ) from None
        raise ValueError(" ".join(str(error).split())[:500]) from error
    finally:
        logging.set_verbosity(level)
        logging._tqdm_active = has_bar


def _split(tokenizer: Any, most: int, text: str) -> Tokenized:
    found = tokenizer(text, return_offsets_mapping=tokenizer.is_fast, verbose=False)
    if len(ids := np.array(found["input_ids"], np.int64)) > most:
        raise ValueError(f"it has {len(ids):,} units, and the model takes {most:,}; shorten or split it")
    return Tokenized(ids, np.reshape(found["offset_mapping"], (-1, 2)) if tokenizer.is_fast else None)


def _tower(model: Any, medium: str | None) -> Any:
    """The part that takes one medium. Of an encoder and a decoder, the encoder."""
    towers = {kind: getattr(model, name) for kind, name in TOWERS.items() if hasattr(model, name)}
    if len(towers) > 1:
        if medium not in towers:
            raise ValueError(
                f"it takes several media; choose one, as in {quote(f'NAME:{kind}' for kind in towers)}"
            )
        return towers[medium]
    return model.get_encoder() if getattr(model.config, "is_encoder_decoder", False) else model


def wrapped(
    name: str, model: Any, source: str, spec: ModelSpec, revision: str | None, layers: Sequence[str] | None
) -> Encoder:
    """A loaded model, with the preprocessing that lies at `source`."""
    tower, options = _tower(model, spec.medium), {"revision": revision, "trust_remote_code": spec.trusted}
    medium = MEDIA.get(getattr(tower, "main_input_name", ""))
    if medium is None or spec.medium not in (None, medium):
        raise ValueError(f"it takes {medium or 'an input that is no text, image or audio'}")
    unused = "transformers_version", "id2label", "label2id"
    config = model.config.to_dict()
    settings = {key: value for key, value in config.items() if key[0] != "_" and key not in unused}
    description = {"architecture": model.config.model_type, "revision": revision, "untrained_seed": spec.seed}
    description |= {"medium": medium, "config": json.loads(json.dumps(settings, default=str))}
    network, first = TorchNetwork(tower, layers), spec.pooling == "cls"
    loaders = {
        "text": transformers.AutoTokenizer,
        "images": AutoImageProcessor,
        "audio": transformers.AutoFeatureExtractor,
    }
    with _quietly():
        processor = loaders[medium].from_pretrained(source, **options)
    if medium == "text":
        if len(processor) <= len(processor.all_special_ids):  # transformers makes an empty one from no files
            raise ValueError("it has no tokenizer")
        most = min(
            processor.model_max_length, getattr(tower.config, "max_position_embeddings", None) or 2**31
        )
        return HubText(name, network, partial(_split, processor, most), description, first)
    if medium == "images":
        process = partial(processor, return_tensors="np")
        return HubImages(name, network, lambda image: process(image)["pixel_values"][0], description, first)
    if first:
        raise ValueError("a model of audio has no class token")
    rate, strides = processor.sampling_rate, getattr(tower.config, "conv_stride", None)
    field = strides and 1 + (np.array(tower.config.conv_kernel) - 1) @ np.cumprod([1, *strides[:-1]])

    def prepare(samples: np.ndarray) -> dict[str, np.ndarray]:
        return dict(processor(samples, sampling_rate=rate, return_tensors="np"))

    return TorchAudio(
        name, network, prepare, description, rate=rate, centre=field and float(field / 2 / rate)
    )


def hub_encoder(name: str, checkpoint: Checkpoint, spec: ModelSpec) -> Encoder:
    options = {"revision": checkpoint.revision, "trust_remote_code": spec.trusted}
    with _quietly():
        if spec.seed is None:
            model, report = transformers.AutoModel.from_pretrained(
                checkpoint.source, dtype=torch.float32, output_loading_info=True, **options
            )
        else:
            config, report = transformers.AutoConfig.from_pretrained(checkpoint.source, **options), {}
            with seeded(spec.seed):
                model = transformers.AutoModel.from_config(
                    config, dtype=torch.float32, trust_remote_code=spec.trusted
                )
    # No hidden state depends on these weights.
    unused = ("pooler", "masked_spec_embed", "mask_token", "num_batches_tracked", "decoder.")
    if missing := sorted(
        key for key in report.get("missing_keys", ()) if not any(part in key for part in unused)
    ):
        raise ValueError(f"it lacks the weights {quote(missing)}")
    model = model.eval().to("cuda" if torch.cuda.is_available() else "cpu")
    return wrapped(name, model, checkpoint.source, spec, checkpoint.revision, None)
