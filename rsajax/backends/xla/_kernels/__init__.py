"""Kernels score a block of subsets for a stack of layers. All give the measure's own definition."""

from rsajax.backends.xla._kernels import (
    _centred_sums,
    _concordances,
    _direct,
    _pair_products,
    _permuted,
    _rank_counts,
    _rank_scan,
    _row_sums,
    _spectra,
    _top_components,
)
from rsajax.backends.xla._kernels._kernel import Kernel, Shape
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

# In order of preference. The last suits everything.
KERNELS = (
    _rank_scan.KERNEL,
    *_rank_counts.KERNELS,
    _concordances.KERNEL,
    _centred_sums.KERNEL,
    *_row_sums.KERNELS,
    *_pair_products.KERNELS,
    _top_components.KERNEL,
    _spectra.TOP_KERNEL,
    _spectra.ALL_KERNEL,
    _direct.NARROWED_KERNEL,
    _direct.KERNEL,
)
LITTLE_WORK = 5_000_000  # scores × size²; below this a fast kernel cannot repay its longer compilation
MORE_IF_SLOW = 8  # so many times as much, for one that is slow to compile


def is_plain(measure: Measure, reference: Side, permuted: bool) -> bool:
    """Whether the work has no mask and no permutation, as the fast kernels require."""
    return not (permuted or reference.keep is not None or measure.nan_policy == "omit")


def choose_kernel(measure: Measure, layers: Side, reference: Side, shape: Shape) -> Kernel:
    if shape.size < measure.min_conditions:
        return _direct.TOO_FEW
    work = shape.scores * shape.size**2
    little = work < LITTLE_WORK or shape.count == 1
    others = _permuted.KERNELS if shape.permuted else (_direct.KERNEL,)
    return next(
        kernel
        for kernel in (KERNELS if is_plain(measure, reference, shape.permuted) and not little else others)
        if (kernel.has_gradient or not shape.differentiated)
        and (work >= MORE_IF_SLOW * LITTLE_WORK or not kernel.slow_to_compile)
        and kernel.suits(measure, layers, reference, shape)
    )
