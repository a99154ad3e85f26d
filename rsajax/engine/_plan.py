"""The sizes and the named inventories that a sweep is asked for, checked."""

from collections.abc import Iterable, Mapping
from math import comb
from typing import Any

import numpy as np

from rsajax.arrays._checks import check_integer, quote
from rsajax.engine import _limits
from rsajax.engine._strata import row_blocks
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._inventory import Inventory
from rsajax.inputs._labels import as_labels, check_unique, rows_of
from rsajax.inputs._resampling import Bootstrap
from rsajax.inputs._subsets import By, subset_rows
from rsajax.measures._measure import FEWEST_CONDITIONS
from rsajax.results._scores import LISTED, Scores
from rsajax.sampling._strata import Members, blocks_of, orders_within
from rsajax.sampling._tables import (
    DEBIASED,
    DRAWN,
    FULL,
    PERMUTATIONS,
    SUBSETS,
    Table,
    drawn_table,
    jackknife_tables,
)

MOST_SAMPLED = 2**32  # the rows of a random stream


def named_rows(name: str, labels: Any, inventory: Inventory) -> list[int]:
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


def named_inventories(inventories: Any, inventory: Inventory) -> dict[str, list[int]]:
    if not isinstance(inventories, Mapping | None):
        raise ValueError('inventories maps names to lists of labels, such as {"corners": ["i", "a", "u"]}')
    return {
        str(name): named_rows(str(name), labels, inventory) for name, labels in (inventories or {}).items()
    }


def _listed_size(subsets: np.ndarray, n: int, sizes: Any) -> int:
    size, ordered = subsets.shape[1], np.sort(subsets)
    if len(repeats := np.flatnonzero((ordered[:, 1:] == ordered[:, :-1]).any(axis=1))):
        raise ValueError(
            f"row {repeats[0]} of subsets repeats a condition; rsajax.score_subsets takes such rows"
        )
    if size == n:
        raise ValueError(
            f"subsets of {size} are the whole inventory, which is always scored; list smaller ones"
        )
    if sizes is not None and {*np.ravel(sizes).tolist()} - {size}:
        raise ValueError(f"the listed subsets have the size {size}, so give no other")
    return size


def balanced_over(members: Members, empty: Scores) -> Scores:
    """With each sampled subset drawn evenly from the strata."""
    plan = empty.description["plan"]
    if not members or not plan["counts"] or plan["all"] or plan["listed"]:
        raise ValueError(
            "balanced subsets are sampled from strata; give strata, a size and a number of subsets"
        )
    blocks = blocks_of(members, len(empty.description["conditions"])).tolist()
    return Scores(empty.description | {"plan": plan | {"blocks": blocks}})


def planned(
    inputs: Inputs,
    description: dict[str, Any],
    sizes: Any,
    subsets: Any,
    by: By | None,
    inventories: Any = None,
) -> Scores:
    """With no scores yet."""
    inventory, extras = inputs.inventory, {}
    if np.iterable(subsets) and not isinstance(subsets, str):
        subsets = extras[LISTED] = np.array(
            subset_rows(subsets, inventory.labels, inventory.order, by), np.int32
        )
    return Scores(description | {"plan": _plan(inventory, sizes, subsets, inventories)}, extras=extras)


def _plan(inventory: Inventory, sizes: Any, subsets: Any, inventories: Any) -> dict[str, Any]:
    """The request, checked, as JSON values."""
    n, counts, is_listed = len(inventory.labels), {}, isinstance(subsets, np.ndarray)
    if is_listed:
        sizes, subsets = _listed_size(subsets, n, sizes), len(subsets)
    if isinstance(subsets, str) and subsets != "all":
        raise ValueError(f'subsets must be a number or "all", or a table of them, not {subsets!r}')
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
    return {
        "all": subsets == "all",
        "listed": is_listed,
        "counts": sorted(map(list, counts.items())),
        "inventories": named_inventories(inventories, inventory),
    }


def inference_tables(
    inputs: Inputs,
    resample: Bootstrap | None,
    permutations: int,
    seed: np.ndarray,
    members: Members,
    for_intervals: bool,
) -> dict[str, Table]:
    """The draws of conditions and the permutations that were asked for."""
    n, tables = len(inputs.inventory.labels), {}
    if resample is not None and resample.over == "conditions":
        _limits.check_draws(
            resample.draws, n, len(inputs.layers) * len(inputs.references) * len(inputs.measures)
        )
        tables[DRAWN] = drawn_table(seed, n, resample.draws)
        if for_intervals:
            tables |= jackknife_tables(n, resample.draws)
    if permutations:
        orders = orders_within(seed, row_blocks(inputs, members), permutations)
        tables[PERMUTATIONS] = Table("", orders.size, orders.count, orders.between, orders.recipe)
    return tables


def with_debiased(inputs: Inputs, tables: dict[str, Table]) -> dict[str, Table]:
    """And the same again for the measures' centred forms. Over subsets, a pilot sample serves."""
    if not any(measure._debiased for measure in inputs.measures.values()):
        return tables
    return tables | {
        DEBIASED + key: table
        for key, table in tables.items()
        if table.title != SUBSETS and key != PERMUTATIONS
    }
