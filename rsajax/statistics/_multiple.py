"""Corrections for multiple comparisons."""

from typing import Any

import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.arrays._numbers import as_numbers


def adjust_p(p: Any, *, method: str = "holm") -> Any:
    """Adjust a family of p-values, of any shape. NaN stays NaN and is not counted; pandas keeps its labels.

    "holm" bounds the chance of any false rejection. "fdr" (Benjamini and Hochberg) bounds their mean share.

    >>> adjust_p([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    check_option("method", method, ("holm", "fdr"))
    values = as_numbers(p, "p")
    if len(outside := values[(values < 0) | (values > 1)]):
        raise ValueError(f"a p-value is from 0 to 1, not {outside[0]}")
    count = np.count_nonzero(~np.isnan(values))
    order = np.argsort(values, axis=None)[:count]
    ordered, ranks = values.ravel()[order], np.arange(1, count + 1)
    if method == "holm":
        ordered = np.maximum.accumulate(ordered * ranks[::-1])
    else:
        ordered = np.minimum.accumulate((ordered * count / ranks)[::-1])[::-1]
    adjusted = np.full(values.shape, np.nan)
    adjusted.flat[order] = np.minimum(ordered, 1)
    return 0 * p + adjusted if hasattr(p, "iloc") else adjusted[()]
