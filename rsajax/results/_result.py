"""The result of a sweep, and its tables."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from rsajax.arrays._checks import check_option, quote
from rsajax.inputs._subsets import KnownLabels
from rsajax.results._estimates import gap_row, score_row
from rsajax.results._ranking import MEAN, ranked
from rsajax.results._scores import Cell, Scores
from rsajax.results._standings import EVERY_LAYER, LayerChoice, Standings
from rsajax.results._strata import strata_table
from rsajax.results._token_power import token_power_table
from rsajax.results._view import GAP_COLUMNS, SystemsView
from rsajax.sampling._subsets import check_listable
from rsajax.sampling._tables import FULL, PERMUTATIONS, SUBSETS
from rsajax.statistics._distribution import Distribution
from rsajax.statistics._power import Counts
from rsajax.statistics._tests import Adjustment, adjust_p, permutation_p, standardised

STRATUM_COLUMNS = {
    *GAP_COLUMNS,
    "layer",
    "baseline_layer",
    "reference",
    "measure",
    "score",
    "chance",
    "above_chance",
}
Item = tuple[dict[str, Any], Cell, Cell | None]  # the columns that name it, its cell, and its baseline's


class Result(SystemsView):
    """The scores of a sweep, or its summaries if it kept none. `sweep` and `load_result` make one.

    Systems are compared above their own chance levels, and a gap is less what the choice of layers owes to
    luck. With `raw=True`, a gap is the plain difference of two scores instead.

    Where a table gives one layer for a system, that is its best on the full inventory as observed, for each
    measure, by the mean over the references. `layers`, a mapping from systems to layers, fixes it instead.
    With `layers="all"`, a table has rows for every layer, such as every point in time.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> result = rsajax.sweep({"wide": x[:, :3], "narrow": x[:, :1]}, x, measures=["cka"], sizes=[6])
    >>> result.gaps("narrow")["wins"].round(2).tolist()  # on all the conditions, and on subsets of 6
    [1.0, 1.0]
    """

    _kind = "result"

    def __init__(self, sweep: Scores) -> None:
        super().__init__(sweep)
        self._sizes: dict[int, list[str]] = {}  # to tables, in the order of their subsets' numbers
        for key, table in sorted(sweep.tables.items(), key=lambda item: item[1].size):
            self._sizes.setdefault(table.size, []).append(key)

    def __repr__(self) -> str:
        kind, raw = "scores" if self.kept else "summaries", ", with raw gaps" * self._description["raw"]
        raw += " and no chance levels" * (not self._description["has_chance"])
        return f"<Result: {kind} of {quote(self.systems)} at sizes {list(self._sizes)}{raw}>"

    def _tables(self) -> dict[str, pd.DataFrame]:
        strata = {"strata.csv": self.by_stratum()} if "parts" in self._description else {}
        return {"summary.csv": self.summary()} | strata

    @property
    def settings(self) -> dict[str, Any]:
        """The protocol, seed and versions, the token counts, and why labels were left out."""
        return deepcopy(self._description["settings"])

    @property
    def kept(self) -> bool:
        """Whether every score is here. If not, quantiles are within half a bin of `histogram`."""
        return self._scores.tables.keys() <= self._scores.scores.keys()

    def subsets(self, size: int) -> np.ndarray:
        """KnownLabels [count, size]. Row i is subset i of that size; named inventories come last."""
        check_option("size", size, self._sizes)
        tables = [self._scores.tables[key] for key in self._sizes[size]]
        check_listable(tables[0].count, size)
        return self.conditions[np.concatenate([table.rows(0, table.count) for table in tables])].view(
            KnownLabels
        )

    def to_frame(self) -> pd.DataFrame:
        """One row a score: system, layer, reference, measure, n_conditions, subset, draw, score.

        Draw 0 is the data as observed. With named inventories, a last column names their rows.
        """
        return self._tidy(Standings(self._scores), list(self._every_cell()), "score")

    def gap(
        self, system: str, baseline: str, *, layers: LayerChoice = None, raw: bool | None = None
    ) -> pd.DataFrame:
        """One system's gap to another, in every subset and draw.

        Columns: layer, baseline_layer, reference, measure, n_conditions, subset, draw, gap.
        """
        standings = Standings(self._scores, layers, raw)
        table = self._tidy(standings, list(self._chosen(standings, [system], baseline)), "gap")
        return table.drop(columns=["system", "baseline"])

    def summary(self) -> pd.DataFrame:
        """The observed scores over the subsets of each size, for every layer, reference and measure."""
        rows, standings = [], Standings(self._scores)
        for (keys, cell, _), (size, (first, *named)) in product(self._every_cell(), self._sizes.items()):
            extra = tuple(standings.values(table, cell)[0, 0] for table in named)
            rows.append({**keys, "n_conditions": size, **standings.distribution(first, cell).describe(extra)})
        return pd.DataFrame(rows)

    def scores(self, *, layers: LayerChoice = None, raw: bool | None = None) -> pd.DataFrame:
        """Each system at one layer: its spread over subsets, the 95% interval of its mean, and its p-value.

        `chance` is its mean when the conditions are shuffled, and `above_chance` is what gaps compare.
        p is from the label permutations, one-sided, and allows for the choice of the best layer. With
        `layers="all"` it is each layer's own, and `p_corrected` allows for all the layers of its system.
        """
        rows, sweep, standings = [], self._scores, Standings(self._scores, layers, raw)
        fair = Standings(sweep, layers, not self._description["has_chance"])

        @cache
        def maxima(system: str, r: int, m: int) -> np.ndarray:
            return np.fmax.reduce(merits(standings.candidates(system), r, m))

        def merits(layer: Any, r: int, m: int) -> np.ndarray:
            """Above chance, or the widest layer would set the bar for all."""
            shuffled = sweep.merit(sweep.scores[PERMUTATIONS][layer, r, m, 0], m)
            return shuffled if fair.raw or sweep.measures[m]["is_centred"] else standardised(shuffled)

        for (keys, cell, _), table in product(self._chosen(standings, self.systems, None), sweep.tables):
            p = corrected = np.nan
            if table == FULL and PERMUTATIONS in sweep.scores:
                alone, best = merits(*cell), maxima(keys["system"], *cell[1:])
                p, corrected = (
                    float(permutation_p(null, "greater")) for null in (alone, np.append(alone[0], best[1:]))
                )
            tests = {"p": p, "p_corrected": corrected} if layers == EVERY_LAYER else {"p": corrected}
            rows.append(keys | score_row(standings, fair, table, cell) | tests)
        return pd.DataFrame(rows)

    def gaps(
        self,
        baseline: str | None = None,
        *,
        layers: LayerChoice = None,
        raw: bool | None = None,
        interval: Literal["t", "skewed"] | None = "t",
        adjust: Adjustment = "holm",
    ) -> pd.DataFrame:
        """The same for each system's gap to `baseline`, with its share of wins and its displacement.

        Without a baseline it takes the sweep's, or else every pair of systems.

        The interval and the two-sided p-value are paired: both systems see the same draws. They allow for
        unequal widths and token noise. `optimism` is what the choice of layers adds to a raw gap. With
        `layers="all"`, `p_corrected` allows for all the layers of a system, by Holm's method.

        interval: with draws of conditions, "t" is the jackknife's, and "skewed" follows the draws' shape.
        adjust: how `p_adjusted` allows for all the pairs of systems: "holm" or "fdr", as in `adjust_p`.
        """
        check_option("interval", interval, (None, "t", "skewed"))
        resample = self._description["settings"]["resample"]
        if interval == "skewed" and (resample is None or resample["over"] != "conditions"):
            raise ValueError('the "skewed" interval is for a sweep with Bootstrap(draws, over="conditions")')
        standings = Standings(self._scores, layers, raw)
        cases = product(self._gap_items(standings, baseline), self._scores.tables)
        rows = [
            keys | gap_row(standings, table, cell, less, interval)
            for (keys, cell, less), table in cases
            if less
        ]
        gaps = pd.DataFrame(rows)
        if not rows:
            return pd.DataFrame(columns=GAP_COLUMNS)
        alike, place = ["reference", "measure", "inventory", "n_conditions"], list(gaps).index("p") + 1
        gaps.insert(place, "p_adjusted", _adjusted(gaps, alike, adjust))
        if layers == EVERY_LAYER:
            gaps.insert(place, "p_corrected", _adjusted(gaps, ["system", "baseline", *alike], "holm"))
        return gaps

    def power(
        self,
        speakers: Counts = None,
        tokens: Counts = None,
        gap: float | None = None,
        *,
        baseline: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """As `Evaluation.power`, with a sweep that drew clusters or tokens as the pilot.

        `power_limit` is the power with unlimited tokens from those speakers.

        speakers: the numbers of clusters to try, if the sweep drew those.
        tokens: the numbers to try of each category, from each speaker if the sweep drew clusters.
        """
        items = self._gap_items(Standings(self._scores), baseline)
        return token_power_table(self._scores, items, speakers, tokens, gap, alpha)

    def by_stratum(self, baseline: str | None = None, *, adjust: Adjustment = "holm") -> pd.DataFrame:
        """The scores, or the gaps to `baseline`, within each stratum and without it.

        A row is what a sweep of those conditions alone gives, at the layers that are best there. `change` is
        from all the conditions. `percentile` places it among random subsets of its size, and `p_random` is
        small if it is unusual there. `p_adjusted` and `p_random_corrected` allow for all strata and systems.
        """

        def table_of(scores: Scores) -> pd.DataFrame:
            table = Result(scores).scores() if baseline is None else Result(scores).gaps(baseline)
            if table.empty:
                raise ValueError("a gap takes two systems; for one, give no baseline")
            table = table[table["inventory"] == FULL].reset_index(drop=True)
            return table[[name for name in table if name in STRATUM_COLUMNS]]

        return strata_table(self._scores, table_of, baseline, adjust)

    def ranking(self, *, layers: LayerChoice = None, raw: bool | None = None) -> pd.DataFrame:
        """The systems in their order on the full inventory, each with its score and its lead over the next.

        For each size, `wins` is the share of subsets in which that lead holds. With several references whose
        scores were kept, the reference "(mean)" ranks by the mean score over them. A named `inventory` has
        an order of its own.
        """
        if layers == EVERY_LAYER:
            raise ValueError('a ranking has one layer of each system, so layers cannot be "all"')
        standings = Standings(self._scores, layers, raw)
        groups = [(name, [r]) for r, name in enumerate(self._description["references"])]
        groups += [(MEAN, list(range(len(groups))))] * (len(groups) > 1 and self.kept)
        tables = dict(self._scores.tables)
        if any(table.title == SUBSETS for table in tables.values()):
            del tables[FULL]  # whose order those rows give
        return pd.DataFrame(
            {"reference": reference, "measure": measure, "n_conditions": tables[key].size}
            | row
            | {"inventory": tables[key].title}
            for reference, numbers in groups
            for (m, measure), key in product(enumerate(self._description["measures"]), tables)
            for row in ranked(standings, key, numbers, m)
        )

    def extremes(
        self, baseline: str | None = None, *, layers: LayerChoice = None, raw: bool | None = None
    ) -> pd.DataFrame:
        """For each size, the least and the greatest score, or gap to `baseline`, with their subsets."""
        rows = []
        for keys, spread in self._over_subsets(baseline, layers, raw):
            for name in ("min", "max"):
                value, number, members = spread.extreme(name)
                labels = tuple(self.conditions[members].tolist())
                rows.append(keys | {"extreme": name, "value": value, "subset": number, "conditions": labels})
        return pd.DataFrame(rows)

    def histogram(
        self, baseline: str | None = None, *, layers: LayerChoice = None, raw: bool | None = None
    ) -> pd.DataFrame:
        """For each size, the count of subsets from `low` to `high`, in those of 4,000 bins that have any."""
        return pd.DataFrame(
            keys | {"low": low, "high": high, "count": count}
            for keys, spread in self._over_subsets(baseline, layers, raw)
            for low, high, count in zip(*spread.histogram(), strict=True)
        )

    def effects(
        self, baseline: str | None = None, *, layers: LayerChoice = None, raw: bool | None = None
    ) -> pd.DataFrame:
        """For each size and condition, the mean score or gap of the subsets with it, less the others'."""
        return pd.DataFrame(
            keys | {"condition": label, "effect": effect}
            for keys, spread in self._over_subsets(baseline, layers, raw)
            for label, effect in zip(self.conditions.tolist(), spread.effects(), strict=True)
        )

    def _keys(self, cell: Cell, less: Cell | None) -> dict[str, Any]:
        names = dict(zip(("system", "layer"), self._description["layers"][cell[0]], strict=True))
        if less is not None:
            names |= dict(
                zip(("baseline", "baseline_layer"), self._description["layers"][less[0]], strict=True)
            )
        measure = list(self._description["measures"])[cell[2]]
        return names | {"reference": self._description["references"][cell[1]], "measure": measure}

    def _every_cell(self) -> Iterator[Item]:
        for layer, r, m in np.ndindex(self._scores.shape):
            yield self._keys((layer, r, m), None), (layer, r, m), None

    def _chosen(self, standings: Standings, systems: list[str], baseline: str | None) -> Iterator[Item]:
        for system, (r, m) in product(systems, np.ndindex(self._scores.shape[1:])):
            cell, less = (
                standings.best(system, r, m),
                None if baseline is None else standings.best(baseline, r, m),
            )
            if standings.layers == EVERY_LAYER:
                yield from ((self._keys(*cells), *cells) for cells in standings.every(system, baseline, r, m))
                continue
            if np.isnan(self._scores.scores[FULL][cell][0, 0]) and len(standings.candidates(system)) > 1:
                warnings.warn(
                    f"no layer of {system!r} has a score on the full inventory, so its first is given",
                    stacklevel=1,
                )
            yield self._keys(cell, less), cell, less

    def _over_subsets(
        self, baseline: str | None, layers: LayerChoice, raw: bool | None
    ) -> Iterator[tuple[dict[str, Any], Distribution]]:
        check_option("system", baseline, [*self.systems] if baseline is not None else [None])
        standings, systems = (
            Standings(self._scores, layers, raw),
            [name for name in self.systems if name != baseline],
        )
        for (keys, cell, less), (key, table) in product(
            self._chosen(standings, systems, baseline), self._scores.tables.items()
        ):
            if table.title == SUBSETS:
                yield keys | {"n_conditions": table.size}, standings.distribution(key, cell, less)

    def _gap_items(self, standings: Standings, baseline: str | None) -> list[Item]:
        """Without a baseline it takes the sweep's, or else every pair of systems."""
        pairs = self._pairs(self._description["baseline"] if baseline is None else baseline)
        return [item for system, other in pairs for item in self._chosen(standings, [system], other)]

    def _tidy(self, standings: Standings, items: list[Item], column: str) -> pd.DataFrame:
        """Text is categorical, to save memory."""
        heads = pd.DataFrame([keys for keys, _, _ in items])
        heads = heads.astype(
            {name: "category" for name in heads if not pd.api.types.is_integer_dtype(heads[name])}
        )
        inventories, frames = list(self._description["plan"]["inventories"]), []
        for size, keys in self._sizes.items():
            first = 0
            for key in keys:
                array = np.stack([standings.values(key, cell, less) for _, cell, less in items])
                (_, draws, count), title = array.shape, self._scores.tables[key].title
                columns = {name: heads[name].array.repeat(draws * count) for name in heads} | {
                    "n_conditions": np.full(array.size, size),
                    "subset": np.tile(np.arange(first, first + count), len(heads) * draws),
                    "draw": np.tile(np.arange(draws).repeat(count), len(heads)),
                    column: array.ravel(),
                }
                if inventories:
                    code = inventories.index(title) if title in inventories else -1
                    columns["inventory"] = pd.Categorical.from_codes(np.full(array.size, code), inventories)
                frames.append(pd.DataFrame(columns, copy=False))
                first += count
        return pd.concat(frames, ignore_index=True)


def _adjusted(gaps: pd.DataFrame, alike: list[str], method: Adjustment) -> np.ndarray:
    """Each p among those that are alike. pandas' own `transform` takes milliseconds for each group."""
    p = gaps["p"].to_numpy(float, copy=True)
    for rows in gaps.groupby(alike).indices.values():
        p[rows] = adjust_p(p[rows], method=method)
    return p
