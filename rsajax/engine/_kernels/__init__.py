"""Kernels score a block of subsets for a stack of layers. All give the measure's own definition."""

from rsajax.engine._kernels import (
    _direct,
    _host_sort,
    _pair_products,
    _permuted,
    _rank_products,
    _rank_scan,
    _row_sums,
    _top_components,
)
from rsajax.engine._kernels._kernel import Kernel, Shape
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure

# In order of preference. The last suits everything.
KERNELS = (
    _rank_products.KERNEL,
    _host_sort.KERNEL,
    _rank_scan.KERNEL,
    *_row_sums.KERNELS,
    *_pair_products.KERNELS,
    _top_components.KERNEL,
    _direct.NARROWED_KERNEL,
    _direct.KERNEL,
)
LITTLE_WORK = 5_000_000  # scores × size²; below this a fast kernel cannot repay its longer compilation


def choose_kernel(measure: Measure, layers: Geometry, reference: Geometry, shape: Shape) -> Kernel:
    little = shape.draws * shape.layers * shape.count * shape.size**2 < LITTLE_WORK or shape.count == 1
    masked = reference.keep is not None or measure.nan_policy == "omit"
    kernels = _permuted.KERNELS if shape.permuted else (_direct.KERNEL,) if little or masked else KERNELS
    return next(kernel for kernel in kernels if kernel.suits(measure, layers, reference, shape))
