"""Across languages: how rankings agree, who gains from a merge, and what predicts a displacement."""

import numpy as np
import pandas as pd
from scipy.stats import pearsonr

from rsajax.statistics._choice import best_of
from rsajax.study._analyses._layers import best_layers
from rsajax.study._analyses._orders import FEWEST_RANKED, SCOPES, mean_agreement
from rsajax.study._findings import FEWEST_FOR_INTERVALS, Findings


def rankings(findings: Findings) -> pd.DataFrame:
    """Each system's median score over languages, with its interval; and what choosing a layer adds."""
    scores, roles = findings.headline_scores, findings.roles
    best = pd.concat(best_layers(curves) for _, curves in findings.tables["layer_scores"].groupby("language"))
    inflation = best.groupby("system")["inflation"].median()
    depths = findings.tables["layer_scores"].groupby("system")["layer"].nunique()
    table = pd.DataFrame(
        [{"system": name, "role": role} | findings.estimate(scores[name]) for name, role in roles.items()]
    )
    table = table.assign(layers=table["system"].map(depths), inflation=table["system"].map(inflation))
    for name, observed in findings.by_measure.xs(0, level="draw").groupby(level="measure"):
        table[f"by {name}"] = table["system"].map(observed.median())
    return table.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)


def scores(findings: Findings) -> pd.DataFrame:
    """Each system's score in each language, at its chosen layer."""
    best = pd.concat(
        best_layers(curves) for _, curves in findings.tables["layer_scores"].groupby("language", sort=False)
    )
    return best[["language", "system", "layer", "score"]]


def group_scores(findings: Findings) -> pd.DataFrame:
    """For each group of systems, the median of its systems' scores, as a median over languages."""
    return pd.DataFrame(
        {"system": name, "systems": ", ".join(findings.sides[name])}
        | findings.estimate(findings.group(findings.headline_scores, name))
        for name in findings.settings["system_groups"]
    )


def floors(findings: Findings) -> pd.DataFrame:
    """The floor that each family of untrained systems would give. The twins of one checkpoint are one."""
    untrained = findings.default[[name for name, role in findings.roles.items() if role == "untrained"]].T
    families = untrained.groupby(lambda name: name.partition(":untrained")[0], sort=False)
    table = pd.DataFrame({"systems": families.size(), "floor": families.median().median(axis=1)})
    return table.rename_axis("family").reset_index()


def agreement(findings: Findings) -> pd.DataFrame:
    """Rank correlations, of systems in each scope and of languages, across each choice and across subsets.

    Across a choice, they are between the default and each option, in the languages where that applies.
    Across subsets, systems have the median over languages of `identification`, and languages are ranked by a
    random subset of each one that has subsets.
    """
    side, roles, rows = findings.settings["gap"][0], findings.roles, []

    def rankings(ranked: str, wide: pd.DataFrame) -> np.ndarray:
        """A row for each value of the first level of the index."""
        if ranked == "languages":
            return findings.group(wide, side).unstack("language").to_numpy()
        takes = SCOPES[ranked.removesuffix(" systems")]
        return wide[[name for name in roles if takes(roles[name])]].groupby(level=0).median().to_numpy()

    def across_subsets(ranked: str) -> float:
        if ranked != "languages" and not findings.has_old_rules:
            if (table := findings.tables.get("identification")) is None:
                return np.nan
            chosen = (table["scope"] + " systems" == ranked) & (
                table["size"] == findings.settings["headline"]
            )
            return table["agreement"][chosen].dropna().median()
        if (sampled := findings.sampled) is None:
            return np.nan
        varies = sampled.index.isin(findings.tables["samples"]["language"].unique(), level="language")
        return mean_agreement(rankings(ranked, sampled[varies | findings.has_old_rules]))

    choices = [choice for choice, *_ in findings.specifications]
    paired = [
        pd.concat({0: findings.default.loc[wide.index], 1: wide}) for wide in findings.specifications.values()
    ]
    for ranked in [*(f"{scope} systems" for scope in SCOPES), "languages"]:
        if rankings(ranked, pd.concat({0: findings.default})).size < FEWEST_RANKED:
            continue
        by_option = pd.Series([mean_agreement(rankings(ranked, both)) for both in paired], choices, float)
        for choice, correlations in by_option.groupby(level=0, sort=False):
            rows.append(
                {"ranked": ranked, "across": choice, "mean": correlations.mean(), "least": correlations.min()}
            )
        rows.append({"ranked": ranked, "across": "subsets", "mean": across_subsets(ranked)})
    return pd.DataFrame(rows, columns=["ranked", "across", "mean", "least"]).dropna(subset="mean")


def gains(findings: Findings) -> pd.DataFrame:
    """For each merge: the change in the mean score, in the weakest and strongest third's, and the gap."""
    rows = []
    for (option, language), merged in (
        findings.wide("merging", "draw", "option", "language").loc[0].iterrows()
    ):
        before = findings.default.loc[language].sort_values(kind="stable")
        change, third = merged[before.index] - before, max(1, len(before) // 3)
        gaps = findings.gap(
            pd.DataFrame([before, merged], pd.Index([language] * 2, name="language"))
        ).tolist()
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


def diagnostic(findings: Findings) -> pd.DataFrame:
    """For each threshold: whether the reference's move predicts the displacement, over languages."""
    observed, rows = findings.wide("admission", "draw", "option", "language").loc[0], []
    moves = findings.tables["admission"].groupby(["option", "language"])["moved"].first()
    for option, admitted in observed.groupby(level="option"):
        gaps = findings.gap(admitted.droplevel(0))
        change = (gaps - findings.gap(findings.default)).abs()
        both = pd.DataFrame({"change": change, "moved": moves[option]}).dropna()
        fewest = FEWEST_RANKED if findings.is_first_release else FEWEST_FOR_INTERVALS
        varied = len(both) >= fewest and (both.max() - both.min() > 1e-9).all()
        r, p = pearsonr(both["change"], both["moved"]) if varied else (np.nan, np.nan)
        rows.append(
            {
                "option": option,
                "languages": len(both),
                "gap": gaps.median(),
                "default": findings.gap(findings.default)[both.index].median(),
                "largest": both["change"].max(),
                "r": r,
                "p": p,
            }
        )
    table = pd.DataFrame(rows)
    return table.drop(columns=["default"] * findings.has_old_rules)


def slopes(findings: Findings, table: str = "count", by: str = "measure") -> pd.DataFrame:
    """For each measure, or option: the change in the mean score for one more category, over languages."""
    observed = findings.tables[table].dropna(subset="score")
    observed = observed.query("draw == 0") if "draw" in observed else observed.assign(draw=0)

    def slope(means: pd.DataFrame) -> float:
        return means["size"].cov(means["score"]) / means["size"].var() if len(means) > 1 else np.nan

    by_draw = observed.groupby([by, "language", "draw"])[["size", "score"]].apply(slope)
    names = by_draw.dropna().index.unique(0)
    return pd.DataFrame([{by: name} | findings.estimate(by_draw.loc[name]) for name in names])


def ranks(findings: Findings) -> pd.DataFrame:
    """By Procrustes rank and number of categories, the medians over languages of the mean score and gap."""
    table = findings.tables["count_by_rank"].sort_values("size", kind="stable")
    is_whole = table["size"] == table.groupby("language")["size"].transform("max")
    table = pd.concat([table[~is_whole].astype({"size": str}), table[is_whole].assign(size="all")])
    medians = {"languages": ("gap", "count"), "score": ("score", "median"), "gap": ("gap", "median")}
    return table.groupby(["size", "option"], sort=False).agg(**medians).reset_index()


def by_layer(findings: Findings) -> pd.DataFrame:
    """The median over languages of each layer's score, and of its probes' scores."""
    scores = findings.tables["layer_scores"].query("draw == 0").assign(target="geometry")
    if "probes" in findings.tables:
        places = scores.drop(columns=["score", "target"])
        scores = pd.concat(
            [scores, findings.tables["probes"].merge(places, on=["language", "system", "layer"])]
        )
    return scores.groupby(["target", "system", "layer", "depth"], sort=False)["score"].median().reset_index()


def decodability(findings: Findings) -> pd.DataFrame:
    """For each system and probe: its best layer, that of the geometry, and their agreement over layers.

    All are over the languages that could be probed. `rank` is the system's place by that best score.
    """
    scores = findings.tables["layer_scores"].query("draw == 0").drop(columns="draw")
    both = findings.tables["probes"].merge(scores.rename(columns={"score": "geometry"}))
    both = both.groupby(["target", "system", "layer"], sort=False)[["score", "geometry"]].median()
    rows = []
    for (target, system), curves in both.dropna().reset_index("layer").groupby(level=[0, 1], sort=False):
        probed, shaped = (curves.iloc[best_of(curves[name].to_numpy())] for name in ("score", "geometry"))
        rows.append(
            {"target": target, "system": system, "probe": probed["score"], "probe_layer": probed["layer"]}
            | {"geometry": shaped["geometry"], "geometry_layer": shaped["layer"]}
            | {"agreement": mean_agreement(curves[["score", "geometry"]].to_numpy().T)}
        )
    table = pd.DataFrame(rows)
    ranks = table.groupby("target")[["probe", "geometry"]].rank(method="min", ascending=False).astype(int)
    return table.join(ranks.add_suffix("_rank"))


def layer_rules(findings: Findings) -> pd.DataFrame:
    """Each system's median score over languages, under each rule for choosing its layer."""
    rules = {
        "held_out" if key[1] == "held out" else "matched_depth": wide
        for key, wide in findings.specifications.items()
        if key[0] == "layers"
    }
    table = pd.DataFrame({name: wide.median() for name, wide in ({"best": findings.default} | rules).items()})
    return table.sort_values("best", ascending=False, kind="stable").rename_axis("system").reset_index()


def discriminability(findings: Findings) -> pd.DataFrame:
    """The ABX scores of each system and of the gap, beside the measures', as medians over languages."""
    medians = findings.tables["abx"].groupby(["system", "speakers"], sort=False)["score"].median()
    abx = medians.unstack(sort=False)
    observed = findings.by_measure.xs(0, level="draw")
    gaps = {name: findings.gap(observed.loc[name], name) for name in observed.index.unique("measure")}
    measures = observed.assign(**{"(gap)": pd.concat(gaps)}).groupby(level="measure").median().T
    return (
        abx.add_prefix("abx ")
        .join(measures.add_prefix("by "))
        .rename_axis(index="system", columns=None)
        .reset_index()
    )
