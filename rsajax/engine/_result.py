"""The result of a sweep, and its tables."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rsajax.engine._intervals import Error, bootstrap_error, jackknife_error, permutation_p
from rsajax.engine._job import PERMUTATIONS
from rsajax.engine._plan import FULL, Plan
from rsajax.engine._statistics import contest, describe, drawn_means
from rsajax.measures._checks import check_option, quote

JACKKNIFE = "jackknife"
Cell = tuple[int, int, int]  # layer, reference, measure


class Result:
    """Every score of a sweep. `sweep` and `load_result` make one.

    Where a table gives one layer for a system, that is its best on the full inventory as observed,
    for each reference and measure. `layers`, a mapping from systems to layers, fixes it instead.
    """

    def __init__(self, description: dict[str, Any], plan: Plan, scores: dict[Any, np.ndarray]) -> None:
        self._description = description
        self._plan = plan
        # [layer, reference, measure, draw, row]: subsets by size, and the tables behind inference by name.
        self._scores = {table: array for table, array in scores.items() if isinstance(table, int)}
        self._inference = {table: array for table, array in scores.items() if isinstance(table, str)}
        self._layers = [tuple(key) for key in description["layers"]]
        self._references: list[str] = description["references"]
        self._measures: dict[str, Any] = description["measures"]

    def __repr__(self) -> str:
        count = sum(array.size for array in self._scores.values())
        return f"<Result: {count:,} scores of {quote(self.systems)} at sizes {list(self._scores)}>"

    @property
    def systems(self) -> list[str]:
        return list(dict.fromkeys(system for system, _ in self._layers))

    @property
    def conditions(self) -> np.ndarray:
        """The labels of the full inventory."""
        return np.array(self._description["conditions"])

    @property
    def settings(self) -> dict[str, Any]:
        """The protocol, seed and versions, the token counts, and why labels were left out."""
        return deepcopy(self._description["settings"])

    def subsets(self, size: int) -> np.ndarray:
        """Labels [count, size]. Row i is subset i of that size; named inventories come last."""
        check_option("size", size, self._scores)
        return self.conditions[self._plan.subsets[size]]

    def to_frame(self) -> pd.DataFrame:
        """One row a score: system, layer, reference, measure, n_conditions, subset, draw, score.

        Draw 0 is the data as observed. With named inventories, a last column names their rows.
        """
        cells = list(np.ndindex(len(self._layers), len(self._references), len(self._measures)))
        keys = [self._keys(*cell) for cell in cells]
        return self._tidy(keys, "score", lambda size: self._scores[size])

    def gap(self, system: str, baseline: str, *, layers: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """One system's score less another's, in every subset and draw.

        Columns: layer, baseline_layer, reference, measure, n_conditions, subset, draw, gap.
        """
        cells = list(zip(self._chosen(system, layers), self._chosen(baseline, layers), strict=True))
        keys = [self._gap_keys(first, second) for first, second in cells]
        frame = self._tidy(
            keys, "gap", lambda k: np.stack([self._scores[k][a] - self._scores[k][b] for a, b in cells])
        )
        return frame.drop(columns=["system", "baseline"])

    def summary(self) -> pd.DataFrame:
        """The observed scores over the subsets of each size, for every layer, reference and measure."""
        cells = np.ndindex(len(self._layers), len(self._references), len(self._measures))
        return pd.DataFrame(
            {**self._keys(*cell), "n_conditions": size, **describe(scores[cell][0])}
            for cell, (size, scores) in product(cells, self._scores.items())
        )

    def scores(self, *, layers: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each system at one layer: its spread over subsets, the 95% interval of its mean, and its p-value.

        p is from the label permutations, one-sided, and allows for the choice of the best layer.
        """
        rows = []
        for system in self.systems:
            for cell, group in product(self._chosen(system, layers), self._plan.groups()):
                keys = self._keys(*cell)
                measure, values = self._measures[keys["measure"]], self._estimate(group, cell)[0]
                values["p"] = np.nan
                if PERMUTATIONS in self._inference and group[0] == FULL:
                    null = self._inference[PERMUTATIONS][self._rows(system, layers), *cell[1:], 0]
                    best = np.fmax.reduce(null if measure["higher_is_better"] else -null)
                    values["p"] = float(permutation_p(best, "greater"))
                rows.append(keys | values)
        return pd.DataFrame(rows)

    def gaps(self, baseline: str, *, layers: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The same for each other system's gap to `baseline`, with its share of wins and its displacement.

        The interval and the two-sided p-value are paired: both systems see the same draws.
        """
        check_option("system", baseline, self.systems)
        rows = []
        for system in (system for system in self.systems if system != baseline):
            cells = zip(self._chosen(system, layers), self._chosen(baseline, layers), strict=True)
            for (first, second), group in product(cells, self._plan.groups()):
                keys = self._gap_keys(first, second)
                values, error, gaps = self._estimate(group, first, second)
                higher = self._measures[keys["measure"]]["higher_is_better"]
                rows.append(keys | values | {"p": error.p_value(values["mean"])} | contest(gaps, higher))
        return pd.DataFrame(rows)

    def _estimate(
        self, group: tuple[str, int, slice], cell: Cell, less: Cell | None = None
    ) -> tuple[dict[str, Any], Error, np.ndarray]:
        """A row of `scores`, or with `less` of `gaps`; its error; and its observed values."""

        def select(array: np.ndarray) -> np.ndarray:
            return array[cell] if less is None else array[cell] - array[less]

        (name, size, span), measure = group, list(self._measures.values())[cell[2]]
        values = select(self._scores[size][..., span])
        spread, drawn = describe(values[0]), drawn_means(values)
        resample, error = self._description["settings"]["resample"], Error()
        if len(drawn) and resample["over"] == "conditions" and measure["repeats_bias_it"]:
            error = jackknife_error(spread["mean"], select(self._inference[JACKKNIFE])[0])
        elif len(drawn):
            error = bootstrap_error(spread["mean"], drawn, resample["over"], resample["units"])
        low, high = error.interval(spread["mean"], measure["bounds"] if less is None else None)
        row = {"inventory": name, "n_conditions": size}
        row |= {key: spread[key] for key in ("count", "undefined", "mean", "std", "q025", "q975")}
        row |= {"draws": len(drawn), "undefined_draws": int(np.isnan(drawn).sum())}
        return row | {"bias": error.bias, "se": error.deviation, "low": low, "high": high}, error, values[0]

    def _keys(self, layer: int, reference: int, measure: int) -> dict[str, Any]:
        system, name = self._layers[layer]
        return {
            "system": system,
            "layer": name,
            "reference": self._references[reference],
            "measure": list(self._measures)[measure],
        }

    def _gap_keys(self, first: tuple[int, ...], second: tuple[int, ...]) -> dict[str, Any]:
        names = ("system", "layer", "baseline", "baseline_layer")
        return dict(zip(names, self._layers[first[0]] + self._layers[second[0]], strict=True)) | self._keys(
            *first
        )

    def _rows(self, system: str, layers: Mapping[str, Any] | None) -> list[int]:
        """The system's layers that are open to choice."""
        for name in (system, *(layers or {})):
            check_option("system", name, self.systems)
        own = {str(layer): row for row, (owner, layer) in enumerate(self._layers) if owner == system}
        if not (layers and system in layers):
            return list(own.values())
        check_option(f"layer of {system}", str(layers[system]), own)
        return [own[str(layers[system])]]

    def _chosen(self, system: str, layers: Mapping[str, Any] | None) -> Iterator[Cell]:
        """The system's cell of the score arrays for each reference and measure."""
        rows = self._rows(system, layers)
        full = self._scores[max(self._scores)][rows, :, :, 0, 0]
        for r, (m, measure) in product(range(len(self._references)), enumerate(self._measures.values())):
            merit = full[:, r, m] if measure["higher_is_better"] else -full[:, r, m]
            yield rows[int(np.argmax(np.nan_to_num(merit, nan=-np.inf)))], r, m

    def _tidy(
        self, keys: list[dict[str, Any]], column: str, arrays: Callable[[int], np.ndarray]
    ) -> pd.DataFrame:
        """Arrays [cells..., draws, subsets], one for each size, as rows. Categories save memory."""
        heads = pd.DataFrame(keys)
        heads = heads.astype(
            {name: "category" for name in heads if not pd.api.types.is_integer_dtype(heads[name])}
        )
        frames = []
        for size in self._scores:
            array = arrays(size)
            draws, count = array.shape[-2:]
            subset = np.tile(np.arange(count), len(heads) * draws)
            columns = {name: heads[name].array.repeat(draws * count) for name in heads} | {
                "n_conditions": np.full(array.size, size),
                "subset": subset,
                "draw": np.tile(np.arange(draws).repeat(count), len(heads)),
                column: array.flatten(),
            }
            if self._plan.inventories:
                codes = np.full(count, -1)
                for code, (own_size, row) in enumerate(self._plan.inventories.values()):
                    if own_size == size:
                        codes[row] = code
                columns["inventory"] = pd.Categorical.from_codes(codes[subset], list(self._plan.inventories))
            frames.append(pd.DataFrame(columns, copy=False))
        return pd.concat(frames, ignore_index=True)
