"""A comparison's kernels: one for each size of row, and slower ones for the scores that it is unsure of."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from rsajax.backends._costs import Cost
from rsajax.backends._families import is_procrustes
from rsajax.backends._missing import StackPair
from rsajax.backends.native import _kernels
from rsajax.backends.native._choice import DEFINITION, choose
from rsajax.backends.native._permutations import simplified
from rsajax.measures._side import Points, Side, map_batch

EMBEDDED_WORK = 20  # count × size³ / n³, from which one decomposition of the inventory repays itself
ROUNDING, CLEAR = 1e-13, 1e-6  # of the top eigenvalue. One between the two might be either.
FEW = 32  # unsure scores, which repay no second kernel


class Chain:
    def __init__(self, own: StackPair, count: int, size: int, second_try: bool = False) -> None:
        self._fewest = own.measure.min_conditions  # a simplified measure may take fewer
        if not second_try and own.permuted:
            own, size = simplified(own) if own.known is None else own, own.layers.n
        elif (
            not second_try
            and is_procrustes(own.measure)
            and count * size**3 > EMBEDDED_WORK * own.layers.n**3
        ):
            own = _embedded(own)
        self._own, self._count, self._second_try, self._lock = own, count, second_try, Lock()
        self._made: dict[Any, Any] = {}
        self.cost = self._cost(max(size, self._fewest))

    def _cost(self, size: int) -> Cost:
        return choose(self._own, size, self._count, self._second_try)

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> None:
        own, size = self._own, rows.shape[1]
        if size < self._fewest:
            scores[...] = np.nan
        elif self._once(size, lambda: _kernels.make(self._cost(size).kernel, own, size))(rows, scores):
            unsure = np.isposinf(scores)
            for cell in map(tuple, np.argwhere(unsure.any(axis=3)).tolist()):
                chosen = np.flatnonzero(unsure[cell])
                self._next(cell, len(chosen), size)(rows[chosen], found := np.empty((1, 1, 1, len(chosen))))
                scores[cell][chosen] = found.ravel()

    def _next(self, cell: tuple[int, ...], count: int, size: int) -> Callable[..., Any]:
        """What scores the rows of one draw, reference and layer, of which this kernel is unsure."""
        own = self._own.of(*([number] for number in cell))
        if self._second_try or count < FEW:
            return _kernels.make(DEFINITION, own, size)
        return self._once(cell, partial(Chain, own, count, size, second_try=True))


def _embedded(own: StackPair) -> StackPair:
    """For Procrustes. If an RDM is Euclidean, its points can be found once, rather than in every subset."""
    return replace(own, layers=_as_points(own.layers), references=_as_points(own.references))


def _as_points(side: Side) -> Side:
    if isinstance(side, Points) or not np.isfinite(side.values).all():
        return side
    values, vectors = np.linalg.eigh(map_batch(lambda item: item.gram(), side))
    shares = values / values[..., -1:]
    if not np.all((shares > CLEAR) | (np.abs(shares) < ROUNDING)):
        return side
    width = np.count_nonzero(shares > CLEAR, axis=-1).max()
    points = Points((vectors * np.sqrt(np.where(shares > CLEAR, values, 0))[..., None, :])[..., -width:])
    faithful = np.allclose(map_batch(lambda item: item.squared(), points), side.squared(), 1e-12, 0)
    return replace(points, known_squared=side.squared()) if faithful else side
