"""A study's verdicts, in plain words. Every number comes from one of its tables."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from rsajax.backends._digest import TIE
from rsajax.report._words import Claim, counted, lead, listed, number, share, span, titled

Tables = Mapping[str, pd.DataFrame]
Settings = Mapping[str, Any]  # a study's, with its words for a `group`, a `category` and `categories`
SHARED = "composition, beyond token noise"
MOST_APART = 0.1  # that the floors of two families of controls may be, without a warning
MOST_NAMED = 5  # groups, in one sentence
BASELINES = {
    "logmel": " (a plain spectrogram)",
    "mfcc": " (a summary of the spectrogram)",
    "pixels": " (the raw image)",
    "trigrams": " (the spelling alone)",
}
CHOICES = {
    "composition": "which {categories} are compared",
    "count": "how many {categories} are compared",
    "merging": "whether similar labels are joined",
    "admission": "whether short tokens are left out",
    "tracker": "the settings of the formant tracker",
    "level": "how loud the recordings are played",
    "layers": "how each system's layer is chosen",
    "measures": "which measure of similarity is used",
    "conventions": "a measure's distance, statistic, scale, standardising and allowance for chance",
    "aggregation": "whether tokens are pooled by their mean or their median",
    "precision": "whether numbers have 32 or 64 bits",
}


def worded(record: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with the field's own words for what is compared."""
    settings, kind = record["settings"], record["corpus"].get("tokens", "conditions")
    is_spoken = "recordings" in record["corpus"] and not record["corpus"]["category"]
    words = (kind[:-1], kind) if is_spoken or not any(settings["have_tokens"]) else ("category", "categories")
    return settings | {"group": record["group"], "category": words[0], "categories": words[1]}


def singles(values: str) -> dict[str, float]:
    """From a table's cell of `values`, each group's own."""
    return {name: float(value) for name, value in re.findall(r"(.*?): (-?[\d.]+|nan)(?:; |$)", values)}


def moves(tables: Tables) -> tuple[pd.DataFrame, bool]:
    """By choice, how far it moves the gap; and whether in percent. The words and the figure share this."""
    effects = tables["effects"]
    anchored = bool((effects["quantity"] == "percent").any())
    moved = effects[effects["quantity"] == ("percent" if anchored else "displacement")]
    return moved.set_index("choice").sort_values("estimate", ascending=False, kind="stable"), anchored


def subset_shares(tables: Tables, settings: Settings) -> pd.DataFrame:
    """By group and size, the share of subsets in which the gap's leader leads. NaN where there are none."""
    groups, (first, second) = tables["anchors"]["language"].unique(), settings["gap"]
    if "orders" not in tables:
        return pd.DataFrame(index=groups)
    orders = tables["orders"][(tables["orders"]["first"] == first) & (tables["orders"]["second"] == second)]
    column = "first_leads" if tables["verdicts"]["leader"][0] == first else "second_leads"
    return (
        orders.pivot(index="language", columns="size", values=column)
        .dropna(axis=1, how="all")
        .reindex(groups)
    )


def side(name: str, settings: Settings) -> str:
    first, *others = settings["system_groups"].get(name, [name])
    return first if first in settings["roles"] and not others else f"the median {name} system"


def _capital(name: str) -> str:
    """A side at the start of a sentence. A system's own name keeps its case."""
    return re.sub("^the median ", "The median ", name)


def _spread(row: pd.Series, settings: Settings, spec: str = ".3f", unit: str = "") -> str:
    """In brackets, what is known of an estimate's spread."""
    low, high = (number(row[end], spec) + unit for end in ("low", "high"))
    parts = [f"{name} {number(value, spec)}{unit}" for name, value in singles(row["values"]).items()]
    parts = [listed(parts)] if parts else []
    parts += [f"95% interval over {settings['group']}s: {low} to {high}"] * (row["over"] == "languages")
    parts += [f"{low} to {high} under token noise"] * (row["over"] == "tokens")
    return f" ({'; '.join(parts)})" * bool(parts)


def _among(groups: pd.Index, tables: Tables, settings: Settings) -> str:
    """Where something applies, if not in all groups."""
    if len(groups) == tables["anchors"]["language"].nunique():
        return ""
    return f" in {listed(groups) if len(groups) <= MOST_NAMED else counted(len(groups), settings['group'])}"


def _gap(tables: Tables, settings: Settings) -> Claim:
    row, measure = tables["verdicts"].iloc[0], titled(settings["measure"])
    leader, other = (side(row[name], settings) for name in ("leader", "other"))
    if pd.isna(row["difference"]) or row["verdict"] == "tied":
        how = (
            "score the same" if pd.notna(row["difference"]) else "cannot be compared, as a score is undefined"
        )
        return Claim("There is no gap.", f"By {measure}, {leader} and {other} {how}.", "verdicts")
    count = tables["anchors"]["language"].nunique()
    groups = counted(count, settings["group"])
    text = f"By {measure}, {leader} leads {other} by {lead(row['difference'])}"
    text += f", as a median over {groups}" * (count > 1) + f"{_spread(row, settings)}."
    if round(row["optimism"], 3):
        text += " That allows for the luck of picking the best layer. Without that allowance, "
        lucky = row["difference"] + row["optimism"]
        text += f"{other if lucky < 0 else 'it'} would lead by {lead(abs(lucky))}."
    if row["low"] <= 0:
        text += " The range includes 0, so the data alone do not settle it."
    if row["reversed_in"]:
        text += f" The order is reversed in {row['reversed_in']} of the {groups}."
    if row["weakest_choice"]:
        text += f" It holds under {share(row['choices'])} of the options for {row['weakest_choice']}, "
        text += "which is the choice that tests it hardest."
    elif pd.notna(row["choices"]):
        text += " No option of any choice reverses it."
    text += f" It rests on a reference that looks mistracked, in {row['flagged']}." * bool(row["flagged"])
    verdict = "holds under these choices" if row["verdict"] == "holds" else row["verdict"]
    return Claim(f"The gap {'is ' * verdict.startswith('untested')}{verdict}.", text, "verdicts")


def _subsets(tables: Tables, settings: Settings) -> Iterator[Claim]:
    row, shares, noun = tables["verdicts"].iloc[0], subset_shares(tables, settings), settings["categories"]
    if pd.isna(row["subsets"]):
        return
    size, grounds = int(row["size"]), []
    own = shares[size].dropna()
    claim = f"{_capital(side(row['leader'], settings))} leads in {share(row['subsets'])} of the subsets of "
    claim += f"{size} {noun}{_among(own.index, tables, settings)}."
    if len(own) > 1:
        named = listed(f"{name} {share(value)}" for name, value in own.items())
        each = named if len(own) <= MOST_NAMED else f"from {share(own.min())} to {share(own.max())}"
        grounds.append(f"That is the median of the {settings['group']}s' own shares: {each}.")
    if len(without := shares.index.difference(own.index, sort=False)):
        grounds.append(
            f"There are no such subsets{_among(without, tables, settings)}, which the share leaves out."
        )
    if others := [
        f"{share(column.median())} of those of {other}{_among(column.dropna().index, tables, settings)}"
        for other, column in shares.drop(columns=size).items()
    ]:
        grounds.append(f"It leads in {'; '.join(others)}.")
    yield Claim(claim, " ".join([*grounds, f"The threshold is {100 * settings['threshold']:g}%."]), "shares")


def _reversing_measures(tables: Tables, settings: Settings) -> str:
    """Those by which the other side leads, in words."""
    gaps = tables["measure_gaps"].set_index("measure")["estimate"]
    sign = 1 if tables["verdicts"]["leader"][0] == settings["gap"][0] else -1
    return " and ".join(f"by {titled(name)}" for name in gaps.index[sign * gaps < -TIE])


def _measures(tables: Tables, settings: Settings) -> Iterator[Claim]:
    row, gaps = tables["verdicts"].iloc[0], tables["measure_gaps"].dropna(subset="estimate")
    if len(gaps) > 1:
        first, second = (side(name, settings) for name in settings["gap"])
        each = listed(f"{lead(gap.estimate)} by {titled(gap.measure)}" for gap in gaps.itertuples())
        names = _reversing_measures(tables, settings)
        claim = (
            f"{_capital(side(row['other'], settings))} leads {names}." if names else "No measure reverses it."
        )
        grounds = f"The score of {first} less that of {second} is {each}. Each measure has its own units."
        if round(row["optimism"], 3):
            grounds += (
                f" The luck of the layers is known, and taken off, only for {titled(settings['measure'])}."
            )
        yield Claim(claim, grounds, "measure_gaps")


def _effects(tables: Tables, settings: Settings) -> Iterator[Claim]:
    moved, anchored = moves(tables)
    choices = moved.drop(["gap", SHARED], errors="ignore")
    if "gap" not in moved.index or choices.empty:
        return
    spec, unit = (".1f", "%") if anchored else (".3f", "")
    observed = (
        tables["displacements"].query("draw == 0").dropna(subset="percent" if anchored else "displacement")
    )

    def where(choice: str) -> str:
        return _among(pd.Index(observed["language"][observed["choice"] == choice]), tables, settings)

    def size(choice: str) -> str:
        row = moved.loc[choice]
        text = number(row["estimate"], spec) + unit + _spread(row, settings, spec, unit)
        there = f"{where(choice)}, where the gap's size is {number(abs(row['gap']), spec)}{unit}"
        return text + there * (bool(where(choice)) and choice != SHARED)

    gap, first = abs(moved.loc["gap", "estimate"]), choices.index[0]
    scale = " of the distance from the untrained systems' score to the best possible one" * anchored
    text = (
        f"The size of the gap is {number(gap, spec) if anchored else lead(gap)}{unit}{scale}{where('gap')}. "
    )
    text += f"It moves most with {CHOICES[first].format(**settings)}: by {size(first)}."
    if "composition" in moved.index:
        two = f" The gaps of two subsets of {settings['headline']} {settings['categories']}"
        text += f"{two} differ by that much, on average." * (first == "composition")
        text += f"{two} differ on average by {size('composition')}." * (first != "composition")
        if SHARED in moved.index and moved.loc[SHARED, "estimate"] > 0:
            text += f" Two independent halves of the tokens agree on {size(SHARED)} of that."
        elif SHARED in moved.index:
            text += (
                " Two independent halves of the tokens do not agree on that, so it may all be token noise."
            )
    exceeds = choices["estimate"] > choices["gap"].abs() + TIE
    larger = [name + f" ({where(name).strip()})" * bool(where(name)) for name in choices.index[exceeds]]
    claim = f"The gap moves by more than its own size under: {', '.join(larger)}."
    yield Claim(
        claim if len(larger) else "No choice moves the gap by more than its own size, on average.",
        text,
        "effects",
    )


def _options(tables: Tables) -> Iterator[Claim]:
    if len(options := tables["specifications"].query("choice != 'default'")):
        flips = options.groupby("choice")["flips"].agg(["sum", "size"]).query("sum > 0")
        text = "An option is one other way to make one of the choices."
        text += " An option of the conventions may change up to four settings at once." * (
            "conventions" in tables
        )
        if len(flips):
            each = listed(f"{count} of {total} for {choice}" for choice, count, total in flips.itertuples())
            text = f"Those are {each}. {text}"
        claim = f"The gap changes sign under {flips['sum'].sum()} of {counted(len(options), 'other option')}."
        yield Claim(claim, text, "flips" if len(flips) else "specifications")


def _orders(tables: Tables, settings: Settings) -> Iterator[Claim]:
    tried = [size for size in settings["judged_sizes"] if size in subset_shares(tables, settings)]
    by = f"We ranked them by the score of {side(settings['gap'][0], settings)}. "
    for name, what, text, sizes in (
        ("verdicts", "systems", "", tried),
        ("language_verdicts", f"{settings['group']}s", by, [settings["headline"]]),
    ):
        if len(table := tables.get(name, pd.DataFrame())) > (name == "verdicts"):
            holding = table[table["verdict"] == "holds"]
            text += (
                f"An order holds if the same one leads under at least {100 * settings['threshold']:g}% of "
            )
            text += "the options of each choice, and in that share of the subsets"
            text += f" of {listed(sizes)} {settings['categories']}." if sizes else "."
            if tied := table["verdict"].eq("tied").sum():
                text += f" In {counted(tied, 'pair')}, neither leads."
            if untested := table["verdict"].str.startswith("untested").sum():
                text += f" For {counted(untested, 'pair')}, the data allowed only some of those checks."
            if flagged := holding["flagged"].ne("").sum():
                text += (
                    f" Of those that hold, {flagged} rest{'s' * int(flagged == 1)} on a reference that looks "
                )
                text += f"mistracked, in {', '.join(settings['flagged'])}."
            yield Claim(
                f"The order holds in {len(holding)} of {counted(len(table), 'pair')} of {what}.", text, name
            )


def verdicts(tables: Tables, settings: Settings) -> list[Claim]:
    found = [_gap(tables, settings)]
    if tables["verdicts"]["verdict"][0] != "tied":
        found += [*_subsets(tables, settings), *_measures(tables, settings)]
        found += [*_effects(tables, settings), *_options(tables)]
    found += _orders(tables, settings)
    if (
        "floors" in tables
        and (floors := tables["floors"])["floor"].max() - floors["floor"].min() > MOST_APART
    ):
        scores = listed(f"{number(row.floor)} for {row.family}" for row in floors.itertuples())
        advice = "Percentages start from the median of them all, so they depend on which controls were run."
        found.append(Claim("The untrained controls disagree.", f"They score {scores}. {advice}", "floors"))
    return found


def summary(tables: Tables, settings: Settings, reference: str) -> str:
    """What was compared, who leads, and whether that can be trusted."""
    row, shares, noun = tables["verdicts"].iloc[0], subset_shares(tables, settings), settings["categories"]
    counts = tables["inventory"].query("left_out == ''").groupby("language").size()
    where = f" in each of {counted(len(counts), settings['group'])}" * (len(counts) > 1)
    what = f"We asked how closely {len(settings['roles'])} systems arrange {span(counts)} {noun}{where} "
    what += f"the way that the reference does: {reference}."
    leader, other = (side(row[name], settings) + BASELINES.get(row[name], "") for name in ("leader", "other"))
    if row["verdict"] == "tied":
        found = "The same score goes to" if pd.notna(row["difference"]) else "A score is missing for one of"
        return f"{what} {found} {leader} and {other}. So there is no lead to trust."
    what += f" On the whole, {leader} comes closer than {other}, by {lead(row['difference'])} in "
    what += f"{titled(settings['measure'])} score"
    what += ", once the luck of picking the best layer is taken off." if round(row["optimism"], 3) else "."
    failing, measures = (
        shares.columns[shares.median() < settings["threshold"]],
        _reversing_measures(tables, settings),
    )
    doubts = {
        f"{side(row['other'], settings)} leads {measures}": bool(measures),
        "it does not always survive other reasonable ways to run the analysis": row["choices"]
        < settings["threshold"],
        f"it depends on which {listed(failing, 'or') if len(failing) else ''} {noun} are compared": len(
            failing
        ),
        "the order is the other way round if that luck is left in": row["difference"] + row["optimism"] < 0,
        "it could be chance": row["low"] <= 0,
        f"it is reversed in {counted(row['reversed_in'], settings['group'])}": row["reversed_in"],
        "the data allowed only some of the checks": row[["choices", "subsets"]].isna().any(),
        "part of the reference looks wrongly measured": bool(row["flagged"]),
    }
    if reasons := [reason for reason, applies in doubts.items() if applies]:
        return f"{what} Do not rely on that lead yet: {'; '.join(reasons)}."
    choices = sorted(set(tables["specifications"]["choice"]) - {"default"})
    return (
        f"{what} That lead survives the choices that we tried ({listed(choices)}), and subsets of "
        f"{listed(shares.columns)} {noun}{_among(shares.dropna(how='all').index, tables, settings)}."
    )
