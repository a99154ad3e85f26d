"""The fewest conditions whose removal reverses an order, among the subsets that a caller offers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rsajax.backends._digest import TIE


class Candidates(NamedTuple):
    subsets: np.ndarray
    gaps: Callable[[Any], np.ndarray]  # of a pair, in each subset
    complete: bool  # whether every larger subset has been offered


class Reversal(NamedTuple):
    removed: np.ndarray | None = None
    gap: float = np.nan  # without them
    exact: bool = False  # whether no fewer would do


def reversals_among(offers: Iterable[Candidates], gaps: Mapping[Any, float], n: int) -> dict[Any, Reversal]:
    """From each pair's gap on all n conditions. Offers run from the largest subsets down."""
    found = dict.fromkeys(gaps, Reversal())
    left = [pair for pair, gap in gaps.items() if abs(gap) > TIE]
    for subsets, gaps_of, complete in offers if left else ():
        for pair in list(left):
            within = gaps_of(pair) if len(subsets) else np.empty(0)
            against, found[pair] = np.nan_to_num(-np.sign(gaps[pair]) * within), Reversal(exact=complete)
            if against.max(initial=0) > TIE:
                best = against.argmax()
                found[pair] = Reversal(np.delete(np.arange(n), subsets[best]), within[best], complete)
                left.remove(pair)
        if not left:
            break
    return found
