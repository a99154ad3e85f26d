"""Shrinking a side, once, to what a measure reads of it."""

from dataclasses import replace
from functools import partial

from rsajax.arrays._namespace import compiled
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import narrowed
from rsajax.measures._side import Points, Side, map_batch, over_defined


def is_procrustes(measure: Measure) -> bool:
    return measure._family.name == "shapes" and measure._family.statistic != "canonical"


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
    reduce = partial(measure._reduce, index=index)
    if narrow and index == 0 and is_procrustes(measure) and isinstance(side, Points):
        return map_batch(partial(over_defined, lambda item: narrowed(reduce(item))), side)
    if index == 0 and measure.nan_policy == "raise" and side.keep is None and standardize is None:
        return map_batch(reduce, side)  # nothing is undefined, so the layers need no copy
    return replace(map_batch(partial(over_defined, reduce), side), keep=side.keep if index else None)
