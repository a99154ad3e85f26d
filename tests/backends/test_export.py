"""The code for accelerators: it lowers for CUDA and TPU in float64, and is right on the device at hand."""

import re

import jax
import numpy as np
import pytest

import rsajax
from rsajax.backends._reduction import reduce_side
from rsajax.backends.xla import _core, _kernels
from rsajax.backends.xla._kernels import _permuted
from rsajax.measures._geometry import Points
from tests.definitions import assert_close
from tests.variants import VARIANTS, Y

COMPILED = [*_kernels.KERNELS, *_permuted.KERNELS]
SIDES = Points(np.zeros((1, 3, 9, 12))), Points(np.zeros((1, 2, 9, 2)))


@pytest.fixture(scope="module", autouse=True)
def _as_on_an_accelerator():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        patch.setenv("RSAJAX_BACKEND", "xla")
        jax.clear_caches()
        yield
    jax.clear_caches()


def measure_for(kernel):
    if "CKA" in kernel.name:
        return rsajax.CKA()
    if "rank" in kernel.name:
        return rsajax.RSA()
    return rsajax.Procrustes(rank=None if "Procrustes" in kernel.name else 2)


def check_lowers(function, *arguments):
    with jax.enable_x64(True):
        for platform in ("cuda", "tpu"):
            module = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
            assert "f64" in module
            assert not re.search(r"custom_call @\w*(callback|lapack)", module)  # no trip to the host
    assert not re.search(r"bitcast_convert.*f64|complex<f64>", module)  # what TPUs lack
    return module


@pytest.mark.parametrize("kernel", COMPILED, ids=lambda kernel: kernel.name)
def test_kernels(kernel):
    measure, size = measure_for(kernel), 9 if "permuted" in kernel.name else 5

    def score(layers, reference, blocks):
        reference = reduce_side(
            measure, reference, index=1, standardize="inventory" if "row" in kernel.name else "subset"
        )
        prepared = _core.prepare(reduce_side(measure, layers, index=0), reference, kernel=kernel)
        return _core.score_blocks(measure, prepared, reference, blocks, kernel=kernel)

    module = check_lowers(score, *SIDES, np.zeros((2, 8, size), np.int32))
    if kernel.name in ("rank products", "CKA dense products"):
        assert "stablehlo.case" not in module  # a branch waits for the host


def test_every_option_and_the_sampler():
    def scores(x, y, key):
        subsets = rsajax.sample_subsets(9, size=5, count=4, seed=key)
        return subsets, [variant.measure()(x, y) for variant in VARIANTS]

    check_lowers(scores, np.zeros((9, 12)), np.zeros((9, 3)), np.zeros(2, np.uint32))


@pytest.mark.parametrize("variant", [v for v in VARIANTS if "precision" not in v.options][::2], ids=repr)
def test_the_formulas_for_accelerators_give_the_same_scores(rng, quick_compiles, variant):
    x = rng.normal(size=(2, 9, 300))
    x[:, 1] = x[:, 0]
    assert_close(variant.measure()(x, Y), [variant.expected(layer) for layer in x])
