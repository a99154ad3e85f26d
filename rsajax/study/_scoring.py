"""The engine, at a few padded shapes. A study scores hundreds of shapes, and each would compile afresh."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.backends._reduction import reduce_side
from rsajax.engine._score_subsets import score_subsets
from rsajax.measures._arrays import compiled, each, vmap
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._precision import computing
from rsajax.measures._rsa import RSA

SYSTEMS, MASKS = 16, 32  # at a time
WIDTH_STEP, ROW_STEP = 256, 32
WIDE = 2048  # past this, as with raw pixels, a system goes alone, and no other is padded to its width


def standardized(y: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.inf)
    return (y - y.mean(axis=0)) / spread


def _groups(xs: Sequence[np.ndarray], most: int) -> list[list[int]]:
    usual = [k for k, x in enumerate(xs) if x.shape[1] <= WIDE]
    groups = [usual[first : first + most] for first in range(0, len(usual), most)]
    return groups + [[k] for k in range(len(xs)) if k not in usual]


def _distance(measure: Measure) -> str | None:
    return measure._side(0)[0] if isinstance(measure, RSA) else None


def _for_stack(measure: Measure) -> Measure:
    """Padding would change a correlation, so it is taken as the cosine of rows that are centred first."""
    if isinstance(measure, RSA) and _distance(measure) == "correlation":
        return measure._with(distance=("cosine", measure._side(1)[0]))
    return measure


def _stacked(xs: Sequence[np.ndarray], rows: int, width: int, measure: Measure) -> np.ndarray:
    """Further rows copy the first, and further columns are 0."""
    if _distance(measure) == "correlation":
        xs = [x - x.mean(axis=1, keepdims=True) for x in xs]
    width = max(width, *(x.shape[1] for x in xs))
    stack = np.zeros((len(xs), rows, -(-width // WIDTH_STEP) * WIDTH_STEP if width > 16 else 16))
    for own, x in zip(stack, xs, strict=True):
        own[:, : x.shape[1]] = _lengthened(x, rows)
    return stack


def _lengthened(array: np.ndarray, rows: int) -> np.ndarray:
    return np.concatenate([array, array[:1].repeat(rows - len(array), axis=0)])


@compiled
def _masked(measure: Measure, layers: Geometry, y: Array, masks: Array, *, standardize: bool) -> Array:
    def score(mask: Array) -> Array:
        reference = Points(y, mask, standardize=standardize)
        return vmap(lambda layer: measure._score(replace(layer, keep=None), reference), layers)

    return each(score, masks, layers.values.size)


class Stack:
    """Systems' conditions, each [n, d]. What a kind of measure reads of them is computed once.

    width: that which any stack of the study is padded to. single: compute in float32.
    """

    def __init__(self, xs: Sequence[np.ndarray], width: int = 0, single: bool = False) -> None:
        self._xs, self._width, self._groups = xs, width, _groups(xs, SYSTEMS)
        self._dtype = np.float32 if single else np.float64
        self._rows = 16 if len(xs[0]) <= 16 else -(-len(xs[0]) // ROW_STEP) * ROW_STEP
        self._reduced: dict[tuple[object, ...], Geometry] = {}

    def _layers(self, group: list[int], measure: Measure) -> Geometry:
        if (key := (group[0], type(measure), _distance(measure), measure.nan_policy)) not in self._reduced:
            stack = _stacked([self._xs[k] for k in group], self._rows, self._width, measure)
            stack = stack if stack.shape[2] > WIDE else _lengthened(stack, SYSTEMS)
            self._reduced[key] = reduce_side(
                _for_stack(measure), Points(stack.astype(self._dtype)), index=0, narrow=True
            )
        return self._reduced[key]

    def scores(
        self, y: np.ndarray, measure: Measure, standardize: str | None, masks: np.ndarray | None = None
    ) -> np.ndarray:
        """[masks, systems], for masks [masks, n] of the conditions; by default, one of them all."""
        n, step, own = len(y), 1 if masks is None else MASKS, _for_stack(measure)
        chosen = np.pad(np.ones((1, n), bool) if masks is None else masks, ((0, 0), (0, self._rows - n)))
        y = _lengthened(standardized(y) if standardize == "inventory" else y, self._rows).astype(self._dtype)
        scores = np.empty((len(chosen), len(self._xs)))
        with computing(), jax.enable_x64(self._dtype == np.float64):
            for group in self._groups:
                layers = self._layers(group, measure)
                for start in range(0, len(chosen), step):
                    part = chosen[start : start + step]
                    block = _masked(
                        own, layers, y, _lengthened(part, step), standardize=standardize == "subset"
                    )
                    scores[start : start + step, group] = np.asarray(block)[: len(part), : len(group)]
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
    y = _lengthened(standardized(y) if standardize == "inventory" else y, n)
    padded, within = np.resize(rows, (count, rows.shape[1])), "subset" if standardize == "subset" else None
    scores = np.empty((len(xs), count))
    options: dict[str, Any] = {"standardize_reference": within, "nan_policy": "propagate"}
    for group in _groups(xs, len(xs)):
        stack = _stacked([xs[k] for k in group], n, 0, measure)
        scores[group] = score_subsets(stack, y, padded, _for_stack(measure), **options)
    return scores.T[: len(rows)]
