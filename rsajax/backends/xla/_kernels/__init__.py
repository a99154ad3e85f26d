"""Kernels score a block of subsets for a stack of layers. All give the measure's own definition."""

from rsajax.backends.xla._kernels import (
    _direct,
    _pair_products,
    _permuted,
    _rank_products,
    _row_sums,
    _top_components,
)
from rsajax.backends.xla._kernels._kernel import Kernel, Shape
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

# In order of preference. The last suits everything.
KERNELS = (
    _rank_products.KERNEL,
    *_row_sums.KERNELS,
    *_pair_products.KERNELS,
    _top_components.KERNEL,
    _direct.NARROWED_KERNEL,
    _direct.KERNEL,
)
LITTLE_WORK = 5_000_000  # scores × size²; below this a fast kernel cannot repay its longer compilation


def is_plain(measure: Measure, reference: Side, permuted: bool) -> bool:
    """Whether the work has no mask and no permutation, as the fast kernels require."""
    return not (permuted or reference.keep is not None or measure.nan_policy == "omit")


def choose_kernel(measure: Measure, layers: Side, reference: Side, shape: Shape) -> Kernel:
    if shape.size < measure.min_conditions:
        return _direct.TOO_FEW
    scores = shape.draws * shape.references * shape.layers * shape.count
    little = scores * shape.size**2 < LITTLE_WORK or shape.count == 1
    others = _permuted.KERNELS if shape.permuted else (_direct.KERNEL,)
    kernels = KERNELS if is_plain(measure, reference, shape.permuted) and not little else others
    return next(kernel for kernel in kernels if kernel.suits(measure, layers, reference, shape))
