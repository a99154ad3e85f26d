"""Batched least squares, against one call of SciPy for each fit."""

import numpy as np
import pytest
from scipy.optimize import nnls

from rsajax.compare._least_squares import free_weights, nonnegative_weights


@pytest.mark.parametrize(("parts", "rows", "shared"), [(1, 9, 0), (5, 9, 0), (12, 14, 3), (6, 4, 0)])
def test_the_fits_are_those_of_scipy(parts, rows, shared):
    rng = np.random.default_rng(parts)
    designs = rng.normal(size=(20, 1, rows, parts)) + shared * rng.normal(size=(20, 1, rows, 1))
    designs /= np.linalg.norm(designs, axis=2, keepdims=True)
    targets = rng.normal(size=(20, 3, 4, rows))
    equations = designs.mT @ designs, targets @ designs
    nonnegative, free = nonnegative_weights(*equations), free_weights(*equations)
    assert nonnegative.min() >= 0
    for fit in np.ndindex(targets.shape[:-1]):
        design, target = designs[fit[0], 0], targets[fit]
        np.testing.assert_allclose(design @ nonnegative[fit], design @ nnls(design, target)[0], atol=1e-8)
        np.testing.assert_allclose(free[fit], np.linalg.lstsq(design, target)[0], atol=1e-8)
