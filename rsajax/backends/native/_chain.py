"""A comparison's kernels: one for each size of row, and slower ones for the scores that it is unsure of."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from rsajax.backends._costs import Cost
from rsajax.backends._reduction import is_procrustes
from rsajax.backends.native import _kernels
from rsajax.backends.native._choice import DEFINITION, choose
from rsajax.backends.native._comparison import StackPair, embedded
from rsajax.backends.native._permutations import simplified

EMBEDDED_WORK = 20  # count × size³ / n³, from which one decomposition of the inventory repays itself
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
            own = embedded(own)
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
