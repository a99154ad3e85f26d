"""A study's verdicts, in plain words. Every number is a cell of one of its tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rsajax.report._page import number

Tables = Mapping[str, pd.DataFrame]
SHARED = "composition, beyond token noise"


def side(name: str, roles: Mapping[str, str]) -> str:
    return name if name in roles else f"the median {name} system"


def share(value: float) -> str:
    """Rounded down, so that none seems to reach a threshold that it misses."""
    if 0.99 < value < 1 or 0 < value < 0.01:
        return "over 99%" if value > 0.5 else "under 1%"
    return f"{int(100 * value + 1e-9)}%"


def _interval(row: Any, settings: Mapping[str, Any]) -> str:
    if pd.isna(row["low"]):
        return ""
    over = f", over {row['over'].replace('language', settings['group'])}" if row.get("over") else ""
    return f" (95% interval {number(row['low'])} to {number(row['high'])}{over})"


def _gap(tables: Tables, settings: Mapping[str, Any], tallies: pd.Series) -> Iterator[tuple[str, str]]:
    row, measure, threshold = tables["verdicts"].iloc[0], settings["measure"], settings["threshold"]
    leader, other = (side(row[name], settings["roles"]) for name in ("leader", "other"))
    if pd.isna(row["difference"]):
        yield "There is no gap.", f"The {measure} score of {leader} or of {other} is undefined."
        return
    if row["verdict"] == "tied":
        yield "There is no gap.", f"By {measure}, {leader} and {other} score the same."
        return
    across = f", as a median over {tallies['languages']:.0f} {settings['group']}s" * int(
        tallies["languages"] > 1
    )
    text = (
        f"By {measure}, {leader} leads {other} by {row['difference']:.3f}{across}{_interval(row, settings)}."
    )
    places = {"choices": "the other choices", "subsets": f"the subsets of {settings['headline']} categories"}
    if held := [f"{share(row[key])} of {words}" for key, words in places.items() if pd.notna(row[key])]:
        text += f" That order holds under {' and '.join(held)}; the threshold is {100 * threshold:g}%."
    if row["low"] <= 0:
        text += " Its interval includes 0, so the data alone do not settle it."
    verdict = "holds under these choices" if row["verdict"] == "holds" else row["verdict"]
    yield f"The gap {'is ' * verdict.startswith('untested')}{verdict}.", text


def _effects(tables: Tables, settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    own = tables["effects"].query("quantity == 'displacement'").set_index("choice")
    choices = own.drop(["gap", SHARED], errors="ignore").sort_values("estimate", ascending=False)
    if "gap" not in own.index or choices.empty:
        return
    larger = choices.index[choices["estimate"] > abs(own.loc["gap", "estimate"])]
    percents = tables["effects"].query("quantity == 'percent'").set_index("choice")["estimate"]
    percents = percents.reindex(choices.index).dropna()  # the figure's scale, where there is one
    first = choices.loc[percents.idxmax()] if len(percents) else choices.iloc[0]

    def size(choice: str) -> str:
        anchored = f"{percents[choice]:.1f}% of the anchored scale, or " if choice in percents else ""
        return f"{anchored}{own.loc[choice, 'estimate']:.3f}"

    text = (
        f"The largest displacement is that of {first.name}: {size(first.name)}{_interval(first, settings)}."
    )
    if "composition" in own.index:
        if first.name != "composition":
            text += f" That of composition is {size('composition')}."
        text += f" Composition is which {settings['headline']} categories are compared"
        if SHARED in own.index:
            row = own.loc[SHARED]
            text += f"; beyond token noise, it moves the gap by {number(row['estimate'])}"
            text += _interval(row, settings)
        text += "."
    if len(larger):
        yield f"The gap moves by more than its own size under: {', '.join(larger)}.", text
    else:
        yield "No choice moves the gap by more than its own size.", text


def verdicts(tables: Tables, settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Pairs of a claim and its grounds."""
    tallies = tables["tallies"].set_index("name")["value"]
    found = [*_gap(tables, settings, tallies), *_effects(tables, settings)]
    if tallies["options"]:
        flips, options = tallies["flips"], tallies["options"]
        claim = f"The gap changes sign under {flips:.0f} of {options:.0f} other options."
        found.append((claim, "Each changes one choice of the default protocol."))
    for name, what in {"orders": "systems", "language orders": f"{settings['group']}s"}.items():
        if tallies.get(name, 0) > (what == "systems"):
            claim = f"{tallies[f'{name} holding']:.0f} of {tallies[name]:.0f} orders of two {what} hold."
            by = f", by the score of {side(settings['gap'][0], settings['roles'])}" * (what != "systems")
            share_of = f"{100 * settings['threshold']:g}% of the choices and of the subsets"
            found.append((claim, f"An order holds if it does under {share_of}{by}."))
    return found
