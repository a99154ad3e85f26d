"""Which orders survive: of the gap's two sides, of every pair of systems, and of every pair of languages."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.study._design import claims
from rsajax.study._findings import Findings


def _judged(
    f: Findings, first: str, second: str, difference: float, options: pd.Series, subsets: Any
) -> dict:
    """From the difference under each option, by choice; and the shares of subsets in which each one leads."""
    sign, threshold = np.sign(difference) * (abs(difference) > TIE), f.settings["threshold"]
    if abs(sign) != 1:  # there is no order to hold
        options, subsets = options[:0], (np.nan, np.nan)
    held = (options.dropna() * sign > TIE).groupby(level=0, sort=False).mean()
    shares = {"choices": held.mean(), "subsets": subsets[int(sign < 0)]}
    failed = [name for name, share in shares.items() if share < threshold]
    verdict = f"depends on the {' and '.join(failed)}" if failed else "holds"
    if not failed and (untested := [name for name, share in shares.items() if np.isnan(share)]):
        verdict = f"untested over {' and '.join(untested)}"
    leader, other = (second, first) if sign < 0 else (first, second)
    weakest = held.idxmin() if len(held) and held.min() < 1 else ""
    row = {
        "leader": leader,
        "other": other,
        "difference": abs(difference),
        **shares,
        "weakest_choice": weakest,
    }
    return row | {"layers": held.get("layers", np.nan), "verdict": verdict if abs(sign) == 1 else "tied"}


def _flagged(f: Findings, languages: Any) -> dict[str, str]:
    """Those of a verdict's languages whose reference looks mistracked."""
    if f.is_first_release:
        return {}
    return {"flagged": ", ".join(own for own in languages if own in f.settings["flagged"])}


def _leads(differences: pd.Series | None) -> tuple[float, float]:
    if differences is None or not differences.count():
        return np.nan, np.nan
    return (differences.dropna() > TIE).mean(), (differences.dropna() < -TIE).mean()


def _stacked(f: Findings) -> pd.DataFrame:
    """Scores by choice, option and language."""
    if not f.specifications:
        return f.default[:0].set_axis(pd.MultiIndex.from_tuples([], names=["choice", "option", "language"]))
    return pd.concat({key[:2]: own for key, own in f.specifications.items()}, names=["choice", "option"])


def verdicts(f: Findings) -> pd.DataFrame:
    """The gap, and then each pair of systems, by the median over languages of their difference.

    `choices` is the share of options that keep the order, with each choice weighing the same. `subsets`
    is the share of subsets of the headline size that do. An order holds if both reach the threshold.
    """
    gap, stacked, rows = tuple(f.settings["gap"]), _stacked(f), []
    pairs = claims(f.settings["roles"], gap)
    tables = {"default": f.by_measure.loc[f.settings["measure"]], "options": stacked, "sampled": f.sampled}
    scores = {
        kind: pd.DataFrame({name: f.group(own, name) for name in set().union(*pairs)})
        for kind, own in tables.items()
        if own is not None
    }
    for first, second in pairs:
        own = {kind: table[first] - table[second] for kind, table in scores.items()}
        estimate = f.estimate(own["default"])
        subsets, exact = _over_subsets(f, first, second, own.get("sampled"))
        options = own["options"].groupby(level=[0, 1], sort=False).median()
        row = _judged(f, first, second, estimate["estimate"], options, subsets)
        ends = estimate["low"], estimate["high"]
        low, high = ends if row["leader"] == first else (-ends[1], -ends[0])
        rows.append({"is_gap": (first, second) == gap, **row, "low": low, "high": high, "exact": exact})
        if not f.is_first_release:
            values = f.estimate(own["default"] if row["leader"] == first else -own["default"])["values"]
            rows[-1] |= {"over": estimate["over"], "values": values} | _flagged(f, f.default.index)
    return pd.DataFrame(rows)


def _over_subsets(f: Findings, first: str, second: str, sampled: pd.Series | None) -> tuple[Any, bool]:
    """The shares in which each leads, and whether they are exact. One language needs no joint samples."""
    if sampled is None or len(f.default) > 1:
        return _leads(None if sampled is None else sampled.groupby(level="sample").median()), False
    own = f.tables["orders"].set_index(["size", "first", "second"]).loc[f.settings["headline"], first, second]
    return (own["first_leads"], own["second_leads"]), bool(own["exact"])


def language_verdicts(f: Findings) -> pd.DataFrame:
    """The same for each pair of languages, by the score of the gap's first side."""
    side = f.settings["gap"][0]
    default, options = f.group(f.default, side), f.group(_stacked(f), side).unstack("language")
    options = options.reindex(columns=default.index)
    sampled = None if f.sampled is None else f.group(f.sampled, side).unstack("language")
    varied = set(f.tables["samples"]["language"]) if sampled is not None else set()
    rows = []
    for a, b in combinations(default.index, 2):
        subsets = _leads(sampled[a] - sampled[b] if sampled is not None and {a, b} & varied else None)
        rows.append(
            _judged(f, a, b, default[a] - default[b], options[a] - options[b], subsets) | _flagged(f, (a, b))
        )
    return pd.DataFrame(rows)
