"""The engine's scores, which know their axes and which way is better. Every result is a view of these."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rsajax.backends._digest import Digest
from rsajax.sampling._random import seed_words
from rsajax.sampling._tables import DRAWN, FULL, SUBSETS, Table, make_tables
from rsajax.statistics._choice import merit

Cell = tuple[int, int, int]  # layer, reference, measure
# Among the extras:
LISTED = "listed"  # the subsets that the caller listed
LUCK = "luck"  # [layer, reference, measure, half]
NOISE_SHARES, REFERENCE_SHARES = "noise-shares", "reference-noise-shares"  # [layer] and [reference]
MATCHED_PAIRS = "matched-pairs"  # [pair, 2], of layers
MATCHED = "matched"  # [pair, reference, measure, above chance or raw, 3]


@dataclass(frozen=True)
class Scores:
    description: dict[str, Any]  # as in its manifest
    # By table, [layer, reference, measure, draw, row].
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    digests: dict[str, Digest] = field(default_factory=dict)  # by `digest_name`, where no scores were kept
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # whatever else a view needs
    home: Path | None = None  # of its arrays, if they were read from disk

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what it has cached, and in memory."""
        scores, extras = (
            {key: np.asarray(array) for key, array in arrays.items()} for arrays in (self.scores, self.extras)
        )
        return Scores, (self.description, scores, self.digests, extras)

    @cached_property
    def seed(self) -> np.ndarray:
        return seed_words(self.description["settings"]["seed"])

    @cached_property
    def tables(self) -> dict[str, Table]:
        plan, n = self.description["plan"], len(self.description["conditions"])
        return make_tables(plan, n, self.seed, self.extras.get(LISTED))

    @cached_property
    def systems(self) -> dict[str, dict[str, int]]:
        """Each system's layers, by their names as text, with their places in the arrays."""
        systems: dict[str, dict[str, int]] = {}
        for row, (system, layer) in enumerate(self.description["layers"]):
            systems.setdefault(system, {})[str(layer)] = row
        return systems

    @cached_property
    def measures(self) -> list[dict[str, Any]]:
        return list(self.description["measures"].values())

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.description[axis]) for axis in ("layers", "references", "measures"))

    def merit(self, values: Any, m: int) -> Any:
        return merit(values, self.measures[m]["higher_is_better"])

    def kept(self, table: str) -> np.ndarray:
        if table not in self.scores:
            raise ValueError("this sweep kept summaries of its subsets, and no scores; run it with keep=True")
        return self.scores[table]

    @property
    def draws_conditions(self) -> bool:
        return DRAWN in self.scores

    @cached_property
    def _named(self) -> dict[int, list[str]]:
        by_size: dict[int, list[str]] = {}
        for key, table in self.tables.items():
            if table.title not in (FULL, SUBSETS):
                by_size.setdefault(table.size, []).append(key)
        return by_size

    def named(self, size: int) -> list[str]:
        return self._named.get(size, [])


def level_name(part: str, table: str) -> str:
    """Among the extras: that part of a table's `Levels`."""
    return f"levels-{table}-{part}"


def digest_name(table: str, r: int, m: int) -> str:
    return f"{table}-{r}-{m}"
