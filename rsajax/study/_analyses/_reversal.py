"""The smallest change of inventory that reverses an order."""

from collections.abc import Iterator
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.sampling._subsets import enumerate_subsets
from rsajax.study._bench import Bench
from rsajax.study._comparison import Comparison
from rsajax.study._design import claims

MOST_MASKS = 500  # of one size; each is scored by the definition


def _candidates(c: Bench) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """From the largest down: subsets, their scores, and whether every larger subset has been tried."""
    n, complete = len(c.labels), True
    for size in range(n - 1, c.measure().min_conditions - 1, -1):
        if size in c.design.sizes:
            yield c.subsets(size), c.subset_scores(size), complete
            complete &= c.is_exact(size)
        elif complete and comb(n, size) <= MOST_MASKS:
            subsets = enumerate_subsets(n, size, 0, comb(n, size))
            yield subsets, c.score(c.observed, masks=(subsets[..., None] == np.arange(n)).any(axis=1)), True
        else:
            complete = False
    yield np.empty((0, 0), int), np.empty((0, len(c.systems))), complete


def reversals(comparison: Comparison) -> pd.DataFrame:
    """For the gap and each pair of systems, the fewest categories whose removal reverses their order.

    Columns: first, second, difference, removed, labels, reversed (the difference then) and exact. Where it is
    not exact, fewer may do. Where `removed` is NaN, no subset that was tried reverses the order.
    """
    c = comparison._bench
    full = c.score(c.observed)
    rows: dict[tuple[str, str], dict[str, Any]] = {
        pair: {"difference": float(c.group(full, pair[0]) - c.group(full, pair[1]))}
        | {"removed": np.nan, "labels": "", "reversed": np.nan, "exact": False}
        for pair in claims(c.roles, c.design.gap)
    }
    left = [pair for pair, row in rows.items() if abs(row["difference"]) > TIE]
    for subsets, scores, complete in _candidates(c):
        own = {name: c.group(scores, name) for name in {name for pair in left for name in pair}}
        for pair in list(left):
            differences = own[pair[0]] - own[pair[1]]
            against = np.nan_to_num(-np.sign(rows[pair]["difference"]) * differences)
            rows[pair]["exact"] = complete
            if against.max(initial=0) > TIE:
                removed = np.delete(c.labels, subsets[against.argmax()])
                rows[pair] |= {
                    "removed": len(removed),
                    "labels": " ".join(removed),
                    "reversed": differences[against.argmax()],
                }
                left.remove(pair)
        if not left:
            break
    return pd.DataFrame([{"first": first, "second": second, **row} for (first, second), row in rows.items()])
