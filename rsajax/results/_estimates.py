"""A sweep's score or gap over one table, with its interval and its p."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rsajax.results._scores import MATCHED, MATCHED_PAIRS, NOISE_SHARES, REFERENCE_SHARES, Cell, Scores
from rsajax.results._standings import Standings
from rsajax.sampling._tables import FULL, JACKKNIFE, PAIRS_LEFT_OUT, SUBSETS
from rsajax.statistics import _gaps
from rsajax.statistics._chance import of_score
from rsajax.statistics._intervals import Error, Skewed, bootstrap_error, skewed_error
from rsajax.statistics._jackknife import Jackknife, fisher_z, on_fisher_scale
from rsajax.statistics._noise import UNMATCHED, gap_under_noise, score_under_noise


def _jackknife(sweep: Scores, values: Callable[[str], np.ndarray], corrected: bool = True) -> Error:
    """Of a score or a gap, from its `values` in a table, [draw, row]."""
    pairs = values(PAIRS_LEFT_OUT)[0] if corrected and PAIRS_LEFT_OUT in sweep.scores else None
    return Jackknife(len(sweep.description["conditions"]), values(JACKKNIFE)[0], pairs).error(
        values(FULL)[0, 0]
    )


def _is_corrected(standings: Standings, m: int) -> bool:
    return standings.raw or _gaps.corrects_jackknife(standings.scores.measures[m], standings.levels(FULL, m))


def _error(standings: Standings, observed: float, drawn: np.ndarray, cell: Cell, less: Cell | None) -> Error:
    sweep, resample = standings.scores, standings.scores.description["settings"]["resample"]
    if not len(drawn):
        return Error()
    if JACKKNIFE in sweep.scores:
        corrected = less is None or _is_corrected(standings, cell[2])
        return _jackknife(sweep, lambda table: standings.values(table, cell, less), corrected)
    return bootstrap_error(observed, drawn, resample["over"], resample["units"])


def _row(
    standings: Standings, key: str, cell: Cell, less: Cell | None
) -> tuple[dict[str, Any], np.ndarray, Error, Any]:
    """The columns that scores and gaps share; the draws and their error; and the distribution."""
    sweep, table, spread = (
        standings.scores,
        standings.scores.tables[key],
        standings.distribution(key, cell, less),
    )
    summary = spread.describe()
    drawn = summary["mean"] + spread.changes()
    error = _error(standings, summary["mean"], drawn, cell, less)
    named, among, percentile = sweep.named(table.size), f"{SUBSETS}-{table.size}", np.nan
    if key in named and among in sweep.tables:
        percentile = standings.among(among, cell, less).percentile(named.index(key))
    row = {"inventory": table.title, "n_conditions": table.size, "gap" if less else "score": summary["mean"]}
    row |= {name: summary[name] for name in ("count", "undefined", "mean", "std", "q025", "q975")}
    row |= {"percentile": percentile, "draws": len(drawn), "undefined_draws": int(np.isnan(drawn).sum())}
    return row | {"bias": error.bias, "se": error.deviation}, drawn, error, spread


def score_row(standings: Standings, fair: Standings, key: str, cell: Cell) -> dict[str, Any]:
    """`fair` has the same layers, and is above chance if the sweep can be."""
    (row, _, error, _), sweep, m = _row(standings, key, cell, None), standings.scores, cell[2]
    line, chance = fair.line(key, m).at(cell[:2]), fair.chance(key, cell)
    above, withheld = np.nan if np.isnan(chance) else float(line(row["score"])), None
    if row["draws"] and JACKKNIFE in sweep.scores and not np.isnan(chance):
        debiased = (
            _jackknife(sweep, lambda table: fair.above_chance(table, m, cell[:2]))
            if fair.is_debiased(key, m)
            else None
        )
        error = of_score(error, row["score"] - above, sweep.measures[m], debiased)
    elif row["draws"] and REFERENCE_SHARES in sweep.extras:
        shares = np.array([sweep.extras[NOISE_SHARES][cell[0]], sweep.extras[REFERENCE_SHARES][cell[1]]])
        excess = above if fair.is_debiased(key, m) else row["score"] - chance
        error, withheld = score_under_noise(error, excess, shares, sweep.measures[m])
    luck = fair.optimism(cell) / line.slope
    low, high = error.with_doubts(optimism=luck).interval(row["score"], sweep.measures[m]["bounds"])
    row |= {"low": low, "high": high, "chance": chance, "above_chance": sweep.merit(above, m)}
    return row | ({"withheld": withheld} if withheld else {})


def _matched(standings: Standings, cell: Cell, less: Cell) -> tuple[np.ndarray, np.ndarray, float]:
    """The layers' shares of noise, how matching it changes their gap, and its spread; NaN if not tried."""
    extras, (layer, r, m) = standings.scores.extras, cell
    found = np.flatnonzero((extras[MATCHED_PAIRS] == sorted([layer, less[0]])).all(axis=1))
    changes = extras[MATCHED][found[0], r, m, int(standings.raw)] if len(found) else np.full(3, np.nan)
    return extras[NOISE_SHARES][[layer, less[0]]], changes[:2] * np.sign(less[0] - layer), changes[2]


def _over_conditions(standings: Standings, error: Error, cell: Cell, less: Cell) -> Skewed:
    sweep, m = standings.scores, cell[2]
    if (
        sweep.measures[m].get("perfect") is None
        or (standings.raw and not sweep.measures[m]["is_centred"])
        or JACKKNIFE not in sweep.scores
    ):
        return Skewed(error, error)

    def both(table: str) -> np.ndarray:
        return standings.above_chance(table, m, np.s_[[cell[0], less[0]], cell[1]])

    def gaps_of_z(table: str) -> np.ndarray:
        return np.subtract(*fisher_z(sweep.merit(both(table), m))[0])

    of_z = _jackknife(sweep, gaps_of_z, _is_corrected(standings, m))
    return on_fisher_scale(both(FULL)[:, 0, 0], sweep.merit(1, m), error, of_z)


def _gap_errors(
    standings: Standings,
    key: str,
    cell: Cell,
    less: Cell,
    gap: float,
    error: Error,
    drawn: np.ndarray,
    skewed: bool,
) -> tuple[Skewed, float]:
    """And the standard error."""
    sweep, measure = standings.scores, standings.scores.measures[cell[2]]
    errors, se = Skewed(error, error), error.deviation
    if sweep.draws_conditions:
        if measure["is_centred"] or not standings.raw:
            error = error._replace(bias=0)  # chance has taken its place
        if skewed:
            n = len(sweep.description["conditions"])
            errors = skewed_error(gap, drawn, error.bias * measure["repeats_bias_it"], n)
        else:
            errors = _over_conditions(standings, error, cell, less)
    elif MATCHED in sweep.extras and not measure["reads_tokens"]:
        matched = gap_under_noise(error, *_matched(standings, cell, less), is_exact=key == FULL)
        errors = Skewed(matched, matched)
    if levels := standings.levels(key, cell[2]):
        levels = levels.at(np.s_[[cell[0], less[0]], cell[1]])
        if not standings.raw:
            means = np.array([standings.distribution(key, either).mean for either in (cell, less)])
            errors, se = _gaps.above_chance(errors, se, means, levels, measure)
    return _gaps.unless_untestable(errors, se, levels, measure) if sweep.draws_conditions else errors, se


def gap_row(standings: Standings, key: str, cell: Cell, less: Cell, interval: str | None) -> dict[str, Any]:
    (row, drawn, error, spread), sweep = _row(standings, key, cell, less), standings.scores
    gap, measure, luck = (
        row["gap"],
        sweep.measures[cell[2]],
        standings.optimism(cell) - standings.optimism(less),
    )
    row |= {"low": np.nan, "high": np.nan, "p": np.nan} | spread.contest(measure["higher_is_better"])
    row |= {"optimism": luck, "raw": standings.raw}
    if not len(drawn):
        return row
    errors, se = _gap_errors(standings, key, cell, less, gap, error, drawn, interval == "skewed")
    # The interval covers the gap both with and without the luck of its layers.
    errors = errors.with_doubts(optimism=luck if standings.raw else -luck)
    if MATCHED in sweep.extras and not standings.raw:
        row["gap"] = errors.nearest(gap)
    (row["low"], row["high"]), row["se"], row["p"] = errors.interval(gap), se, errors.p_value(gap)
    withheld = _gaps.why_untestable(se, row["p"], measure)
    return row | (withheld if sweep.draws_conditions else dict.fromkeys(withheld, UNMATCHED))
