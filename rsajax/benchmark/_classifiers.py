"""Small networks that learn to name Peterson and Barney's (1952) vowels. They differ only in their seeds."""

from itertools import pairwise
from typing import Any

import jax
import numpy as np

from rsajax.arrays._precision import float64
from rsajax.benchmark._formants import TABLES, read_table
from rsajax.inputs._tokens import Tokens

NETWORKS, LAYERS, WIDTH = 4, 5, 64
STEPS, BATCH, RATE = 300, 64, 0.002
HELD_OUT = 8  # one speaker in so many


def _layers(weights: Any, x: Any) -> list[Any]:
    """The activations of the hidden layers, and then the logits."""
    found = [x]
    for matrix, bias in weights:
        found.append((jax.nn.relu(found[-1]) if len(found) > 1 else x) @ matrix + bias[None])
    return [*map(jax.nn.relu, found[1:-1]), found[-1]]


@jax.jit
def _trained(weights: Any, batches: Any, x: Any, y: Any, tested: Any) -> list[Any]:
    import optax

    optimiser = optax.adam(optax.cosine_decay_schedule(RATE, STEPS))

    def loss(parameters: Any, rows: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(
            _layers(parameters, x[rows])[-1], y[rows]
        ).mean()

    def step(state: Any, rows: Any) -> Any:
        updates, memory = optimiser.update(jax.grad(loss)(state[0], rows), state[1])
        return (optax.apply_updates(state[0], updates), memory), None

    return _layers(jax.lax.scan(step, (weights, optimiser.init(weights)), batches)[0][0], tested)


def train_classifiers(rng: np.random.Generator) -> tuple[dict[str, Tokens], float]:
    """Each network's hidden layers on the held-out speakers' vowels, and the mean accuracy on those."""
    table = read_table(TABLES[0])
    x, y = np.log(table[["F0", "F1", "F2", "F3"]].to_numpy(float)), table["Vowel"].factorize()[0]
    x, held = (x - x.mean(axis=0)) / x.std(axis=0), (table["Speaker"] % HELD_OUT == 1).to_numpy()
    tested, networks, right = held & ~table.duplicated(["Speaker", "Vowel"]).to_numpy(), {}, []
    for number in range(NETWORKS):
        shapes = pairwise([x.shape[1], *[WIDTH] * LAYERS, y.max() + 1])
        weights = [(rng.normal(0, (2 / a) ** 0.5, (a, b)), np.zeros(b)) for a, b in shapes]
        batches = rng.choice(np.flatnonzero(~held), (STEPS, BATCH))
        with float64():
            *hidden, logits = map(np.asarray, _trained(weights, batches, x, y, x[tested]))
        networks[f"seed {number}"] = Tokens(np.stack(hidden), table["Vowel"][tested])
        right.append(logits.argmax(axis=1) == y[tested])
    return networks, float(np.mean(right))
