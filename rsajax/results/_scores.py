"""The engine's scores, which know their axes and which way is better. Every result is a view of these."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.backends._digest import Digest, Folding, negated
from rsajax.sampling._random import seed_words
from rsajax.sampling._tables import CHANCE, DRAWN, FULL, SUBSETS, Table, make_tables
from rsajax.statistics._choice import best_of, merit, optimism
from rsajax.statistics._distribution import Distribution
from rsajax.statistics._intervals import known_mean

Cell = tuple[int, int, int]  # layer, reference, measure
LayerChoice = Mapping[str, Any] | Literal["all"] | None
EVERY_LAYER: Final = "all"
LISTED = "listed"  # among the extras: the subsets that the caller listed
MOST_PAIRED_SYSTEMS = 32  # of which every pair's gap is summarised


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

    def merit(self, values: Any, m: int) -> Any:
        return merit(values, self.measures[m]["higher_is_better"])

    def candidates(self, system: str, layers: LayerChoice) -> list[int]:
        """The system's layers that are open to choice."""
        if isinstance(layers, str):
            check_option("value of layers", layers, [EVERY_LAYER])
        layers = {} if isinstance(layers, str) else self.description["fixed_layers"] | dict(layers or {})
        for name in (system, *layers):
            check_option("system", name, self.systems)
        if system not in layers:
            return list(self.systems[system].values())
        check_option(f"layer of {system}", str(layers[system]), self.systems[system])
        return [self.systems[system][str(layers[system])]]

    def best(self, system: str, r: int, m: int, layers: LayerChoice = None) -> Cell:
        """By the mean over the references, so that each does not get a winner of its own."""
        rows = self.candidates(system, layers)
        scores = self.scores[FULL][rows, :, m, 0, 0]
        scored = ~np.isnan(scores).all(axis=0)  # a reference that no layer can be scored against has no say
        by = (
            scores[:, scored].mean(axis=1)
            if self.description["shares_layers"] and scored.any()
            else scores[:, r]
        )
        return rows[best_of(self.merit(by, m))], r, m

    def chance(self, cell: Cell) -> float:
        """The mean score on the full inventory when the conditions are shuffled; 0 if that was not needed."""
        is_found = CHANCE in self.scores and not self.measures[cell[2]]["is_centred"]
        return float(known_mean(self.scores[CHANCE][cell][0], axis=0)) if is_found else 0.0

    def optimism(self, cell: Cell, layers: LayerChoice) -> float:
        """How much of that score is owed to its layer's having been chosen, as far as the draws show."""
        layer, r, m = cell
        rows = self.candidates(self.description["layers"][layer][0], layers)
        if len(rows) == 1 or layers == EVERY_LAYER or not self.description["settings"]["resample"]:
            return 0.0
        voters = range(len(self.description["references"])) if self.description["shares_layers"] else [r]
        merits = self.merit(
            np.array([[self.values(FULL, (row, k, m))[:, 0] for k in (r, *voters)] for row in rows]), m
        )
        pooled = known_mean(merits[:, 1:], axis=1)
        return self.merit(optimism(pooled[:, 0], pooled[:, 1:], merits[:, 0, 1:]), m)

    def every(self, system: str, baseline: str | None, r: int, m: int) -> Iterator[tuple[Cell, Cell | None]]:
        """Each layer, with the baseline's: its namesake if both have the same layers, or else its best."""
        rows = self.systems[system]
        for layer, row in rows.items():
            fixed = {baseline: layer} if baseline and rows.keys() == self.systems[baseline].keys() else None
            yield (row, r, m), None if baseline is None else self.best(baseline, r, m, fixed)

    def pairs(self, r: int, m: int) -> list[tuple[int, int]]:
        """The layers whose gaps a digest follows, after its series for single layers."""
        best, baseline = (
            {name: self.best(name, r, m)[0] for name in self.systems},
            self.description["baseline"],
        )
        if baseline is None:
            return list(combinations(best.values(), 2))
        return [(row, best[baseline]) for name, row in best.items() if name != baseline]

    def values(self, table: str, cell: Cell, less: Cell | None = None) -> np.ndarray:
        """[draw, row]"""
        if table not in self.scores:
            raise ValueError("this sweep kept summaries of its subsets, and no scores; run it with keep=True")
        values = (
            self.scores[table][cell] if less is None else self.scores[table][cell] - self.scores[table][less]
        )
        if table == FULL and DRAWN in self.scores:
            return np.vstack([values, self.values(DRAWN, cell, less).T])
        return values

    def named(self, size: int) -> list[str]:
        return [
            key
            for key, table in self.tables.items()
            if table.size == size and table.title not in (FULL, SUBSETS)
        ]

    def folding(self, table: str, cell: Cell, less: Cell | None) -> Folding:
        centre, *marks = (
            self.values(key, cell, less)[0, 0] for key in (FULL, *self.named(self.tables[table].size))
        )
        n, bounds = len(self.description["conditions"]), self.measures[cell[2]]["bounds"]
        return Folding(
            n, bounds, less is not None, np.nan_to_num(centre, posinf=0, neginf=0), np.array(marks)
        )

    def distribution(self, table: str, cell: Cell, less: Cell | None = None) -> Distribution:
        basis = self.tables[table], self.folding(table, cell, less)
        if table in self.scores:
            return Distribution(*basis, values=self.values(table, cell, less))
        (layer, r, m), place, backwards = cell, cell[0], False
        if less is not None:
            pairs = self.pairs(r, m)
            backwards = (layer, less[0]) not in pairs
            if (pair := (less[0], layer) if backwards else (layer, less[0])) not in pairs:
                raise ValueError(
                    "this sweep kept no scores, and did not follow that gap; "
                    "give the sweep itself these layers and this baseline, or keep=True"
                )
            place = len(self.description["layers"]) + pairs.index(pair)
        digest = {key: array[place] for key, array in self.digests[digest_name(table, r, m)].items()}
        return Distribution(*basis, stored=negated(digest) if backwards else digest)


def digest_name(table: str, r: int, m: int) -> str:
    return f"{table}-{r}-{m}"
