"""What a back end offers. All arguments are concrete and checked, and all results are NumPy arrays."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from rsajax.backends._digest import Digest, Followed
from rsajax.measures._geometry import Geometry
from rsajax.measures._measure import Measure


class Scorer(Protocol):
    """Made for some layers and references. A chunk depends on no other, so threads may share a scorer."""

    length: int  # the rows that it best takes at a time
    workers: int  # the threads that best call it

    def __call__(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """From rows [count, size], fills scores [draws, references, layers, count]."""


class Folder(Protocol):
    digest: Digest  # [series, ...], of all that has been added

    def add(self, scores: np.ndarray, rows: np.ndarray, start: int) -> None:
        """Scores [layers, count] of the subsets [count, size] that are numbered from `start`."""


class Sampler(NamedTuple):
    """A seed and a stream's name are each two uint32 words."""

    words: Callable[[np.ndarray, np.ndarray, list[int], np.ndarray], np.ndarray]  # seed, names, widths, rows
    subsets: Callable[[np.ndarray, np.ndarray, int, int, int, int], np.ndarray]  # seed, name, n, size, span
    listed: Callable[[int, int, int, int], np.ndarray]  # n, size, span


class Backend(NamedTuple):
    # A measure, a batch of sides, and the keywords of `reduce_side`.
    reduce: Callable[..., Geometry]
    sample: Sampler
    # A measure, reduced layers [draws, layers] and references [draws, references], the count and the size of
    # the rows, and whether they permute the reference alone.
    score: Callable[[Measure, Geometry, Geometry, int, int, bool], Scorer]
    fold: Callable[[list[Followed]], Folder]
