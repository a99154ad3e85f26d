"""Every compiled kernel lowers for CUDA and TPU in float64. That shows no more than that they lower."""

import re

import jax
import numpy as np
import pytest

import rsajax
from rsajax.engine import _core, _kernels
from rsajax.engine._kernels import _permuted
from rsajax.measures._geometry import Points
from tests.variants import VARIANTS

COMPILED = [kernel for kernel in (*_kernels.KERNELS, *_permuted.KERNELS) if not kernel.on_host]
SIDES = Points(np.zeros((1, 3, 9, 12))), Points(np.zeros((1, 9, 2)))


def measure_for(kernel):
    if "CKA" in kernel.name:
        return rsajax.CKA()
    if "rank" in kernel.name:
        return rsajax.RSA(distance=("cosine", "euclidean"))
    return rsajax.Procrustes(rank=None if "Procrustes" in kernel.name else 2)


def check_lowers(function, *arguments):
    with jax.enable_x64(True):
        for platform in ("cuda", "tpu"):
            module = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
            assert "f64" in module
            assert not re.search(r"custom_call @\w*(callback|lapack)", module)  # no trip to the host
    assert not re.search(r"bitcast_convert.*f64|complex<f64>", module)  # what TPUs lack


@pytest.mark.parametrize("kernel", COMPILED, ids=lambda kernel: kernel.name)
def test_kernels(kernel):
    measure, size = measure_for(kernel), 9 if "permuted" in kernel.name else 5

    def score(layers, reference, blocks):
        reference = _core.reduce_side(
            measure, reference, 1, "inventory" if "row" in kernel.name else "subset"
        )
        prepared = _core.prepare(kernel, _core.reduce_side(measure, layers, 0), reference)
        return _core.score_blocks(kernel, measure, prepared, reference, blocks)

    check_lowers(score, *SIDES, np.zeros((2, 8, size), np.int32))


def test_every_option_and_the_sampler():
    def scores(x, y, key):
        subsets = rsajax.sample_subsets(9, size=5, count=4, seed=key)
        return subsets, [variant.measure()(x, y) for variant in VARIANTS]

    check_lowers(scores, np.zeros((9, 12)), np.zeros((9, 3)), np.zeros(2, np.uint32))
