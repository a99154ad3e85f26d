"""Across languages: how rankings agree, who gains from a merge, and what predicts a displacement."""

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from rsajax.statistics._choice import best_of
from rsajax.study._analyses._layers import best_layers
from rsajax.study._analyses._orders import FEWEST_RANKED, SCOPES, mean_agreement
from rsajax.study._findings import FEWEST_FOR_INTERVALS, Findings


def rankings(f: Findings) -> pd.DataFrame:
    """Each system's median score over languages, with its interval; and what choosing a layer adds."""
    scores, roles = f.by_measure.loc[f.settings["measure"]], f.settings["roles"]
    best = pd.concat(best_layers(own) for _, own in f.tables["layer_scores"].groupby("language"))
    inflation = best.groupby("system")["inflation"].median()
    depths = f.tables["layer_scores"].groupby("system")["layer"].nunique()
    table = pd.DataFrame(
        [{"system": name, "role": role} | f.estimate(scores[name]) for name, role in roles.items()]
    )
    table = table.assign(layers=table["system"].map(depths), inflation=table["system"].map(inflation))
    for name, own in f.by_measure.xs(0, level="draw").groupby(level="measure"):
        table[f"by {name}"] = table["system"].map(own.median())
    return table.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)


def scores(f: Findings) -> pd.DataFrame:
    """Each system's score in each language, at its chosen layer."""
    best = pd.concat(best_layers(own) for _, own in f.tables["layer_scores"].groupby("language", sort=False))
    return best[["language", "system", "layer", "score"]]


def floors(f: Findings) -> pd.DataFrame:
    """The floor that each family of untrained systems would give. The twins of one checkpoint are one."""
    untrained = f.default[[name for name, role in f.settings["roles"].items() if role == "untrained"]].T
    families = untrained.groupby(lambda name: name.partition(":untrained")[0], sort=False)
    table = pd.DataFrame({"systems": families.size(), "floor": families.median().median(axis=1)})
    return table.rename_axis("family").reset_index()


def agreement(f: Findings) -> pd.DataFrame:
    """Rank correlations, of systems in each scope and of languages, across each choice and across subsets.

    Across a choice, they are between the default and each option. Across subsets, they are between two draws
    of a subset for each language.
    """
    side, roles = f.settings["gap"][0], f.settings["roles"]
    options, rows = pd.concat(dict(enumerate([f.default, *f.specifications.values()]))), []
    choices = [choice for choice, *_ in f.specifications]

    def rankings(ranked: str, wide: pd.DataFrame) -> np.ndarray:
        """A row for each value of the first level of the index."""
        if ranked == "languages":
            return f.group(wide, side).unstack("language").to_numpy()
        takes = SCOPES[ranked.removesuffix(" systems")]
        return wide[[name for name in roles if takes(roles[name])]].groupby(level=0).median().to_numpy()

    for ranked in [*(f"{scope} systems" for scope in SCOPES), "languages"]:
        default, *others = rankings(ranked, options)
        if len(default) < FEWEST_RANKED:
            continue
        by_option = pd.Series([mean_agreement(np.array([default, own])) for own in others], choices, float)
        for choice, own in by_option.groupby(level=0, sort=False):
            rows.append({"ranked": ranked, "across": choice, "mean": own.mean(), "least": own.min()})
        if f.sampled is not None:
            rows.append(
                {"ranked": ranked, "across": "subsets", "mean": mean_agreement(rankings(ranked, f.sampled))}
            )
    return pd.DataFrame(rows, columns=["ranked", "across", "mean", "least"]).dropna(subset="mean")


def gains(f: Findings) -> pd.DataFrame:
    """For each merge: the change in the mean score, in the weakest and strongest third's, and the gap."""
    rows = []
    for (option, language), own in f.wide("merging", "draw", "option", "language").loc[0].iterrows():
        before = f.default.loc[language].sort_values(kind="stable")
        change, third = own[before.index] - before, max(1, len(before) // 3)
        gaps = f.gap(pd.DataFrame([before, own])).tolist()
        rows.append(
            {
                "language": language,
                "option": option,
                "all": change.mean(),
                "weakest": change.iloc[:third].mean(),
            }
            | {"strongest": change.iloc[-third:].mean(), "gap_before": gaps[0], "gap_after": gaps[1]}
        )
    return pd.DataFrame(rows)


def diagnostic(f: Findings) -> pd.DataFrame:
    """For each threshold: whether the reference's move predicts the displacement, over languages."""
    observed, rows = f.wide("admission", "draw", "option", "language").loc[0], []
    moves = f.tables["admission"].groupby(["option", "language"])["moved"].first()
    for option, own in observed.groupby(level="option"):
        gaps = f.gap(own.droplevel(0))
        both = pd.DataFrame({"change": (gaps - f.gap(f.default)).abs(), "moved": moves[option]}).dropna()
        fewest = FEWEST_RANKED if f.is_first_release else FEWEST_FOR_INTERVALS
        varied = len(both) >= fewest and (both.max() - both.min() > 1e-9).all()
        r, p = pearsonr(both["change"], both["moved"]) if varied else (np.nan, np.nan)
        rows.append(
            {
                "option": option,
                "languages": len(both),
                "gap": gaps.median(),
                "largest": both["change"].max(),
                "r": r,
                "p": p,
            }
        )
    return pd.DataFrame(rows)


def slopes(f: Findings) -> pd.DataFrame:
    """For each measure, the change in the mean score for one more category, as a median over languages."""
    observed = f.tables["count"].query("draw == 0").dropna(subset="score")

    def slope(own: pd.DataFrame) -> float:
        return own["size"].cov(own["score"]) / own["size"].var() if len(own) > 1 else np.nan

    own = observed.groupby(["measure", "language", "draw"])[["size", "score"]].apply(slope)
    return pd.DataFrame(
        [{"measure": name} | f.estimate(own.loc[name]) for name in own.dropna().index.unique(0)]
    )


def by_layer(f: Findings) -> pd.DataFrame:
    """The median over languages of each layer's score, and of its probes' scores."""
    scores = f.tables["layer_scores"].query("draw == 0").assign(target="geometry")
    if "probes" in f.tables:
        places = scores.drop(columns=["score", "target"])
        scores = pd.concat([scores, f.tables["probes"].merge(places, on=["language", "system", "layer"])])
    return scores.groupby(["target", "system", "layer", "depth"], sort=False)["score"].median().reset_index()


def decodability(f: Findings) -> pd.DataFrame:
    """For each system and probe: its best layer, that of the geometry, and their agreement over layers.

    All are over the languages that could be probed. `rank` is the system's place by that best score.
    """
    scores = (
        f.tables["layer_scores"].query("draw == 0").drop(columns="draw").rename(columns={"score": "geometry"})
    )
    both = (
        f.tables["probes"]
        .merge(scores)
        .groupby(["target", "system", "layer"], sort=False)[["score", "geometry"]]
        .median()
    )
    rows = []
    for (target, system), own in both.dropna().reset_index("layer").groupby(level=[0, 1], sort=False):
        probed, shaped = (own.iloc[best_of(own[name].to_numpy())] for name in ("score", "geometry"))
        rows.append(
            {"target": target, "system": system, "probe": probed["score"], "probe_layer": probed["layer"]}
            | {"geometry": shaped["geometry"], "geometry_layer": shaped["layer"]}
            | {"agreement": mean_agreement(own[["score", "geometry"]].to_numpy().T)}
        )
    table = pd.DataFrame(rows)
    ranks = table.groupby("target")[["probe", "geometry"]].rank(method="min", ascending=False).astype(int)
    return table.join(ranks.add_suffix("_rank"))


def layer_rules(f: Findings) -> pd.DataFrame:
    """Each system's median score over languages, under each rule for choosing its layer."""
    rules = {
        "held_out" if key[1] == "held out" else "matched_depth": own
        for key, own in f.specifications.items()
        if key[0] == "layers"
    }
    table = pd.DataFrame({name: own.median() for name, own in ({"best": f.default} | rules).items()})
    return table.sort_values("best", ascending=False, kind="stable").rename_axis("system").reset_index()


def discriminability(f: Findings) -> pd.DataFrame:
    """The ABX scores of each system and of the gap, beside the measures', as medians over languages."""
    abx = f.tables["abx"].groupby(["system", "speakers"], sort=False)["score"].median().unstack(sort=False)
    observed = f.by_measure.xs(0, level="draw")
    measures = observed.assign(**{"(gap)": f.gap(observed)}).groupby(level="measure").median().T
    return (
        abx.add_prefix("abx ")
        .join(measures.add_prefix("by "))
        .rename_axis(index="system", columns=None)
        .reset_index()
    )
