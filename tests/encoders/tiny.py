"""Tiny checkpoints of every family, with seeded weights, and what PyTorch makes of them.

Run as a script, with PyTorch installed, this writes `stored/` again: each checkpoint's tensor names and
shapes as transformers has them, its layers for two sounds, and one checkpoint in PyTorch's own formats.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

STORED = Path(__file__).with_name("stored")
SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
WAVE = SIZES | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 6, "num_conv_pos_embedding_groups": 2}
LARGE = WAVE | {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
RELATIVE = {"num_buckets": 16, "max_bucket_distance": 16}
BERT = SIZES | {"left_max_position_embeddings": 5, "right_max_position_embeddings": 2, "vocab_size": 5}
WHISPER = {"d_model": 16, "encoder_ffn_dim": 24, "encoder_layers": 2, "encoder_attention_heads": 2}
WHISPER |= {
    "decoder_layers": 1,
    "decoder_attention_heads": 2,
    "decoder_ffn_dim": 4,
    "max_target_positions": 4,
}
WHISPER |= dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
WHISPER |= {"vocab_size": 5, "max_source_positions": 100, "num_mel_bins": 40}
# The class in transformers, with its task head; the config; and the preprocessor's.
CHECKPOINTS = {
    "wav2vec2": ("Wav2Vec2ForCTC", WAVE | {"model_type": "wav2vec2"}, {"do_normalize": True}),
    "xls-r": ("Wav2Vec2ForPreTraining", LARGE | {"model_type": "wav2vec2", "codevector_dim": 4}, {}),
    "mms": ("Wav2Vec2ForCTC", LARGE | {"model_type": "wav2vec2", "adapter_attn_dim": 4}, {}),
    "hubert": (
        "HubertModel",
        WAVE | {"model_type": "hubert", "feat_proj_layer_norm": False, "num_conv_pos_embeddings": 5},
        {"do_normalize": False},
    ),
    "wavlm": ("WavLMForXVector", WAVE | RELATIVE | {"model_type": "wavlm", "tdnn_dim": [4] * 5}, {}),
    "wavlm-large": ("WavLMModel", LARGE | RELATIVE | {"model_type": "wavlm", "hidden_act": "gelu_new"}, {}),
    "w2v-bert": ("Wav2Vec2BertForCTC", BERT | {"model_type": "wav2vec2-bert", "add_adapter": True}, {}),
    "whisper": (
        "WhisperForConditionalGeneration",
        WHISPER | {"model_type": "whisper"},
        {"chunk_length": 2, "feature_size": 40},
    ),
}
FRONTS = {"whisper": "WhisperFeatureExtractor", "wav2vec2-bert": "SeamlessM4TFeatureExtractor"}
LENGTHS = 720, 14_777  # an odd count of filterbank frames, and an even one


def waveform(length):
    return 0.1 * np.random.RandomState(length).randn(length) + 0.02


def tensors(name="wav2vec2", shapes=None):
    """In steps of 1/64, which every float type holds exactly."""
    shapes = shapes or json.loads(str(np.load(STORED / f"{name}.npz")["shapes"]))
    random = np.random.RandomState(0)  # the one generator whose stream NumPy keeps fixed
    return {key: (random.randint(-45, 46, shape) / 64).astype(np.float32) for key, shape in shapes.items()}


def save(folder, name="wav2vec2", weights=None, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CHECKPOINTS[name][1] | config))
    (folder / "preprocessor_config.json").write_text(json.dumps(CHECKPOINTS[name][2]))
    if weights != {}:
        save_file(weights or tensors(name), folder / "model.safetensors")
    return folder


def pytorch_layers(checkpoint):
    """A function from samples at 16 kHz to the [layers, frames, d] that are not padding."""
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(checkpoint)
    kind = model.config.model_type
    front = getattr(transformers, FRONTS.get(kind, "Wav2Vec2FeatureExtractor")).from_pretrained(checkpoint)

    @torch.no_grad()
    def layers(samples):
        inputs = front(samples, sampling_rate=16_000, return_tensors="pt")
        encoder, count = (model.encoder, -(-len(samples) // 320)) if kind == "whisper" else (model, None)
        count = inputs.attention_mask.sum() if kind == "wav2vec2-bert" else count
        return torch.cat(encoder(**inputs, output_hidden_states=True).hidden_states).numpy()[:, :count]

    return layers


def relative_errors(ours, theirs):
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs, axis=(1, 2)) / np.linalg.norm(theirs, axis=(1, 2))


def write_stored(folder):
    import torch
    import transformers

    for name, (kind, config, _) in CHECKPOINTS.items():
        model = getattr(transformers, kind)(transformers.AutoConfig.for_model(**config))
        shapes = {key: list(value.shape) for key, value in model.state_dict().items()}
        layers = pytorch_layers(save(folder / name, name, tensors(shapes=shapes)))
        outputs = {str(length): layers(waveform(length)) for length in LENGTHS}
        np.savez_compressed(STORED / name, shapes=json.dumps(shapes), **outputs)

    state, types = (
        torch.nn.Module().state_dict(),
        (torch.float32, torch.float16, torch.bfloat16, torch.float64),
    )
    for number, (key, value) in enumerate(tensors("hubert").items()):
        twice = torch.tensor(np.stack([-value, value], axis=-1)).to(types[number % 4])
        state[key] = (
            twice[..., 1] if number % 3 else torch.nn.Parameter(twice[..., 1])
        )  # a view with an offset
    torch.save(state, STORED / "hubert-zip.bin")
    torch.save(state, STORED / "hubert-stream.bin", _use_new_zipfile_serialization=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_stored(Path(temporary))
