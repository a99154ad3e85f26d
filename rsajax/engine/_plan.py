"""Which sets of conditions a sweep scores, as tables of rows that are generated when they are wanted."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import comb
from typing import Any

import numpy as np

from rsajax.engine._conditions import Inventory
from rsajax.measures._checks import check_integer, quote
from rsajax.measures._labels import as_labels, check_unique, rows_of
from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.sampling._subsets import enumerate_subsets, sampled_subsets

MOST_SAMPLED = 2**32  # the rows of a random stream
FULL, SUBSETS = "full", "subsets"
DRAWN, JACKKNIFE, PERMUTATIONS = "drawn", "jackknife", "permutations"  # tables that see draw 0 alone


@dataclass(frozen=True)
class Table:
    title: str  # FULL, SUBSETS or the name of an inventory; empty for a table of inference
    size: int
    count: int
    rows: Callable[[int, int], np.ndarray]  # from start to stop

    @classmethod
    def listed(cls, title: str, rows: np.ndarray) -> "Table":
        return cls(title, rows.shape[1], len(rows), lambda start, stop: rows[start:stop])


def make_tables(plan: dict[str, Any], n: int, seed: np.ndarray) -> dict[str, Table]:
    """By the names of their files: the full inventory, the subsets of each size, the named inventories."""
    tables = {FULL: Table.listed(FULL, np.arange(n)[None])}
    for size, count in plan["counts"]:
        rows = partial(enumerate_subsets, n, size) if plan["all"] else partial(sampled_subsets, seed, n, size)
        tables[f"{SUBSETS}-{size}"] = Table(SUBSETS, size, count, rows)
    for number, (name, members) in enumerate(plan["inventories"].items()):
        tables[f"inventory-{number}"] = Table.listed(name, np.array([members]))
    return tables


def _named_rows(name: str, labels: Any, inventory: Inventory) -> list[int]:
    title = f"the inventory {name!r}"
    if name in (FULL, SUBSETS, ""):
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
    return rows.tolist()


def make_plan(inventory: Inventory, sizes: Any, subsets: Any, inventories: Any) -> dict[str, Any]:
    """The request, checked, as JSON values."""
    n, counts = len(inventory.labels), {}
    if isinstance(subsets, str) and subsets != "all":
        raise ValueError(f'subsets must be a number or "all", not {subsets!r}')
    if subsets != "all":
        check_integer("subsets", subsets, 1)
        if subsets > MOST_SAMPLED:
            raise ValueError(
                f'{subsets:,} subsets are more than the 2**32 that can be sampled; ask for fewer, or "all"'
            )
    for size in sizes if isinstance(sizes, Iterable) else [] if sizes is None else [sizes]:
        check_integer("size", size, FEWEST_CONDITIONS)
        if size > n:
            raise ValueError(f"size {size} is above the inventory of {n} conditions")
        if size < n:
            counts[int(size)] = comb(n, size) if subsets == "all" else int(subsets)
    if not isinstance(inventories, Mapping | None):
        raise ValueError('inventories maps names to lists of labels, such as {"corners": ["i", "a", "u"]}')
    named = {str(name): _named_rows(str(name), own, inventory) for name, own in (inventories or {}).items()}
    return {"all": subsets == "all", "counts": sorted(map(list, counts.items())), "inventories": named}
