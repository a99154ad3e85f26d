"""Every score as plain SciPy. They lie in the package, since `rsajax doctor` checks against them too."""

import numpy as np
from scipy.stats import spearmanr

from rsajax.doctor._definitions import *  # noqa: F403


def spearman(a, b):
    return spearmanr(a, b).statistic if np.ptp(a) > 0 and np.ptp(b) > 0 else np.nan


def assert_close(actual, expected, tolerance=1e-10):
    """NaN must stand exactly where it is expected."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
