"""Which orders survive: of the gap's two sides, of every pair of systems, and of every pair of languages."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.study._design import claims
from rsajax.study._findings import Findings

Pair = tuple[str, str]
ROUNDING = 1e-6  # of the largest score: a lead that float32 features could make up


def _sign(findings: Findings, difference: float) -> float:
    tie = TIE if findings.has_old_rules else ROUNDING * findings.default.abs().max(axis=None)
    return np.sign(difference) * (abs(difference) > tie)


def _judged(findings: Findings, pair: Pair, difference: float, options: pd.Series, subsets: float) -> dict:
    """One order's verdict, from its difference under each option, and the share of subsets that keep it."""
    if abs(sign := _sign(findings, difference)) != 1:  # there is no order to hold
        options, subsets = options[:0], np.nan
    held = (options.dropna() * sign > TIE).groupby(level=0, sort=False).mean()
    shares = {"choices": held.mean() if findings.has_old_rules else held.min(), "subsets": subsets}
    failed = [name for name, share in shares.items() if share < findings.settings["threshold"]]
    verdict = f"depends on the {' and '.join(failed)}" if failed else "holds"
    if not failed and (untested := [name for name, share in shares.items() if np.isnan(share)]):
        verdict = f"untested over {' and '.join(untested)}"
    leader, other = pair[::-1] if sign < 0 else pair
    row = {"leader": leader, "other": other, "difference": abs(difference), **shares}
    row["weakest_choice"] = held.idxmin() if len(held) and held.min() < 1 else ""
    return row | {"layers": held.get("layers", np.nan), "verdict": verdict if abs(sign) == 1 else "tied"}


def _flagged(findings: Findings, languages: Iterable[str]) -> dict[str, str]:
    """Those of a verdict's languages whose reference looks mistracked."""
    if findings.is_first_release:
        return {}
    return {"flagged": ", ".join(name for name in languages if name in findings.settings["flagged"])}


def _stacked(findings: Findings, options: Mapping[tuple[str, str, str], pd.DataFrame]) -> pd.DataFrame:
    """Scores by choice, option and language."""
    if not options:
        index = pd.MultiIndex.from_tuples([], names=["choice", "option", "language"])
        return findings.default[:0].set_axis(index)
    return pd.concat({key[:2]: wide for key, wide in options.items()}, names=["choice", "option"])


def _over_subsets(findings: Findings, pair: Pair, sign: float) -> dict[str, Any]:
    """The share of subsets that keep an order: the median over the languages that have subsets of a size,
    at the size where that is least."""
    if findings.has_old_rules and findings.sampled is not None and len(findings.default) > 1:
        joint = findings.difference(findings.less_optimism(findings.sampled), pair).groupby(level="sample")
        return {"subsets": (joint.median().dropna() * sign > TIE).mean(), "exact": False}
    shares, column = findings.orders.get(pair), "second_leads" if sign < 0 else "first_leads"
    if shares is None or not len(medians := shares.groupby("size")[column].median().dropna()):
        return {"subsets": np.nan, "exact": bool(shares is not None and shares["exact"].all())}
    size = medians.idxmin()
    return {"subsets": medians[size], "exact": shares["exact"][shares["size"] == size].all(), "size": size}


def verdicts(findings: Findings) -> pd.DataFrame:
    """The gap, and then each pair of systems, by the median over languages of their difference.

    Scores are less what choosing a layer adds, and `optimism` is what that took from the difference.
    `choices` is the share of options that keep the order, for the choice where that is least. `subsets` is
    the share of subsets that do, at the `size` where that is least. It holds if both reach the threshold.
    """
    settings, raw = findings.settings, findings.headline_scores
    rows: list[dict[str, Any]] = []
    fair = findings.less_optimism(raw)
    stacked = _stacked(
        findings,
        {key: findings.less_optimism(wide, key[2], key[0]) for key, wide in findings.specifications.items()},
    )
    stated, covered = (raw, fair) if findings.has_old_rules else (fair, raw)
    for pair in claims(findings.roles, settings["gap"], settings["system_groups"]):
        gaps = findings.difference(stated, pair).xs(0, level="draw")
        sign, options = _sign(findings, gaps.median()), findings.difference(stacked, pair)
        medians = options.groupby(level=[0, 1], sort=False).median()
        if not findings.has_old_rules:  # an option tests an order only in languages that show it
            before = pd.Series(gaps[options.index.get_level_values("language")].to_numpy(), options.index)
            medians = medians.where(sign * before.groupby(level=[0, 1], sort=False).median() > 0)
        subsets = _over_subsets(findings, pair, sign)
        row: dict[str, Any] = {"is_gap": not rows}
        row |= _judged(findings, pair, gaps.median(), medians, subsets["subsets"])
        lead = partial(findings.difference, pair=(row["leader"], row["other"]))
        estimate = findings.covering(lead(stated), lead(covered))
        row |= {"low": estimate["low"], "high": estimate["high"], "exact": subsets["exact"]}
        if not findings.is_first_release:
            row |= {"over": estimate["over"], "values": estimate["values"]} | _flagged(findings, gaps.index)
        if findings.has_chance:
            row["optimism"] = lead(raw).xs(0, level="draw").median() - lead(fair).xs(0, level="draw").median()
        if not findings.has_old_rules:
            row["size"] = subsets.get("size", np.nan) if abs(sign) == 1 else np.nan
            row["reversed_in"] = int((gaps * sign < -TIE).sum())
        rows.append(row)
    return pd.DataFrame(rows)


def language_verdicts(findings: Findings) -> pd.DataFrame:
    """The same for each pair of languages, by the score of the gap's first side, and at the headline size.

    An option counts if it applies to one of the two, and so do the subsets.
    """
    side, given = findings.settings["gap"][0], findings.specifications
    default = findings.group(findings.default, side)
    applied, options = (
        findings.group(_stacked(findings, scores), side).unstack("language").reindex(columns=default.index)
        for scores in (given, {key: findings.filled(wide, key[2]) for key, wide in given.items()})
    )
    sampled = None if findings.sampled is None else findings.group(findings.sampled, side).unstack("language")
    varied = set(findings.tables["samples"]["language"]) if sampled is not None else set()
    rows = []
    for pair in combinations(default.index, 2):
        (first, second), subsets = pair, np.nan
        difference = default[first] - default[second]
        if sampled is not None and {first, second} & varied:
            subsets = ((sampled[first] - sampled[second]).dropna() * np.sign(difference) > TIE).mean()
        differences = (options[first] - options[second]).where(applied[[first, second]].notna().any(axis=1))
        rows.append(_judged(findings, pair, difference, differences, subsets) | _flagged(findings, pair))
    return pd.DataFrame(rows)
