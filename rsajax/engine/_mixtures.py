"""Weighted sums of RDMs whose weights change with the rows. No kernel could share work among those."""

import numpy as np
from jax import Array

from rsajax.arrays._namespace import compiled, each, rows_at, vmap, xp
from rsajax.arrays._pairs import condition_count, pairs_within
from rsajax.arrays._precision import computing
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances


@compiled
def _scores(measure: Measure, parts: Array, references: Array, rows: Array, weights: Array) -> Array:
    def of_row(item: tuple[Array, Array]) -> Array:
        positions, different = pairs_within(item[0], condition_count(len(parts)))
        x, y = (xp.where(different[None], rows_at(rdms, positions).T, 0) for rdms in (parts, references))

        def score(sides: tuple[Array, Array]) -> Array:
            first, second = (Distances(rdm, None, True) for rdm in sides)
            return measure._score(first, second, item[0])

        return vmap(score, (item[1] @ x, y))

    return each(of_row, (rows, weights), rows.shape[1] ** 2 * references.shape[1])


def mixture_scores(
    measure: Measure, parts: np.ndarray, references: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """[rows, references], from vectors as the measure reads them, and weights [rows, references, parts]."""
    with computing():
        return np.asarray(_scores(measure, parts.T.copy(), references.T.copy(), rows, weights))
