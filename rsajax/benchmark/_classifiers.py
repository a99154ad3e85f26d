"""Small Flax networks that learn to name Peterson and Barney's (1952) vowels, trained in several ways."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from flax import linen
from jax import Array

from rsajax._threads import in_threads
from rsajax.arrays._platform import worker_count
from rsajax.benchmark._formants import TABLES, read_table

LAYERS, WIDTH, VOWELS = 5, 32, 10
STEPS, BATCH, RATE = 400, 64, 0.005
HELD_OUT, COMPARED = 4, 8  # one speaker in so many
SEEDS = 6  # networks for each way of training
# Each kind of training, at a mild and a strong level. Plain training has 0 of each.
LEVELS = {
    "label noise": (0.3, 0.6),  # the share of tokens whose label is drawn at random
    "shortcut": (0.6, 0.9),  # the share whose cue gives the label away
    "augmentation": (0.4, 0.8),  # the noise that is added to each batch, in standard deviations
}


class Classifiers(NamedTuple):
    """What trained networks make of speakers that they have not heard."""

    trainings: pd.DataFrame  # a row for each network: its kind, level and accuracy
    predictions: np.ndarray  # [networks, tokens, vowels], as probabilities
    layers: np.ndarray  # [networks, layers, compared tokens, units]
    vowels: np.ndarray  # of the compared tokens


class Classifier(linen.Module):
    @linen.compact
    def __call__(self, x: Array) -> tuple[Array, list[Array]]:
        """The logits, and the hidden layers."""
        layers = [x]
        for _ in range(LAYERS):
            dense = linen.Dense(WIDTH, kernel_init=linen.initializers.he_normal())
            layers.append(linen.relu(dense(layers[-1])))
        return linen.Dense(VOWELS)(layers[-1]), layers[1:]


@jax.jit
def _trained(seed: int, inputs: Array, labels: Array, tested: Array) -> tuple[Array, Array]:
    """From a batch for each step, to the trained network's predictions and layers for `tested`."""
    network, optimiser = Classifier(), optax.adam(optax.cosine_decay_schedule(RATE, len(inputs)))

    def loss(weights: optax.Params, x: Array, y: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(network.apply(weights, x)[0], y).mean()

    def step(state: tuple, batch: tuple[Array, Array]) -> tuple[tuple, None]:
        updates, memory = optimiser.update(jax.grad(loss)(state[0], *batch), state[1])
        return (optax.apply_updates(state[0], updates), memory), None

    first = network.init(jax.random.key(seed), tested)
    (weights, _), _ = jax.lax.scan(step, (first, optimiser.init(first)), (inputs, labels))
    logits, layers = network.apply(weights, tested)
    return jax.nn.softmax(logits), jnp.array(layers)


def _with_cue(x: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Two more inputs, which name a vowel by a point on a circle."""
    angles = 2 * np.pi * cues[..., None] / VOWELS
    return np.concatenate([x, np.cos(angles), np.sin(angles)], axis=-1, dtype=np.float32)


def _lesson(
    x: np.ndarray, y: np.ndarray, kind: str, level: float, rng: np.random.Generator
) -> tuple[int, np.ndarray, np.ndarray]:
    """A network's seed, and its batches of inputs and labels."""
    levels = dict.fromkeys(LEVELS, 0.0) | {kind: level}
    y = np.where(rng.random(len(y)) < levels["label noise"], rng.integers(VOWELS, size=len(y)), y)
    rows = rng.integers(len(y), size=(STEPS, BATCH))
    cues = np.where(
        rng.random(rows.shape) < levels["shortcut"], y[rows], rng.integers(VOWELS, size=rows.shape)
    )
    noisy = x[rows] + levels["augmentation"] * rng.normal(size=x[rows].shape)
    return int(rng.integers(2**31)), _with_cue(noisy, cues), y[rows]


def train_classifiers(rng: np.random.Generator) -> Classifiers:
    """They hear each token's pitch and formants. On the held-out speakers, the cue is always random."""
    table = read_table(TABLES[0])
    x, y = np.log(table[["F0", "F1", "F2", "F3"]].to_numpy(float)), table["Vowel"].factorize()[0]
    x, held = (x - x.mean(axis=0)) / x.std(axis=0), (table["Speaker"] % HELD_OUT == 1).to_numpy()
    compared = ((table["Speaker"] % COMPARED == 1) & ~table.duplicated(["Speaker", "Vowel"])).to_numpy()[held]
    ways = [("plain", 0.0), *((kind, level) for kind in LEVELS for level in LEVELS[kind])]
    kinds = [way for way in ways for _ in range(SEEDS)]
    train = partial(_trained, tested=_with_cue(x[held], rng.integers(VOWELS, size=held.sum())))
    lessons = [_lesson(x[~held], y[~held], *kind, rng) for kind in kinds]
    outputs = in_threads(lambda lesson: jax.device_get(train(*lesson)), lessons, worker_count())
    predictions, layers = (np.array(part, float) for part in zip(*outputs, strict=True))
    accuracy = (predictions.argmax(axis=2) == y[held]).mean(axis=1)
    trainings = pd.DataFrame(kinds, columns=["kind", "level"]).assign(accuracy=accuracy)
    return Classifiers(trainings, predictions, layers[:, :, compared], y[held][compared])
