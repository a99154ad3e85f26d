"""The sets of conditions that a sweep scores, as tables of rows that are generated when they are wanted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rsajax.backends._seam import Recipe
from rsajax.sampling._draws import draw_indices
from rsajax.sampling._pilots import kept_without, left_out, left_out_pairs
from rsajax.sampling._random import name_words
from rsajax.sampling._strata import balanced_subsets
from rsajax.sampling._subsets import enumerate_subsets, sampled_subsets

FULL, SUBSETS = "full", "subsets"
# Tables that see draw 0 alone. The jackknife leaves out single conditions, and pairs.
DRAWN, JACKKNIFE, PAIRS_LEFT_OUT, PERMUTATIONS = "drawn", "jackknife", "jackknife-pairs", "permutations"
DEBIASED = "debiased-"  # before the name of a table: the same rows, by the centred form of each measure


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
        if "blocks" in plan:
            balanced = partial(balanced_subsets, seed, np.array(plan["blocks"]), size)
            tables[f"{SUBSETS}-{size}"] = Table(SUBSETS, size, count, balanced)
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

    def rows(start: int, stop: int) -> np.ndarray:
        return draw_indices(seed, "conditions", n, range(start + 1, stop + 1))

    return Table("", n, draws, rows, Recipe(np.stack([seed, name_words("conditions")]), n, draws, "draws"))


def jackknife_tables(n: int, draws: int) -> dict[str, Table]:
    def table(conditions: np.ndarray) -> Table:
        def rows(start: int, stop: int) -> np.ndarray:
            return np.nonzero(kept_without(n, conditions[start:stop]))[1].reshape(-1, size)

        return Table("", size := n - conditions.shape[1], len(conditions), rows)

    singles = left_out(n, draws)
    pairs = {PAIRS_LEFT_OUT: table(singles[left_out_pairs(len(singles))])} if n > 4 else {}
    return {JACKKNIFE: table(singles[:, None])} | pairs
