"""Masked and omitted conditions. They leave the inventory and the rows, so that no kernel meets them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rsajax.backends.native._comparison import Comparison
from rsajax.measures._geometry import Distances, Geometry, map_batch
from rsajax.measures._inputs import take_rows
from rsajax.measures._measure import FEWEST_CONDITIONS


class Part(NamedTuple):
    """Draws and layers that lack the same things."""

    place: tuple[Any, Any]  # among the scores
    present: np.ndarray  # [n]
    comparison: Comparison | None  # of the present conditions, if there are enough


def split(whole: Comparison) -> list[Part]:
    layers, reference, n = whole.layers, whole.reference, whole.layers.n
    present = np.ones((*layers.batch_shape, n), bool)
    if reference.keep is not None:
        present &= reference.keep[:, None]
    known: list[np.ndarray] = []
    sides = [layers, reference, *whole.measure._controls()]
    if whole.measure.nan_policy == "omit" and not all(np.isfinite(side.values).all() for side in sides):
        present &= _defined(layers) & _defined(reference)[:, None]
        known = [np.isfinite(layers.values)] * isinstance(layers, Distances)
        known += [np.isfinite(reference.values)[:, None]] * isinstance(reference, Distances)
    whole = replace(whole, reference=replace(reference, keep=None))
    patterns = np.concatenate(
        [present, *(np.broadcast_to(k, (*present.shape[:2], k.shape[2])) for k in known)], 2
    )
    if (patterns == patterns[0, 0]).all():
        return [Part(np.s_[:, :], present[0, 0], _within(whole, present[0, 0]))]
    return [
        Part(
            (slice(draw, draw + 1), own),
            present[draw, own[0]],
            _within(whole.of(draw, own), present[draw, own[0]]),
        )
        for draw in range(len(patterns))
        for own in _alike(patterns[draw])
    ]


def _defined(side: Geometry) -> np.ndarray:
    return map_batch(lambda item: item.defined(), side)


def _alike(patterns: np.ndarray) -> Iterator[list[int]]:
    groups: dict[bytes, list[int]] = {}
    for number, pattern in enumerate(patterns):
        groups.setdefault(pattern.tobytes(), []).append(number)
    return iter(groups.values())


def _within(own: Comparison, present: np.ndarray) -> Comparison | None:
    if len(rows := np.flatnonzero(present)) < FEWEST_CONDITIONS:
        return None
    if not present.all():
        layers, reference = take_rows(own.layers, rows), take_rows(own.reference, rows)
        own = replace(own, measure=own.measure._take(rows), layers=layers, reference=reference)
    if own.measure.nan_policy != "omit":
        return own
    sides = (own.layers, own.reference, *own.measure._controls())
    tables = [side.values[(0,) * len(side.batch_shape)] for side in sides if isinstance(side, Distances)]
    known = np.asarray(np.isfinite(tables).all(axis=0))
    return own if known.all() else replace(own, known=known)


def compacted(rows: np.ndarray, present: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each size that is left: which rows have it, and those rows as indices among the present."""
    renumbered = np.where(present, np.cumsum(present) - 1, -1).astype(np.int32).take(rows)
    sizes = np.count_nonzero(renumbered >= 0, axis=1)
    for size in np.flatnonzero(np.bincount(sizes)):
        chosen = np.flatnonzero(sizes == size)
        own = renumbered.take(chosen, axis=0)
        yield chosen, own[own >= 0].reshape(len(chosen), size)
