"""Which sets of conditions a sweep scores."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from rsajax.engine._conditions import Inventory
from rsajax.engine._subsets import enumerate_subsets, sample_subsets
from rsajax.measures._checks import check_integer, quote
from rsajax.measures._labels import as_labels, check_unique, rows_of
from rsajax.measures._measure import FEWEST_CONDITIONS

MOST_SCORES = 200_000_000  # 1.6 GB, since a result keeps them all
ENUMERATED = 2**20  # subsets at a time
FULL, SUBSETS = "full", "subsets"


@dataclass(frozen=True)
class Plan:
    subsets: dict[int, np.ndarray]  # by size, [count, size]: the sampled ones, then the named ones
    inventories: dict[str, tuple[int, int]]  # name to size and row

    def groups(self) -> list[tuple[str, int, slice]]:
        """The rows that are described together, with a name and their size. The full inventory is first."""
        named = [size for size, _ in self.inventories.values()]
        *sampled, full = [
            (size, len(rows) - named.count(size)) for size, rows in sorted(self.subsets.items())
        ]
        return [
            (FULL, full[0], slice(0, 1)),
            *((SUBSETS, size, slice(0, count)) for size, count in sampled if count),
            *((name, size, slice(row, row + 1)) for name, (size, row) in self.inventories.items()),
        ]


def _named_rows(name: str, labels: Any, inventory: Inventory) -> np.ndarray:
    title = f"the inventory {name!r}"
    if name in (FULL, SUBSETS):
        raise ValueError(f"{title} has a name that the result's tables use; choose another")
    wanted = as_labels(labels, title)
    check_unique(wanted, title)
    rows = rows_of(wanted, inventory.labels)
    if (rows < 0).any():
        label = wanted[rows < 0].tolist()[0]
        reason = inventory.left_out.get(str(label), f"the conditions are {quote(inventory.labels, 30)}")
        raise ValueError(f"{title} names {label!r}, which is not a condition: {reason}")
    if len(rows) < FEWEST_CONDITIONS:
        raise ValueError(f"{title} has {len(rows)} conditions, and a score needs {FEWEST_CONDITIONS}")
    return rows


def _counts(n: int, sizes: Any, subsets: Any) -> dict[int, int]:
    if isinstance(subsets, str) and subsets != "all":
        raise ValueError(f'subsets must be a number or "all", not {subsets!r}')
    if subsets != "all":
        check_integer("subsets", subsets, 1)
    counts = {}
    for size in sizes if isinstance(sizes, Iterable) else [] if sizes is None else [sizes]:
        check_integer("size", size, FEWEST_CONDITIONS)
        if size > n:
            raise ValueError(f"size {size} is above the inventory of {n} conditions")
        counts[int(size)] = comb(n, size) if subsets == "all" else int(subsets)
    return counts | {n: 1}


def check_total(sets: int, scores_per_set: int) -> None:
    if sets * scores_per_set > MOST_SCORES:
        raise ValueError(
            f"{sets:,} sets of conditions × {scores_per_set:,} layers, references, measures and draws make "
            f"{sets * scores_per_set:,} scores, and a sweep keeps at most {MOST_SCORES:,}; ask for fewer"
        )


def make_plan(
    inventory: Inventory, sizes: Any, subsets: Any, inventories: Any, seed: Any, scores_per_subset: int
) -> Plan:
    n = len(inventory.labels)
    counts = _counts(n, sizes, subsets)
    if not isinstance(inventories, Mapping | None):
        raise ValueError('inventories maps names to lists of labels, such as {"corners": ["i", "a", "u"]}')
    named = {
        str(name): _named_rows(str(name), labels, inventory) for name, labels in (inventories or {}).items()
    }
    check_total(sum(counts.values()) + len(named), scores_per_subset)

    small = np.min_scalar_type(n)
    parts: dict[int, list[np.ndarray]] = {}
    for size, count in counts.items():
        if subsets == "all" or size == n:
            starts = range(0, count, ENUMERATED)
            parts[size] = [enumerate_subsets(n, size, at, min(at + ENUMERATED, count)) for at in starts]
        else:
            parts[size] = [sample_subsets(n, size=size, count=count, seed=seed).astype(small)]
    places = {}
    for name, rows in named.items():
        places[name] = len(rows), sum(map(len, parts.setdefault(len(rows), [])))
        parts[len(rows)].append(rows[None].astype(small))
    return Plan({size: np.concatenate(parts[size]) for size in sorted(parts)}, places)
