"""Intervals for the ranks of systems, from the tests of their gaps."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform

from rsajax.backends._digest import TIE
from rsajax.statistics._tests import adjust_p

LEVEL = 0.05


def rank_table(systems: list[str], leads: np.ndarray, p: ArrayLike, joint: bool) -> pd.DataFrame:
    """From each system's lead over every later one, and its p. The best comes first.

    A system ranks below all that surely beat it, and above all that it surely beats. Its interval errs only
    if one of its own gaps does, so Holm's method allows for those; or for all the gaps, if `joint`.
    """
    ahead, p = np.triu(squareform(np.asarray(leads, float), checks=False)), np.asarray(p, float)
    ahead -= ahead.T
    tested = squareform(adjust_p(p) if joint else p, checks=False) + np.diag(np.full(len(systems), np.nan))
    is_sure = (tested if joint else np.array([adjust_p(row) for row in tested])) <= LEVEL
    is_scored = np.isfinite(ahead).sum(axis=1) > (len(systems) > 1)
    table = pd.DataFrame(
        {
            "system": systems,
            "rank": pd.Series(1 + np.sum(ahead < -TIE, axis=1), dtype="Int64").where(is_scored),
            "low": 1 + np.sum(is_sure & (ahead < 0), axis=1),
            "high": len(systems) - np.sum(is_sure & (ahead > 0), axis=1),
        }
    )
    return table.assign(may_be_best=table["low"] == 1).sort_values("rank", kind="stable", ignore_index=True)
