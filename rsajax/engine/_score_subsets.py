"""Many comparisons, arrays in and out."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rsajax._threads import in_threads
from rsajax.backends import backend_for
from rsajax.backends._reduction import STANDARDIZATIONS, reduce_side
from rsajax.backends.xla._core import score_traced
from rsajax.measures._checks import check_option
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure
from rsajax.measures._names import as_measure
from rsajax.measures._precision import follow_tracers, is_traced, tracing


def score_subsets(
    x: Any,
    y: Any,
    subsets: Any,
    measure: Any,
    *,
    standardize_reference: str | None = None,
    where: Any = None,
    nan_policy: str | None = None,
) -> Any:
    """Score x [..., n, d] against y [n, p] on each row of `subsets` [count, size], giving [..., count].

    Either side may be an `RDM`, and a row may repeat an index. An undefined score is NaN.

    measure: such as `RSA()`; or "rsa", "cka" or "procrustes"; or a traceable f(x, y) -> scalar.
    standardize_reference: z-score the columns of y over the "inventory" or over each "subset".
    where: a boolean mask [n]. The other conditions are dropped from every subset.
    nan_policy: replaces the measure's own.

    >>> x, y = [[0], [1], [3], [7]], [[0], [1], [3], [-4]]
    >>> score_subsets(x, y, [[0, 1, 2], [0, 2, 3]], "rsa").round(6).tolist()
    [1.0, 0.5]
    """
    measure, layers, reference, _ = as_measure(measure, nan_policy)._bind(x, y, where)
    return score_rows(measure, layers, reference, checked_subsets(subsets, layers.n), standardize_reference)


def score_rows(
    measure: Measure,
    layers: Geometry,
    reference: Geometry,
    rows: Any,
    standardize: str | None,
    permuted: bool = False,
) -> Any:
    """Bound sides to scores [..., count]: in one piece if anything is traced, and otherwise in chunks."""
    check_option("standardize_reference", standardize, STANDARDIZATIONS)
    if reference.batch_shape:
        raise ValueError(
            f"y must be one reference, with one mask, but has the leading axes {reference.batch_shape}"
        )
    if standardize is not None:
        measure._check_standardized()
        if not isinstance(reference, Points):
            raise ValueError(
                "y is an RDM, which has no coordinates to standardise; drop standardize_reference"
            )
    batch = layers.batch_shape
    parts = measure, _with_batch(layers, 1, prod(batch)), _with_batch(reference, 1)

    def reduced(
        reduce: Callable[..., Geometry], measure: Measure, layers: Geometry, reference: Geometry
    ) -> tuple[Measure, Geometry, Geometry]:
        if reference.keep is not None:
            layers = replace(layers, keep=reference.keep[:, None].repeat(layers.batch_shape[1], axis=1))
        return (
            measure,
            reduce(measure, layers, index=0),
            reduce(measure, reference, index=1, standardize=standardize),
        )

    if is_traced(parts, rows):
        with tracing():
            sides = reduced(reduce_side, *follow_tracers(parts))
            return score_traced(*sides, jnp.asarray(rows), permuted).reshape(*batch, -1)
    backend, scores = backend_for(measure), np.empty((1, prod(batch), len(rows)))
    scorer = backend.score(*reduced(backend.reduce, *parts), len(rows), rows.shape[1], permuted)

    def fill(start: int) -> None:
        scorer(rows[start : start + scorer.length], scores[..., start : start + scorer.length])

    list(in_threads(fill, range(0, len(rows), scorer.length), scorer.workers))
    return scores.reshape(*batch, -1)


def _with_batch(side: Geometry, *batch: int) -> Geometry:
    return jax.tree.map(lambda leaf: leaf.reshape(*batch, *leaf.shape[len(side.batch_shape) :]), side)


def checked_subsets(subsets: Any, n: int) -> Any:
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
