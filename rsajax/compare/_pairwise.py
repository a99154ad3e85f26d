"""Every layer against every layer."""

from math import prod
from typing import Any

import numpy as np
import pandas as pd

from rsajax.arrays._checks import check_option
from rsajax.backends._digest import TIE
from rsajax.engine import _limits
from rsajax.engine._checkpoints import Workspace
from rsajax.engine._loop import Sweep
from rsajax.engine._plan import make_plan
from rsajax.inputs._inputs import matched_inputs
from rsajax.inputs._layers import lazy_layers
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import DRAWS, Bootstrap
from rsajax.measures._names import as_measure
from rsajax.sampling._random import seed_words
from rsajax.sampling._tables import DRAWN, FULL, SUBSETS, drawn_table, make_tables
from rsajax.statistics._distribution import describe

SPREAD = "mean", "std", "q025", "q975"


def pairwise(
    xs: Any,
    ys: Any = None,
    measure: Any = "cka",
    *,
    flatten: bool = False,
    protocol: Protocol | None = None,
    size: int | None = None,
    subsets: int | str = 1000,
    resample: Bootstrap | None = None,
    nan_policy: str | None = None,
    seed: Any = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Score each layer of xs, a row of the table, against each layer of ys, a column. Or against xs itself.

    Layers are a mapping by name, a list, a stack [layers, n, d] or one input, of any widths. Arrays may be
    memory-mapped. As in `sweep`, they may also be DataFrames, RDMs or `Tokens`.

    flatten: each array is one layer [n, ...], such as [n, C, H, W] or [n, T, d], with all else as features.
    protocol: as in `sweep`. With `Protocol(aggregate=None)`, tokens are compared rather than their means.
    size, subsets: also score so many subsets of the conditions of this size, or "all".
    resample: or a `Bootstrap`'s draws.

    With subsets or draws, the result holds several such tables: `result["score"]`; the "mean", "std", "q025"
    and "q975" of each cell; and "wins", the share in which a column is its row's best match.

    >>> x = np.array([[0.0], [1], [2]])
    >>> pairwise({"early": x, "late": x[[0, 2, 1]]}).round(2).to_numpy().tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """
    measure, words = as_measure(measure, nan_policy), np.asarray(seed_words(seed))
    protocol = Protocol() if protocol is None else protocol
    check_option("value of flatten", flatten, (False, True))
    if not isinstance(protocol, Protocol) or not isinstance(resample, Bootstrap | None):
        raise ValueError("protocol must be an rsajax.Protocol, and resample an rsajax.Bootstrap or None")
    if resample and size is not None:
        raise ValueError("give either a size of subsets or a resample; each says how stable the scores are")
    rows = lazy_layers(xs, "xs", measure.nan_policy, flatten)
    columns = rows if ys is None else lazy_layers(ys, "ys", measure.nan_policy, flatten)
    inputs = matched_inputs([*rows.values()], [*columns.values()], {"": measure}, protocol)
    sources, n = list(dict.fromkeys(inputs.references + inputs.layers)), len(inputs.inventory.labels)
    pools = protocol.aggregate is not None and any(source.has_tokens for source in sources)
    measure._check_count(n if pools else len(inputs.inventory.flat(sources[0])))
    if size == n:
        raise ValueError(
            f"size {size} is the whole inventory, which has no other subsets; give a smaller one"
        )
    tables = make_tables(make_plan(inputs.inventory, size, subsets, None), n, words)
    if resample and resample.over in DRAWS:
        inputs = inputs.resampled(resample.over, words, sources)
    elif resample:
        _limits.check_draws(resample.draws, n, len(rows) * len(columns))
        tables[DRAWN] = drawn_table(words, n, resample.draws)
    draws = 1 + resample.draws if resample and inputs.resampler else 1
    work = Sweep(inputs, {}, tables, draws, unreduced=not pools)
    _limits.check_fits(sum(map(prod, work.shapes().values())))
    found = work.complete(Workspace(work.shapes()), progress).scores
    whole = found[FULL].reshape(len(rows), len(columns), -1)
    maps = {"score": whole[..., 0]}
    if resample or size:
        varied = found.get(f"{SUBSETS}-{size}", found.get(DRAWN, whole[..., 1:]))
        maps |= _stability(varied.reshape(*whole.shape[:2], -1), measure.higher_is_better, ys is None)
    frames = {
        name: pd.DataFrame(own, labelled(rows, "x"), labelled(columns, "y")) for name, own in maps.items()
    }
    return pd.concat(frames, axis=1) if len(frames) > 1 else frames["score"]


def labelled(layers: Any, name: str) -> pd.Index:
    return pd.Index(list(layers), name=name, tupleize_cols=False)


def merits(scores: np.ndarray, higher_is_better: bool, is_square: bool) -> np.ndarray:
    """Of [rows, columns, ...], as candidates for a row's best match. A layer is no match for itself."""
    merit = np.nan_to_num(scores if higher_is_better else -scores, nan=-np.inf)
    if is_square:
        merit[np.diag_indices(len(merit))] = -np.inf
    return merit


def _stability(scores: np.ndarray, higher_is_better: bool, is_square: bool) -> dict[str, np.ndarray]:
    """From [rows, columns, subsets or draws]. Columns that tie share a win."""
    cells = [[describe(own) for own in row] for row in scores]
    merit = merits(scores, higher_is_better, is_square)
    best = (merit >= merit.max(axis=1, keepdims=True) - TIE) & np.isfinite(merit)
    wins = np.sum(best / np.maximum(best.sum(axis=1, keepdims=True), 1), axis=2)
    contests = best.any(axis=1).sum(axis=1, keepdims=True)
    spread = {name: np.array([[cell[name] for cell in row] for row in cells]) for name in SPREAD}
    return spread | {"wins": wins / np.where(contests, contests, np.nan)}
