"""Penalised linear models for every layer and fold, trained in one compiled program.

The folds of a layer share its features and differ only in their tokens' weights and their standardisation,
so a step for all of them is two matrix products. Tokens are the last axis, which XLA vectorises.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rsajax.arrays._namespace import each
from rsajax.arrays._precision import norm, ratio

TOLERANCE = 1e-4  # stop at this share of the longest gradient so far
MOST_STEPS = 2000
MEMORY = 6  # past steps that L-BFGS keeps
LONGEST_MOVE = 8  # the most that a logit may move in one step


class Features(NamedTuple):
    features: Any  # [d, tokens]. The last is 1 throughout, for the intercept, with mean 0 and scale 1
    means: Any  # [folds, d], of each fold's training tokens
    scales: Any  # [folds, d]: 1 / their standard deviation, or 0 for a constant


class Problem(NamedTuple):
    targets: Any  # [outputs, tokens]: numbers, or one-hot categories
    weights: Any  # [folds, tokens]: 0 for a token that is held out, or is padding
    offsets: Any  # [folds, outputs]: far below 0 for a category that a fold cannot learn
    penalties: Any  # [d], and 0 for the intercept


class State(NamedTuple):
    model: Array  # [folds, outputs, d]
    outputs: Array  # [folds, outputs, tokens]
    memory: Any
    steepest: Any = 1.0  # the longest gradient so far
    converged: Any = False


def _train_layer(problem: Problem, categorical: bool, layer: Features) -> tuple[Array, Array]:
    """Minimise Σ weight · loss + Σ penalty · slope² / 2, for the cross-entropy or half the squared error."""
    weights, penalties = problem.weights[:, None], problem.penalties[None, None]

    def predict(model: Array) -> Array:
        slopes = model * layer.scales[:, None]
        products = (slopes.reshape(-1, slopes.shape[-1]) @ layer.features).reshape(*slopes.shape[:2], -1)
        return products - jnp.sum(slopes * layer.means[:, None], axis=-1, keepdims=True)

    def errors(outputs: Array) -> Array:
        """The loss's derivative by the outputs."""
        return weights * (
            (jax.nn.softmax(outputs, axis=1) if categorical else outputs) - problem.targets[None]
        )

    def step(state: State) -> State:
        error, derivative = jax.linearize(errors, state.outputs)
        gradient = jax.linear_transpose(predict, state.model)(error)[0] + penalties * state.model
        direction, memory = optimiser.update(gradient, state.memory, state.model)
        # Outputs are linear in the model, so Newton's step along the direction needs no further product.
        change = predict(direction)
        curvature = jnp.sum(change * derivative(change)) + jnp.sum(penalties * direction**2)
        length = ratio(jnp.sum(gradient * direction), curvature, at_zero=0)
        if categorical:  # that curvature holds only nearby
            length /= jnp.maximum(1, jnp.max(jnp.abs(length * change) * (weights > 0)) / LONGEST_MOVE)
        steepest = jnp.maximum(state.steepest, norm(gradient))
        model, outputs = state.model - length * direction, state.outputs - length * change
        return State(model, outputs, memory, steepest, norm(gradient) <= TOLERANCE * steepest)

    optimiser = optax.scale_by_lbfgs(MEMORY)
    model = jnp.zeros((*problem.offsets.shape, len(layer.features)), layer.features.dtype)
    start = State(model, jnp.zeros_like(weights) + problem.offsets[..., None], optimiser.init(model))
    end = jax.lax.while_loop(lambda state: ~state.converged & (state.memory.count < MOST_STEPS), step, start)
    return end.outputs, end.converged


@partial(jax.jit, static_argnames="categorical")
def train(layers: Features, problem: Problem, categorical: bool) -> tuple[Array, Array]:
    """Every fold's outputs for all tokens, [layers, folds, outputs, tokens], and which layers converged."""
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):  # optax promotes ranks
        return each(partial(_train_layer, problem, categorical), layers)
