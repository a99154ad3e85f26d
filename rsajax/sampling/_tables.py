"""The sets of conditions that a sweep scores, as tables of rows that are generated when they are wanted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsajax.backends._seam import Recipe
from rsajax.sampling._draws import draw_indices, draw_permutations
from rsajax.sampling._random import name_words
from rsajax.sampling._subsets import enumerate_subsets, sampled_subsets

FULL, SUBSETS = "full", "subsets"
DRAWN, JACKKNIFE, PERMUTATIONS = "drawn", "jackknife", "permutations"  # tables that see draw 0 alone
CHANCE, CHANCE_ORDERS = "chance", 31  # likewise: the shuffles that find a level of chance


@dataclass(frozen=True)
class Table:
    title: str  # FULL, SUBSETS or the name of an inventory; empty for a table of inference
    size: int
    count: int
    rows: Callable[[int, int], np.ndarray]  # from start to stop
    recipe: Recipe | None = None

    @classmethod
    def listed(cls, title: str, rows: np.ndarray) -> "Table":
        return cls(title, rows.shape[1], len(rows), lambda start, stop: rows[start:stop])


def make_tables(plan: dict[str, Any], n: int, seed: np.ndarray, listed: Any = None) -> dict[str, Table]:
    """Tables by file name: the full inventory, the subsets of each size, and the named inventories."""
    tables = {FULL: Table.listed(FULL, np.arange(n)[None])}
    for size, count in plan["counts"]:
        if plan.get("listed"):
            tables[f"{SUBSETS}-{size}"] = Table(SUBSETS, size, count, lambda start, stop: listed[start:stop])
            continue
        rows = partial(enumerate_subsets, n, size) if plan["all"] else partial(sampled_subsets, seed, n, size)
        stream = None if plan["all"] else np.stack([seed, name_words(f"subsets/{size}")])
        recipe = Recipe(stream, *map(max, zip(*plan["counts"], strict=True)))
        tables[f"{SUBSETS}-{size}"] = Table(SUBSETS, size, count, rows, recipe)
    for number, (name, members) in enumerate(plan["inventories"].items()):
        tables[f"inventory-{number}"] = Table.listed(name, np.array([members]))
    return tables


def drawn_table(seed: np.ndarray, n: int, draws: int) -> Table:
    """Draws of the conditions, from draw 1."""
    return Table(
        "", n, draws, lambda start, stop: draw_indices(seed, "conditions", n, range(start + 1, stop + 1))
    )


def chance_orders(seed: np.ndarray, n: int) -> np.ndarray:
    """The shuffles that find a level of chance. The observed order is not among them."""
    return draw_permutations(seed, n, CHANCE_ORDERS)[1:]
