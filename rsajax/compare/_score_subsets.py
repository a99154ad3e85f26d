"""Many comparisons, arrays in and out."""

from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from rsajax.arrays._devices import keeping_devices
from rsajax.arrays._mesh import on_any_mesh
from rsajax.compare._single import matched_sides
from rsajax.engine._batches import score_rows
from rsajax.inputs._protocol import Protocol, Standardization
from rsajax.inputs._sources import Layers
from rsajax.inputs._subsets import By, are_labels, subset_rows
from rsajax.measures._measure import NanPolicy, Score
from rsajax.measures._names import MeasureLike


@on_any_mesh
@keeping_devices
def score_subsets(
    x: Layers,
    y: Layers,
    subsets: ArrayLike,
    measure: MeasureLike,
    *,
    by: By | None = None,
    standardize_reference: Standardization | None = None,
    where: ArrayLike | None = None,
    protocol: Protocol | None = None,
    flatten: bool = False,
    nan_policy: NanPolicy | None = None,
) -> Score:
    """Score x [..., n, d] against y [..., n, p] on each row of `subsets` [count, size], giving [..., count].

    A side is any input of `sweep`. Leading axes broadcast, and a list or a mapping of layers is one of them.
    A row may repeat a condition. An undefined score is NaN.

    subsets: labels, as from `Result.subsets`; or positions among the rows of the first labelled side.
    measure: such as `RSA()`; or its name; or a traceable f(x, y) -> scalar.
    by: "label" or "position", for whole numbers that could be either.
    standardize_reference: z-score the columns of y over the "inventory" or over each "subset".
    where: a boolean mask [..., n]. The other conditions are dropped from every subset.
    protocol, flatten, nan_policy: as in `sweep`.

    >>> x, y = [[0], [1], [3], [7]], [[0], [1], [3], [-4]]
    >>> score_subsets(x, y, [[0, 1, 2], [0, 2, 3]], "rsa").round(6).tolist()
    [1.0, 0.5]
    """
    options = {"protocol": with_standardization(protocol, standardize_reference), "flatten": flatten}
    # Labels name the same conditions whatever is left out. Positions would not.
    sides = matched_sides(
        x,
        y,
        measure,
        where,
        nan_policy=nan_policy,
        leave_out=where is None and are_labels(subsets, by),
        **options,
    )
    inputs = sides.inputs
    rows = subset_rows(subsets, inputs.inventory.labels, inputs.inventory.order, by)
    return sides.map(
        partial(score_rows, inputs.measure, rows=rows, standardize=inputs.protocol.standardize_reference)
    )


def with_standardization(protocol: Any, standardize: Standardization | None) -> Protocol | None:
    if standardize is None or not isinstance(protocol, Protocol | None):
        return protocol
    if protocol and protocol.standardize_reference not in (None, standardize):
        raise ValueError("standardize_reference differs from the protocol's; give it once")
    return replace(protocol or Protocol(), standardize_reference=standardize)
