"""What a back end offers. All arguments are concrete and checked, and all results are NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from rsajax.backends._digest import Digest, Series
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

CHECKED_ROWS = 2**12  # at a time


class Stack(NamedTuple):
    """Layers, or references, with the same type and shape, stacked into one array."""

    numbers: list[int]  # ascending
    sides: Side  # [draws, numbers]


class Recipe(NamedTuple):
    """How rows follow from their numbers, so that a device can make its own."""

    stream: np.ndarray | None  # the words of its seed and of its name; None for all subsets, in order
    most_size: int  # of the sizes that are scored with it, which may share one program
    most_count: int
    kind: Literal["subsets", "draws", "orders", "inverse orders"] = "subsets"
    blocks: np.ndarray | None = None  # within which orders stay


class Rows(NamedTuple):
    size: int
    count: int  # type: ignore[assignment]
    between: Callable[[int, int], np.ndarray]  # from start to stop
    recipe: Recipe | None = None
    permuted: bool = False  # whether each reorders the reference alone
    crossed: bool = False  # whether each is [2, size]: the layers' conditions, and then the reference's
    one_off: bool = False  # whether they are scored just once, so that a program of their own would not pay

    @classmethod
    def listed(cls, rows: np.ndarray, permuted: bool = False, one_off: bool = False) -> "Rows":
        return cls(
            rows.shape[1], len(rows), lambda start, stop: rows[start:stop], None, permuted, one_off=one_off
        )

    def inverted(self) -> "Rows":
        """The orders that undo these."""
        recipe = self.recipe and self.recipe._replace(kind="inverse orders")
        return self._replace(between=lambda *span: np.argsort(self.between(*span)), recipe=recipe)

    def are_distinct(self) -> bool:
        """Whether no row repeats a condition."""
        if self.recipe:
            return self.recipe.kind != "draws"
        starts = range(0, self.count, CHECKED_ROWS)
        blocks = (self.between(start, min(start + CHECKED_ROWS, self.count)) for start in starts)
        return self.permuted or all(np.diff(np.sort(rows)).all() for rows in blocks)


class Summary(NamedTuple):
    series: list[Series]
    cells: np.ndarray  # for each layer that a series names, its place in [references × layers]
    observed: bool  # whether draw 0 is wanted, or only how far the others move it


class Work(NamedTuple):
    """What a back end is asked to score. The sides are already reduced, and all have the same draws."""

    measure: Measure
    layers: list[Stack]
    references: list[Stack]
    rows: Rows
    summary: Summary | None

    @property
    def shape(self) -> tuple[int, int, int]:
        references, layers = (
            sum(len(stack.numbers) for stack in side) for side in (self.references, self.layers)
        )
        return len(self.layers[0].sides.values), references, layers


class StoredSide(Protocol):
    """A layer or a reference that is not reduced. It may lie on disk."""

    width: int  # 0 for an RDM

    def read(self) -> tuple[Side, np.ndarray]:
        """Unchecked, and where it holds the inventory's tokens."""

    def check(self) -> None:
        """Raise an error that names a bad value. A score would only be NaN."""


class StoredWork(NamedTuple):
    measure: Measure
    layers: Sequence[StoredSide]
    references: Sequence[StoredSide]  # none, if the layers are compared with each other
    standardize: str | None
    counts: np.ndarray  # the tokens of each condition
    copies: np.ndarray  # [draws, tokens]


class Scorer(Protocol):
    """Scores spans of rows. Spans are independent, so threads may share a scorer."""

    length: int  # the best number of rows for one call
    workers: int  # the best number of threads to call it from
    kernels: set[str]

    def fill(self, start: int, scores: np.ndarray) -> None:
        """Scores [draws, references, layers, count], of the rows from `start`."""

    def digest(self, start: int, stop: int) -> Digest:
        """Summarise those rows. With several draws, the digest's changes are [series, draws]."""


class Sampler(NamedTuple):
    """A back end's ways to make random words and subsets. A seed and a name are each two uint32 words."""

    words: Callable[[np.ndarray, np.ndarray, list[int], np.ndarray], np.ndarray]  # seed, names, widths, rows
    subsets: Callable[[np.ndarray, np.ndarray, int, int, int, int], np.ndarray]  # seed, name, n, size, span
    listed: Callable[[int, int, int, int], np.ndarray]  # n, size, span


class Backend(NamedTuple):
    # A measure, a batch of sides, and the keywords of `reduce_side`.
    reduce: Callable[..., Side]
    sample: Sampler
    score: Callable[[Work], Scorer]
