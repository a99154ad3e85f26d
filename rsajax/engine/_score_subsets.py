"""Many comparisons, arrays in and out."""

from dataclasses import replace
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rsajax.engine._core import STANDARDIZATIONS, reduce_side, score_chunks, score_traced
from rsajax.engine._named_measures import as_measure
from rsajax.measures._checks import check_option
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._inputs import as_pair
from rsajax.measures._precision import float64, follow_tracers, is_traced


def score_subsets(
    x: Any, y: Any, subsets: Any, measure: Any, *, standardize_reference: str | None = None
) -> Any:
    """Score x [..., n, d] against y [n, p] on each row of `subsets` [count, size], giving [..., count].

    Either side may be an `RDM`, and a row may repeat an index. `standardize_reference` z-scores the
    columns of y over the "inventory" or over each "subset". An undefined score is NaN.

    >>> x, y = [[0], [1], [3], [7]], [[0], [1], [3], [-4]]
    >>> score_subsets(x, y, [[0, 1, 2], [0, 2, 3]], "rsa").round(6).tolist()
    [1.0, 0.5]
    """
    measure = as_measure(measure)
    layers, reference = as_pair(x, y)
    check_option("standardize_reference", standardize_reference, STANDARDIZATIONS)
    if reference.batch_shape:
        raise ValueError(f"y must be one reference, but it has the leading axes {reference.batch_shape}")
    if standardize_reference is not None and not isinstance(reference, Points):
        raise ValueError("y is an RDM, which has no coordinates to standardise; drop standardize_reference")
    subsets = _checked_subsets(subsets, layers.n)
    batch = layers.batch_shape
    sides = _with_batch(layers, 1, prod(batch)), _with_batch(reference, 1)

    def reduced(layers: Geometry, reference: Geometry) -> tuple[Geometry, Geometry]:
        return reduce_side(measure, layers, 0), reduce_side(measure, reference, 1, standardize_reference)

    if is_traced(sides, subsets):
        with jax.default_matmul_precision("highest"):
            traced = score_traced(measure, *reduced(*follow_tracers(sides)), jnp.asarray(subsets))
        return traced.reshape(*batch, -1)
    with float64():
        layers, reference = reduced(*sides)
    scores = np.empty((prod(batch), len(subsets)))
    for span, chunk in score_chunks(measure, layers, reference, subsets):
        scores[:, span] = chunk[0]
    return scores.reshape(*batch, -1)


def _with_batch(side: Geometry, *batch: int) -> Geometry:
    return replace(side, values=side.values.reshape(*batch, *side.values.shape[len(side.batch_shape) :]))


def _checked_subsets(subsets: Any, n: int) -> Any:
    try:
        subsets = jnp.asarray(subsets) if is_traced(subsets) else np.asarray(subsets)
    except ValueError:
        raise ValueError("subsets must all have one size; make one call for each size") from None
    if subsets.ndim != 2 or subsets.size == 0 or subsets.dtype.kind not in "iu":
        raise ValueError(
            f"subsets must be whole numbers [count, size], not {subsets.dtype} with shape {subsets.shape}"
        )
    if not is_traced(subsets) and (subsets.min() < 0 or subsets.max() >= n):
        row, column = np.argwhere((subsets < 0) | (subsets >= n))[0]
        raise ValueError(
            f"row {row} of subsets has the index {subsets[row, column]}, "
            f"which is out of range: the {n} conditions are 0 to {n - 1}"
        )
    return subsets
