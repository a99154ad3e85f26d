"""One comparison of two whole sides, whose leading axes broadcast."""

from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from rsajax.arrays._namespace import compiled
from rsajax.arrays._precision import computing, evaluate, is_traced
from rsajax.backends._families import family_of
from rsajax.backends.large._nearest import nearest, overlap
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side, map_batch

MOST_IN_A_MATRIX = 512  # conditions; past this, neighbours are found without an n × n matrix


@compiled
def _by_definition(measure: Measure, x: Side, y: Side) -> Array:
    return map_batch(measure._score, x, y)


def score_whole(measure: Measure, x: Side, y: Side) -> Any:
    family, is_plain = family_of(measure), y.keep is None and measure.nan_policy != "omit"
    if family.name != "neighbours" or x.n <= MOST_IN_A_MATRIX or not is_plain or is_traced(x, y):
        return evaluate(_by_definition, measure, x, y, built_in=measure._runs_in_numpy)
    graphs = [np.empty(side.batch_shape, object) for side in (x, y)]
    with computing():
        for graph, side, distance in zip(graphs, (x, y), measure._distances, strict=True):
            for item in np.ndindex(graph.shape):
                graph[item] = nearest(jax.tree.map(itemgetter(item), side), family.rank, distance)
    return np.vectorize(overlap, [float])(*graphs)[()]
