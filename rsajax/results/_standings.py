"""How a sweep's systems compare: each at one layer, above chance, and less the luck of that choice."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import combinations
from typing import Any, Final, Literal

import numpy as np

from rsajax.arrays._checks import check_option
from rsajax.backends._digest import Folding, Series, negated
from rsajax.results._scores import LUCK, Cell, Scores, digest_name, level_name
from rsajax.sampling._tables import DEBIASED, DRAWN, FULL, SUBSETS
from rsajax.statistics._chance import UNCHANGED, Levels, Line, debiased_or_zero
from rsajax.statistics._choice import best_of, optimism
from rsajax.statistics._distribution import Distribution
from rsajax.statistics._intervals import known_mean

LayerChoice = Mapping[str, Any] | Literal["all"] | None
EVERY_LAYER: Final = "all"
MOST_PAIRED_SYSTEMS = 32  # of which every pair's gap is summarised


class Standings:
    """With `raw`, scores are compared as they are. By default it is as the sweep was told."""

    def __init__(self, scores: Scores, layers: LayerChoice = None, raw: bool | None = None) -> None:
        check_option("value of raw", raw, (None, False, True))
        if isinstance(layers, str):
            check_option("value of layers", layers, [EVERY_LAYER])
        description = scores.description
        if raw is False and not description["has_chance"]:
            raise ValueError("this result was stored without chance levels, so its gaps are raw; sweep again")
        self.scores, self.layers, self.raw = scores, layers, description["raw"] if raw is None else raw
        self._fixed = {} if isinstance(layers, str) else description["fixed_layers"] | dict(layers or {})
        for system in self._fixed:
            self.candidates(system)
        self.line, self.pairs = cache(self._line), cache(self._pairs)
        self.among = lru_cache(len({table.size for table in scores.tables.values()}))(self.distribution)
        self._best, self._optimism = cache(self._find_best), cache(self._find_optimism)

    # Chance

    def levels(self, table: str, m: int) -> Levels | None:
        """[layers, references, repeats], if the measure needs any and the sweep has them."""
        sweep = self.scores
        if not sweep.description["has_chance"] or sweep.measures[m]["is_centred"]:
            return None
        chance = sweep.extras[level_name("chance", table)][:, :, m]
        if not self.is_debiased(table, m):
            return Levels(chance)
        if sweep.tables[table].title == SUBSETS:
            return Levels(
                chance, *(sweep.extras[level_name(part, table)][:, :, m] for part in Levels._fields[1:])
            )
        scores, debiased = (sweep.scores[key][:, :, m, 0] for key in (table, DEBIASED + table))
        return Levels(chance, scores, debiased_or_zero(debiased, scores))

    def is_debiased(self, table: str, m: int) -> bool:
        """Whether the measure has a centred form for that table's size."""
        fewest = self.scores.measures[m].get("debiased_from")
        return bool(fewest and self.scores.tables.get(table, self.scores.tables[FULL]).size >= fewest)

    def _line(self, table: str, m: int) -> Line:
        """[layers, references]. The draws of conditions take the full inventory's."""
        levels = None if self.raw else self.levels(table if table in self.scores.tables else FULL, m)
        if levels is None:
            return Line(*(np.full(self.scores.shape[:2], value) for value in UNCHANGED))
        return levels.line(self.scores.measures[m]["perfect"])

    def above_chance(self, table: str, m: int, place: Any = np.s_[:, :]) -> np.ndarray:
        """[..., draw, row], at that place among the layers and references. The better way is unchanged."""
        scores = self.scores.kept(table)[:, :, m][place]
        if not self.raw and self.is_debiased(table, m) and DEBIASED + table in self.scores.scores:
            return debiased_or_zero(self.scores.scores[DEBIASED + table][:, :, m][place], scores)
        if self.raw or self.scores.measures[m]["is_centred"]:
            return scores
        return self.line(table, m).at(place).at(np.s_[..., None, None])(scores)

    # Layers

    def candidates(self, system: str) -> list[int]:
        """The system's layers that are open to choice."""
        systems = self.scores.systems
        check_option("system", system, systems)
        if system not in self._fixed:
            return list(systems[system].values())
        check_option(f"layer of {system}", str(self._fixed[system]), systems[system])
        return [systems[system][str(self._fixed[system])]]

    def _merits(self, system: str, m: int) -> np.ndarray:
        """[candidates, references], on the full inventory."""
        return self.scores.merit(self.above_chance(FULL, m, np.s_[self.candidates(system), :])[..., 0, 0], m)

    def _find_best(self, system: str, m: int) -> np.ndarray:
        """For each reference. They share the best by their mean, so that each has no winner of its own."""
        merits = self._merits(system, m)
        scored = ~np.isnan(merits).all(axis=0)  # a reference that no layer can be scored against has no say
        if self.scores.description["shares_layers"] and scored.any():
            merits = np.broadcast_to(merits[:, scored].mean(axis=1, keepdims=True), merits.shape)
        return np.array(self.candidates(system))[best_of(merits, axis=0)]

    def best(self, system: str, r: int, m: int) -> Cell:
        return int(self._best(system, m)[r]), r, m

    def _find_optimism(self, system: str, m: int) -> np.ndarray:
        rows, sweep = self.candidates(system), self.scores
        if len(rows) == 1 or self.layers == EVERY_LAYER or LUCK not in sweep.extras:
            return np.zeros(sweep.shape[1])
        slope = 1 if self.is_debiased(FULL, m) else self.line(FULL, m).slope[rows, :, None]
        luck, bounded = slope * sweep.extras[LUCK][rows, :, m], sweep.description.get("bounds_luck", False)
        return sweep.merit(optimism(self._merits(system, m), luck, bounded), m)

    def optimism(self, cell: Cell) -> float:
        """How much of that score above chance is owed to its layer's having been chosen."""
        layer, r, m = cell
        return float(self._optimism(self.scores.description["layers"][layer][0], m)[r])

    def every(self, system: str, baseline: str | None, r: int, m: int) -> Iterator[tuple[Cell, Cell | None]]:
        """Each layer, with the baseline's: its namesake if both have the same layers, or else its best."""
        rows, others = self.scores.systems[system], self.scores.systems[baseline or system]
        for layer, row in rows.items():
            if baseline is None:
                yield (row, r, m), None
            else:
                yield (
                    (row, r, m),
                    (others[layer], r, m) if rows.keys() == others.keys() else self.best(baseline, r, m),
                )

    def paired_systems(self) -> list[tuple[str, str]]:
        systems, baseline = self.scores.systems, self.scores.description["baseline"]
        if baseline is None:
            return list(combinations(systems, 2))
        return [(system, baseline) for system in systems if system != baseline]

    def _pairs(self, r: int, m: int) -> list[tuple[int, int]]:
        """The layers whose gaps a digest follows, after its series for single layers."""
        return [(self.best(a, r, m)[0], self.best(b, r, m)[0]) for a, b in self.paired_systems()]

    # Scores and gaps

    def allowance(self, cell: Cell, less: Cell) -> float:
        """What is taken from a gap for the choice of its layers."""
        return 0.0 if self.raw else self.optimism(cell) - self.optimism(less)

    def values(self, table: str, cell: Cell, less: Cell | None = None) -> np.ndarray:
        """[draw, row]: a score as it is, or a gap."""
        if less is None:
            values = self.scores.kept(table)[cell]
        else:
            first, second = (self.above_chance(table, m, (layer, r)) for layer, r, m in (cell, less))
            values = first - second - self.allowance(cell, less)
        if table == FULL and DRAWN in self.scores.scores:
            return np.vstack([values, self.values(DRAWN, cell, less).T])
        return values

    def weights(self, table: str, cell: Cell, less: Cell) -> tuple[float, float, float]:
        """Of a gap over subsets: on each of the two scores, and on 1."""
        first, second = (self.line(table, m).at((layer, r)) for layer, r, m in (cell, less))
        return (
            float(first.slope),
            float(second.slope),
            float(first.shift - second.shift - self.allowance(cell, less)),
        )

    def folding(self, table: str, cell: Cell, less: Cell | None) -> Folding:
        sweep = self.scores
        named = sweep.named(sweep.tables[table].size) if sweep.tables[table].title == SUBSETS else []
        centre, *marks = (self.values(key, cell, less)[0, 0] for key in (FULL, *named))
        bounds = sweep.measures[cell[2]]["bounds"]
        if bounds and less and sweep.tables[table].title == SUBSETS:
            first, second, shift = np.nan_to_num(self.weights(table, cell, less), nan=1)
            bounds = [0, max(abs(first * a - second * b + shift) for a, b in (bounds, bounds[::-1]))]
        centre = np.nan_to_num(centre, posinf=0, neginf=0)
        return Folding(
            len(sweep.description["conditions"]), bounds, less is not None, centre, np.array(marks)
        )

    def series(self, table: str, references: range, m: int) -> list[Series]:
        """What a digest of those references follows: every single layer, and then the gaps."""
        depth, gaps = self.scores.shape[0], []
        for place, r in enumerate(references):
            for a, b in self.pairs(r, m):
                gap = table, (a, r, m), (b, r, m)
                gaps.append(
                    Series(place * depth + a, place * depth + b, self.folding(*gap), self.weights(*gap))
                )
        cells = [(layer, r, m) for r in references for layer in range(depth)]
        return [
            Series(place, None, self.folding(table, cell, None)) for place, cell in enumerate(cells)
        ] + gaps

    def distribution(self, table: str, cell: Cell, less: Cell | None = None) -> Distribution:
        sweep = self.scores
        basis = sweep.tables[table], partial(self.folding, table, cell, less)
        if table in sweep.scores:
            return Distribution(*basis, values=self.values(table, cell, less))
        place, backwards = (cell[0], False) if less is None else self._followed(table, cell, less)
        digest = {key: array[place] for key, array in sweep.digests[digest_name(table, *cell[1:])].items()}
        return Distribution(*basis, stored=negated(digest) if backwards else digest)

    def _followed(self, table: str, cell: Cell, less: Cell) -> tuple[int, bool]:
        """A gap's place in its digest, and whether it was taken the other way round."""
        is_usual = self.layers is None and self.raw == self.scores.description["raw"]
        usual = self if is_usual else Standings(self.scores)
        if np.array_equal(self.weights(table, cell, less), usual.weights(table, cell, less), equal_nan=True):
            for backwards, pair in enumerate([(cell[0], less[0]), (less[0], cell[0])]):
                with suppress(ValueError):
                    return self.scores.shape[0] + usual.pairs(*cell[1:]).index(pair), bool(backwards)
        raise ValueError(
            "this sweep kept no scores, and did not follow that gap; "
            "give the sweep itself these `layers`, this `baseline` and this `raw`, or keep=True"
        )

    def chance(self, table: str, cell: Cell) -> float:
        """The mean score when the conditions are shuffled; NaN if the sweep was stored without it."""
        if (levels := self.levels(table, cell[2])) is None:
            return 0.0 if self.scores.measures[cell[2]]["is_centred"] else np.nan
        return float(known_mean(levels.chance[cell[:2]], axis=0))
