"""The analyses' tables and the settings, from which every derived table is computed, and later verified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from rsajax.statistics._groups import FEWEST_GROUPS, bootstrap_groups
from rsajax.statistics._intervals import Error
from rsajax.study._analyses._layers import compared_column
from rsajax.study._design import sides_of

CHOICES = (
    "merging",
    "admission",
    "layers",
    "measures",
    "conventions",
    "aggregation",
    "precision",
    "tracker",
    "level",
)
LEAST_INTERVAL = 0.05  # between floor and ceiling, below which there are no percentages
GROUP_DRAWS = 1999
FEWEST_FOR_INTERVALS = 6  # groups. With five, even their whole range covers the median under 95% of the time


def median_interval(values: np.ndarray) -> tuple[float, float]:
    """Two order statistics that hold the true median at least 95% of the time, for any distribution."""
    beyond = int(binom.ppf(0.025, len(values), 0.5)) - 1  # that lie outside it, on each side
    return tuple(np.sort(values)[[beyond, -1 - beyond]])


@dataclass(frozen=True)
class Findings:
    tables: Mapping[str, pd.DataFrame]  # each with a column of languages
    settings: Mapping[str, Any]  # gap, roles, measure, headline, threshold and seed
    # A stored study is verified by the rules that made it.
    is_first_release: bool = False  # which had percentile intervals, and fewer tables and columns
    has_old_macros: bool = False  # such as \rsaGapDisplacement
    # Up to format version 3, a language without subsets, or without an option, was pooled at its default
    # scores; shares were averaged over the choices and taken at one size; and the gap kept its layers' luck.
    has_old_rules: bool = False

    @classmethod
    def recorded(cls, tables: Mapping[str, pd.DataFrame], manifest: Mapping[str, Any]) -> "Findings":
        """Of a stored study. Both rsajax 0.1.0 and 0.2.0 wrote format version 1."""
        is_old = manifest["version"] == 1
        is_first = is_old and manifest["versions"]["rsajax"] == "0.1.0"
        settings, has_old_rules = manifest["settings"], manifest["version"] < 4
        if has_old_rules:
            settings = {"system_groups": {}, "judged_sizes": [settings["headline"]], "flagged": {}} | settings
        return cls(tables, settings, is_first, is_old, has_old_rules)

    @property
    def roles(self) -> dict[str, str]:
        return self.settings["roles"]

    @cached_property
    def sides(self) -> dict[str, list[str]]:
        return sides_of(self.roles, self.settings["system_groups"])

    def group(self, wide: pd.DataFrame, name: str) -> pd.Series:
        scores = wide[self.sides[name]]
        return pd.Series(np.median(scores.to_numpy(float), axis=1), wide.index)

    def difference(self, wide: pd.DataFrame, pair: Sequence[str]) -> pd.Series:
        return self.group(wide, pair[0]) - self.group(wide, pair[1])

    def gap(self, wide: pd.DataFrame, measure: str | None = None, choice: str = "") -> pd.Series:
        """As it is reported, from scores by language."""
        scores = wide if self.has_old_rules else self.less_optimism(wide, measure, choice)
        return self.difference(scores, self.settings["gap"])

    def wide(self, name: str, *index: str) -> pd.DataFrame:
        table = self.tables[name]
        return table.pivot(index=list(index), columns="system", values=compared_column(table))[
            list(self.roles)
        ]

    @property
    def has_chance(self) -> bool:
        """A study that was stored without it has raw gaps, and made no allowance for the choice of layers."""
        return "above_chance" in self.tables["measures"]

    @cached_property
    def optimism(self) -> pd.DataFrame:
        """What choosing its layer adds to each system's score, by language."""
        return self.tables["layer_scores"].groupby(["language", "system"])["optimism"].first().unstack()

    def less_optimism(self, wide: pd.DataFrame, measure: str | None = None, choice: str = "") -> pd.DataFrame:
        """It is known only for the measure that chose the layers. The options of "layers" choose no best."""
        is_known = measure in (None, self.settings["measure"]) or self.has_old_rules
        if not (self.has_chance and is_known) or choice == "layers":
            return wide
        return wide - self.optimism.loc[wide.index.get_level_values("language"), wide.columns].to_numpy()

    @cached_property
    def by_measure(self) -> pd.DataFrame:
        """Systems' default scores above chance, by measure, language and draw."""
        return self.wide("measures", "measure", "language", "draw")

    @property
    def headline_scores(self) -> pd.DataFrame:
        """Those of the first measure, by language and draw."""
        return self.by_measure.loc[self.settings["measure"]]

    @cached_property
    def default(self) -> pd.DataFrame:
        """Systems' observed scores, by language."""
        return self.headline_scores.xs(0, level="draw")

    @cached_property
    def options(self) -> pd.DataFrame:
        """Systems' scores, by choice, option, measure, language and draw."""
        keys = "option", "measure", "language", "draw"
        every = pd.concat(
            {name: self.wide(name, *keys) for name in CHOICES if name in self.tables}, names=["choice"]
        )
        return every.drop(("measures", self.settings["measure"]))

    @cached_property
    def specifications(self) -> dict[tuple[str, str, str], pd.DataFrame]:
        """By choice, option and measure: the observed scores, in the languages where it applies."""
        observed = self.options[self.options.index.get_level_values("draw") == 0].droplevel("draw")
        found = {
            key: part.droplevel([0, 1, 2]) for key, part in observed.groupby(level=[0, 1, 2], sort=False)
        }
        return {key: self.filled(found[key], key[2]) for key in found} if self.has_old_rules else found

    def filled(self, scores: pd.DataFrame, measure: str) -> pd.DataFrame:
        """With the other languages at their default scores."""
        others = self.by_measure.loc[measure].xs(0, level="draw").drop(scores.index)
        return pd.concat([scores, others]).loc[self.default.index]

    @cached_property
    def sampled(self) -> pd.DataFrame | None:
        """Scores by sample and language, on a random subset. A language that has none keeps its default."""
        if "samples" not in self.tables:
            return None
        wide = self.wide("samples", "language", "sample")
        numbers = wide.index.unique("sample")
        fixed = self.default.drop(wide.index.unique("language"))
        index = pd.MultiIndex.from_product([fixed.index, numbers])
        rest = pd.DataFrame(fixed.to_numpy().repeat(len(numbers), axis=0), index, fixed.columns)
        return pd.concat([wide, rest] if len(rest) else [wide]).swaplevel().sort_index()

    @cached_property
    def orders(self) -> dict[tuple[str, str], pd.DataFrame]:
        """By pair of systems, the shares of subsets in which each leads, at the sizes that verdicts use."""
        if "orders" not in self.tables:
            return {}
        table = self.tables["orders"]
        return dict(
            list(table[table["size"].isin(self.settings["judged_sizes"])].groupby(["first", "second"]))
        )

    @cached_property
    def intervals(self) -> pd.Series:
        """From floor to ceiling, by measure and language."""
        intervals = self.tables["anchors"].set_index(["measure", "language"])["interval"]
        return intervals.where(intervals >= LEAST_INTERVAL)

    def estimate(self, values: pd.Series, least: float = -np.inf) -> dict[str, Any]:
        """The median over languages of values by language and draw, with an interval.

        That is over languages, if there are six. From two to five, their `values` are given instead. With
        under three there is also a range from the draws of tokens, whose coverage is not known.
        """
        table = values.unstack("language")
        table = table.loc[:, table.loc[0].notna()]
        medians, low, high, over = table.median(axis=1, skipna=False), np.nan, np.nan, ""
        if table.shape[1] >= FEWEST_GROUPS and not self.is_first_release:
            if table.shape[1] >= FEWEST_FOR_INTERVALS:
                (low, high), over = median_interval(table.loc[0].to_numpy()), "languages"
        elif table.shape[1] >= FEWEST_GROUPS:
            options = {"interval": "percentile", "draws": GROUP_DRAWS, "seed": self.settings["seed"]}
            (low, high), over = (
                bootstrap_groups(table.loc[0], **options).iloc[0][["low", "high"]],
                "languages",
            )
        elif (drawn := medians.drop(0)).count() > 2:
            error = Error(drawn.mean() - medians[0], drawn.std(), drawn.count() - 1)
            (low, high), over = error.interval(medians[0]), "tokens"
        ends = {"low": np.maximum(low, least), "high": np.maximum(high, least)}
        row = {"languages": table.shape[1], "estimate": medians[0], **ends, "over": over}
        few = table.loc[0] if 1 < table.shape[1] < FEWEST_FOR_INTERVALS else pd.Series()
        text = "; ".join(f"{language}: {value:z.3f}" for language, value in few.items())
        if self.has_old_rules:
            text = ", ".join(f"{value:z.3f}" for value in sorted(few))
        return row if self.is_first_release else row | {"values": text}

    def covering(self, values: pd.Series, others: pd.Series) -> dict[str, Any]:
        """An `estimate` whose interval covers that of `others` too, as a gap's does with and without luck."""
        row, other = self.estimate(values), self.estimate(others)
        return row | {
            "low": np.minimum(row["low"], other["low"]),
            "high": np.maximum(row["high"], other["high"]),
        }
