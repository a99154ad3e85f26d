"""Shrinking a side, once, to what a measure reads of it."""

from dataclasses import replace
from functools import partial

from rsajax.arrays._namespace import compiled
from rsajax.backends._families import is_procrustes
from rsajax.measures._cka import CKA
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrowed
from rsajax.measures._side import Points, Side, map_batch, over_defined


def _reduced(measure: Measure, side: Side, index: int, narrow: bool) -> Side:
    if (
        isinstance(side, Points)
        and index == 1
        and type(measure) is CKA
        and side.values.shape[-1] * 200 < side.n
    ):
        return Points(side.coordinates())  # its distances are quicker to compute than to fetch
    reduced = measure._reduced(side, index)
    return narrowed(reduced) if is_procrustes(measure) and (narrow or index == 1) else reduced


@compiled
def reduce_side(
    measure: Measure, side: Side, *, index: int, standardize: str | None = None, narrow: bool = False
) -> Side:
    """Of a batch of layers (index 0) or of references (index 1).

    With `narrow`, Procrustes' layers are narrowed at once, rather than by a kernel that needs it.
    """
    if standardize is not None:
        side = Points(side.values, side.keep, standardize=True)
    if standardize == "subset":
        return side  # its distances depend on the subset
    narrow &= index == 0 and is_procrustes(measure) and isinstance(side, Points)
    reduce = partial(_reduced, measure, index=index, narrow=narrow)
    if index == 0 and measure.nan_policy == "raise" and side.keep is None and not (standardize or narrow):
        return map_batch(reduce, side)  # nothing is undefined, so the layers need no copy
    return replace(map_batch(partial(over_defined, reduce), side), keep=side.keep if index else None)
