"""The engine, at a few padded shapes. A study scores hundreds of shapes, and each would compile afresh."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.engine._core import reduce_side
from rsajax.engine._score_subsets import score_subsets
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._platform import each
from rsajax.measures._precision import float64
from rsajax.measures._rsa import RSA

SYSTEMS, MASKS = 16, 32  # at a time
WIDTH_STEP, ROW_STEP = 256, 32


def standardized(y: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.inf)
    return (y - y.mean(axis=0)) / spread


def _stacked(xs: Sequence[np.ndarray], rows: int, width: int, measure: Measure) -> tuple[np.ndarray, Measure]:
    """Further rows copy the first, and further columns are 0. A correlation is a cosine of centred rows."""
    if isinstance(measure, RSA) and measure._side(0)[0] == "correlation":
        xs = [x - x.mean(axis=1, keepdims=True) for x in xs]
        measure = measure._with(distance=("cosine", measure._side(1)[0]))
    width = max(width, *(x.shape[1] for x in xs))
    stack = np.zeros((len(xs), rows, -(-width // WIDTH_STEP) * WIDTH_STEP if width > 16 else 16))
    for own, x in zip(stack, xs, strict=True):
        own[:, : x.shape[1]] = _lengthened(x, rows)
    return stack, measure


def _lengthened(array: np.ndarray, rows: int) -> np.ndarray:
    return np.concatenate([array, array[:1].repeat(rows - len(array), axis=0)])


@partial(jax.jit, static_argnames="standardize")
def _masked(measure: Measure, layers: Geometry, y: Array, masks: Array, standardize: bool) -> Array:
    def score(mask: Array) -> Array:
        reference = Points(y, mask, standardize=standardize)
        return jax.vmap(lambda layer: measure._score(replace(layer, keep=None), reference))(layers)

    return each(score, masks)


def masked_scores(
    xs: Sequence[np.ndarray],
    y: np.ndarray,
    measure: Measure,
    standardize: str | None,
    masks: np.ndarray | None = None,
    width: int = 0,
    single: bool = False,
) -> np.ndarray:
    """[masks, systems], for masks [masks, n] of the conditions; by default, one of them all.

    width: that of the widest system that any call will have. single: compute in float32.
    """
    n, step = len(y), 1 if masks is None else MASKS
    rows = 16 if n <= 16 else -(-n // ROW_STEP) * ROW_STEP
    chosen = np.pad(np.ones((1, n), bool) if masks is None else masks, ((0, 0), (0, rows - n)))
    y = _lengthened(standardized(y) if standardize == "inventory" else y, rows)
    scores = np.empty((len(chosen), len(xs)))
    with float64(), jax.enable_x64(not single), jax.default_matmul_precision("highest"):
        for first in range(0, len(xs), SYSTEMS):
            stack, own = _stacked(xs[first : first + SYSTEMS], rows, width, measure)
            layers = reduce_side(own, Points(jnp.asarray(_lengthened(stack, SYSTEMS))), 0, narrow=True)
            for start in range(0, len(chosen), step):
                part = chosen[start : start + step]
                block = _masked(own, layers, y, _lengthened(part, step), standardize == "subset")
                scores[start : start + step, first : first + SYSTEMS] = np.asarray(block)[
                    : len(part), : len(stack)
                ]
    return scores


def subset_scores(
    xs: Sequence[np.ndarray],
    y: np.ndarray,
    measure: Measure,
    standardize: str | None,
    rows: np.ndarray,
    count: int,
) -> np.ndarray:
    """[subsets, systems], for up to `count` subsets."""
    n = -(-len(y) // ROW_STEP) * ROW_STEP
    stack, measure = _stacked(xs, n, 0, measure)
    y = _lengthened(standardized(y) if standardize == "inventory" else y, n)
    padded, within = np.resize(rows, (count, rows.shape[1])), "subset" if standardize == "subset" else None
    return score_subsets(stack, y, padded, measure, standardize_reference=within, nan_policy="propagate").T[
        : len(rows)
    ]
