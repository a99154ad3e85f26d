"""The sizes and the named inventories that a sweep is asked for, checked."""

from collections.abc import Iterable, Mapping
from math import comb
from typing import Any

from rsajax.arrays._checks import check_integer, quote
from rsajax.inputs._inventory import Inventory
from rsajax.inputs._labels import as_labels, check_unique, rows_of
from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.sampling._tables import FULL, SUBSETS

MOST_SAMPLED = 2**32  # the rows of a random stream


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
