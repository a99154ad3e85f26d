"""A sweep's tables, for a terminal."""

import pandas as pd


def number_text(value: float, sign: str = "") -> str:
    return "" if pd.isna(value) else f"{value:{sign}.3f}"


def p_text(value: float) -> str:
    return "" if pd.isna(value) else "<0.001" if value < 0.001 else number_text(value)


def range_text(low: float, high: float, sign: str) -> str:
    return "" if pd.isna(low) else f"{number_text(low, sign)} to {number_text(high, sign)}"


def aligned(rows: list[dict[str, str]]) -> str:
    """Columns that are empty throughout are left out."""
    columns = [[name, *(row[name] for row in rows)] for name in rows[0] if any(row[name] for row in rows)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def estimates_text(table: pd.DataFrame, value: str) -> str:
    """`Result.scores` as "score", or `Result.gaps` as "gap"."""
    sign = "+" if value == "gap" else ""
    names = ["system", "layer", *(["reference"] if table["reference"].nunique() > 1 else []), "measure"]
    rows = []
    for row in table.to_dict("records"):
        many, size = row["count"] > 1, row["n_conditions"]
        titles = {"full": f"all {size}", "subsets": f"subsets of {size}"}
        rows.append(
            {name: str(row[name]) for name in names}
            | {
                "conditions": titles.get(row["inventory"], row["inventory"]),
                value: number_text(row["mean"], sign) or "undefined",
                "95% interval": range_text(row["low"], row["high"], sign),
                "p": p_text(row["p"]),
                "corrected p": p_text(row.get("p_corrected")),
                "bias": number_text(row["bias"], "+"),
                "sd": number_text(row["std"]),
                "95% of subsets": range_text(row["q025"], row["q975"], sign) if many else "",
                "wins": f"{row['wins']:.1%}" if many and pd.notna(row.get("wins")) else "",
                "displacement": number_text(row.get("displacement")),
                "undefined": f"{row['undefined']:,}" if many and row["undefined"] else "",
                "undefined draws": f"{row['undefined_draws']:,}" if row["undefined_draws"] else "",
            }
        )
    return aligned(rows)


def ranking_text(table: pd.DataFrame) -> str:
    """`Result.ranking`, with a column of wins for each size."""
    names = [name for name in ("reference", "measure") if table[name].nunique() > 1] + ["rank", "system"]
    rows = []
    for keys, sizes in table.groupby(names, sort=False):
        row = dict(zip(names, map(str, keys), strict=True))
        row |= {name: number_text(sizes[name].iloc[0]) for name in ("score", "lead")}
        for size, wins in zip(sizes["n_conditions"], sizes["wins"], strict=True):
            row[f"holds in subsets of {size}"] = "" if pd.isna(wins) else f"{wins:.1%}"
        rows.append(row)
    return aligned(rows)


def matches_text(matches: pd.DataFrame, varied: str) -> str:
    """Each layer's best match. `varied` names the subsets or the draws."""
    return aligned(
        [
            {
                "layer": str(row["x"]),
                "best match": str(row["y"]),
                "score": number_text(row["score"]),
                f"95% of {varied}": range_text(row.get("q025"), row.get("q975"), ""),
                "stays the best in": "" if pd.isna(row.get("wins")) else f"{row['wins']:.1%}",
            }
            for row in matches.to_dict("records")
        ]
    )
