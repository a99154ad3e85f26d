"""The decompositions for accelerators, against LAPACK."""

import jax
import numpy as np
import pytest

from rsajax.arrays import _jacobi
from rsajax.arrays._precision import computing
from tests.definitions import assert_close

pytestmark = pytest.mark.usefixtures("quick_compiles")


def matrices(rng, height, width):
    """Hard spectra: graded, repeated, clustered, deficient and zero. The largest value is 1."""
    k = min(height, width)
    spectra = [np.logspace(0, -digits, k) for digits in (0, 1, 4, 8, 16)]
    spectra += [np.arange(k) < rank for rank in (0, 1, k // 2)] + [(1 + np.logspace(0, -14, k)) / 2]
    bases = (np.linalg.qr(rng.normal(size=(3, len(spectra), rows, k))).Q for rows in (height, width))
    return np.einsum("tsik,sk,tsjk->tsij", next(bases), spectra, next(bases))


def batched(function, items):
    with computing(built_in=False):
        return jax.device_get(jax.jit(jax.vmap(jax.vmap(function)))(items))


@pytest.mark.parametrize("shape", [(5, 1), (2, 7), (3, 3), (9, 12), (40, 33)])
def test_svd(rng, shape):
    a = matrices(rng, *shape)
    u, values, vh = batched(_jacobi.svd, a)
    assert_close(values, np.linalg.svdvals(a), 1e-13)
    assert_close(u * values[..., None, :] @ vh, a, 1e-13)
    assert_close(np.sort(batched(_jacobi.singular_values, 1e200 * a))[..., ::-1] / 1e200, values, 1e-13)
    short = u if shape[0] < shape[1] else vh
    assert_close(short @ short.mT - np.eye(min(shape)), 0 * short, 1e-13)


@pytest.mark.parametrize("n", [3, 24])
def test_eigenvalues_of_either_sign_and_inverses(rng, n):
    a = matrices(rng, n, n)
    for symmetric in (a @ a.mT, a + a.mT):
        values, vectors = batched(_jacobi.eigh, symmetric)
        assert_close(np.sort(values), np.linalg.eigvalsh(symmetric), 1e-13)
        assert_close(vectors * values[..., None, :] @ vectors.mT, symmetric, 1e-12)
    positive = a @ a.mT + 0.01 * np.eye(n)
    assert_close(batched(_jacobi.inverse, positive), np.linalg.inv(positive))


def test_a_basis_keeps_every_row(rng):
    a = matrices(rng, 12, 50)
    a[:, :, 5] = a[:, :, 2]
    basis = batched(_jacobi.row_basis, a)
    assert_close(a @ basis @ basis.mT, a, 1e-14)


def test_too_few_sweeps_give_no_number(rng, monkeypatch):
    monkeypatch.setattr(_jacobi, "sweeps", lambda columns: 1)
    assert np.isnan(batched(_jacobi.singular_values, rng.normal(size=(1, 4, 8, 8)))).all()
