"""The measures inside a caller's jit, vmap and grad."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import rsajax
from tests.definitions import assert_close

MEASURES = [rsajax.RSA(distance=("cosine", "euclidean")), rsajax.CKA(), rsajax.Procrustes()]


@pytest.mark.parametrize("measure", MEASURES, ids=repr)
@pytest.mark.parametrize("x64", [False, True])
def test_jit_and_vmap_follow_the_callers_precision(rng, measure, x64):
    x, y = rng.normal(size=(2, 7, 10)), rng.normal(size=(7, 2))
    with jax.enable_x64(x64):
        scores = jax.jit(jax.vmap(lambda measure, x: measure(x, y), (None, 0)))(measure, x)
    assert isinstance(scores, jax.Array)
    assert scores.dtype == (jnp.float64 if x64 else jnp.float32)
    assert_close(scores, measure(x, y), 1e-12 if x64 else 1e-5)


@pytest.mark.parametrize("measure", [rsajax.CKA(), rsajax.Procrustes(), rsajax.Procrustes(rank=2)], ids=repr)
def test_gradients_match_finite_differences(rng, measure):
    with jax.enable_x64(True):
        check_grads(measure, (rng.normal(size=(7, 10)), rng.normal(size=(7, 3))), order=1)


def test_concrete_inputs_stay_float64_inside_jit(rng):
    x, y, seen = rng.normal(size=(7, 10)), rng.normal(size=(7, 2)), []
    jax.jit(lambda: seen.append(rsajax.cka(x, y)))()
    assert seen == [rsajax.cka(x, y)]
    assert type(seen[0]) is np.float64
