"""A score or a gap over one table of subsets: from its values or, if none were kept, from its digest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rsajax.backends._digest import TIE, Digest, Folding, bin_edges, fold_draws, membership, merge
from rsajax.sampling._tables import Table
from rsajax.statistics._choice import merit
from rsajax.statistics._intervals import known_mean

QUANTILES = {"min": 0, "q025": 0.025, "median": 0.5, "q975": 0.975, "max": 1}
FOLDED = 2**16  # subsets at a time


def _quantiles(at: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
    """Interpolated between the values `at` places in their order."""
    if not count:
        return np.full(len(QUANTILES), np.nan)
    places = np.array(list(QUANTILES.values())) * (count - 1)
    lower, upper = (at(end(places).astype(int)) for end in (np.floor, np.ceil))
    return lower + places % 1 * (upper - lower)


def describe(scores: np.ndarray) -> dict[str, float]:
    defined = np.sort(scores[np.isfinite(scores)])  # several times as quick as np.quantile's partitions
    count = len(defined)
    quantiles = _quantiles(defined.take, count)
    return {
        "count": len(scores),
        "undefined": len(scores) - count,
        "mean": defined.mean() if count else np.nan,
        "std": defined.std(ddof=1) if count > 1 else np.nan,
        **dict(zip(QUANTILES, quantiles, strict=True)),
    }


def _divided(numerator: Any, denominator: Any) -> Any:
    return numerator / np.where(denominator > 0, denominator, np.nan)


@dataclass(frozen=True)
class Distribution:
    table: Table
    find_folding: Callable[[], Folding]  # on demand, since most tables of kept scores need none
    values: np.ndarray | None = None  # [draws, subsets]
    stored: Digest | None = None

    @cached_property
    def folding(self) -> Folding:
        return self.find_folding()

    def _folded(self, with_members: bool) -> Digest:
        if self.values is None:
            return self.stored or {}
        parts = []
        for start in range(0, self.table.count, FOLDED):
            values = self.values[0, start : start + FOLDED]
            rows = self.table.rows(start, start + len(values)) if with_members else None
            parts.append(
                self.folding.fold(values, start, rows if rows is None else membership(rows, self.folding.n))
            )
        return reduce(merge, parts)

    @cached_property
    def _digest(self) -> Digest:
        return self._folded(with_members=False)

    def _weighted(self) -> tuple[np.ndarray, np.ndarray]:
        """Ascending values and their counts: the scores themselves, or the middles of their bins."""
        if self.values is not None:
            return np.unique(self.values[0][np.isfinite(self.values[0])], return_counts=True)
        low, high, counts = self.histogram()
        return (low + high) / 2, counts

    def histogram(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ends and the count of each bin that holds a score. The outer two end at the extremes."""
        edges = bin_edges(self.folding.bounds, self.folding.is_gap)
        edges, used = np.clip(edges, self._digest["min"], self._digest["max"]), self._digest["histogram"] > 0
        return edges[:-1][used], edges[1:][used], self._digest["histogram"][used]

    def describe(self, extra: tuple[float, ...] = ()) -> dict[str, float]:
        """Of draw 0, and of any extra scores."""
        if self.values is not None:
            return describe(np.append(self.values[0], extra))
        if extra:
            digest = merge(self._digest, self.folding.fold(np.array(extra), 0, None))
            return Distribution(self.table, self.find_folding, stored=digest).describe()
        digest, (values, counts) = self._digest, self._weighted()
        n, shift = int(digest["defined"]), _divided(digest["sum"], digest["defined"])
        quantiles = _quantiles(lambda places: values[np.searchsorted(np.cumsum(counts), places, "right")], n)
        if n:
            quantiles[[0, -1]] = digest["min"], digest["max"]
        return {
            "count": int(digest["count"]),
            "undefined": int(digest["count"]) - n,
            "mean": self.folding.centre + shift,
            "std": np.sqrt(np.maximum(_divided(digest["squares"] - n * shift**2, n - 1), 0)),
            **dict(zip(QUANTILES, quantiles, strict=True)),
        }

    @property
    def mean(self) -> float:
        if self.values is not None:
            return float(known_mean(self.values[0], axis=0))
        return float(self.folding.centre + _divided(self._digest["sum"], self._digest["defined"]))

    def changes(self) -> np.ndarray:
        """How far each later draw moves the mean."""
        digest = self.stored or {}
        if self.values is not None:
            digest = fold_draws(self.values)
        return (
            _divided(digest["change_sum"], digest["change_count"])[1:]
            if "change_sum" in digest
            else np.empty(0)
        )

    def contest(self, higher_is_better: bool) -> dict[str, float]:
        """The share of subsets that a gap's system wins, and the mean absolute difference of two gaps."""
        values, counts = self._weighted()
        n = float(counts.sum())
        if self.values is None:
            wins = self._digest["above" if higher_is_better else "below"][0]
        else:
            wins = counts @ (merit(values, higher_is_better) > TIE)
        balance = 2.0 * np.cumsum(counts) - counts - n  # values below, less values above
        return {
            "wins": float(_divided(wins, n)),
            "displacement": float(_divided(values @ (counts * balance), n * (n - 1) / 2)),
        }

    def percentile(self, mark: int) -> float:
        """Subsets that tie with it count half."""
        below, above = (self._digest[side][1 + mark] for side in ("below", "above"))
        known = np.isfinite(self.folding.marks[mark])
        return float(50 + 50 * _divided(below - above, known * self._digest["defined"]))

    def extreme(self, name: str) -> tuple[float, int, np.ndarray]:
        """The "min" or "max", with the number and the members of the first subset that has it."""
        number = int(self._digest[f"arg{name}"])
        if number < 0:
            return np.nan, number, np.empty(0, int)
        return float(self._digest[name]), number, self.table.rows(number, number + 1)[0]

    def effects(self) -> np.ndarray:
        """For each condition, the mean over the subsets with it, less the mean over those without."""
        digest = self._folded(with_members=True)
        inside, count = digest["member_sum"], digest["member_count"]
        return _divided(inside, count) - _divided(digest["sum"] - inside, digest["defined"] - count)
