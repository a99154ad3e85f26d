"""Split-half reliability: how well a side agrees with itself."""

from typing import Any

import numpy as np
import pandas as pd

from rsajax.conditions._inventory import match
from rsajax.conditions._pooling import pooled, seen_by
from rsajax.conditions._protocol import Protocol
from rsajax.conditions._resampling import DRAWS
from rsajax.conditions._sources import Source, layers_of
from rsajax.conditions._tokens import Tokens
from rsajax.measures._checks import check_integer, check_option
from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import score_batch
from rsajax.measures._names import as_measure
from rsajax.results._distribution import describe
from rsajax.sampling._random import seed_words

SPLITS_AT_ONCE = 50


def split_half(
    tokens: Tokens,
    measure: Any = "rsa",
    *,
    splits: int = 100,
    over: str = "tokens",
    protocol: Protocol | None = None,
    nan_policy: str | None = None,
    seed: Any = 0,
) -> pd.DataFrame:
    """The score between two random halves of the tokens, each treated as a reference is.

    `over` halves the "tokens" of each category, or the "clusters". Returns a row for each layer: the
    columns of a sweep's summary, over splits, and spearman_brown, 2r / (1 + r) of their mean r, which
    estimates the reliability of all the tokens. That is NaN for a distance, and where r is negative.
    """
    measure, protocol = as_measure(measure, nan_policy)._for_references(), protocol or Protocol()
    check_integer("splits", splits, 1)
    check_option("value of over", over, DRAWS)
    if not isinstance(tokens, Tokens) or measure._controls():
        raise ValueError("split_half takes rsajax.Tokens(values, labels), and a measure without controls")
    protocol._check([], [measure])
    layers = layers_of(tokens, "the input", measure.nan_policy)
    sources = list(layers.values())
    resampler = DRAWS[over](seed_words(seed), match(sources, protocol.min_tokens), sources)
    inventory, omit = resampler.inventory, measure.nan_policy == "omit"

    def half(source: Source, chosen: list[np.ndarray], index: int) -> Geometry:
        side = pooled(source, inventory, protocol, 1, omit, [(own != index).astype(int) for own in chosen])
        side = seen_by(measure, side, source, inventory, protocol, 1)
        return Points(side.values, standardize=True) if protocol.standardize_reference else side

    rows, step = [], min(splits, SPLITS_AT_ONCE)
    for layer, source in layers.items():
        measure = measure._as_it_is_now(len(inventory.labels), *[source.width or 1] * 2)
        batches = (resampler.halves(source, range(start, start + step)) for start in range(0, splits, step))
        scores = [
            measure._evaluate(score_batch, half(source, own, 0), half(source, own, 1)) for own in batches
        ]
        row = describe(np.concatenate(scores)[:splits])
        r = row["mean"] if measure.higher_is_better and row["mean"] >= 0 else np.nan
        rows.append(
            {"layer": layer, "n_conditions": len(inventory.labels), **row, "spearman_brown": 2 * r / (1 + r)}
        )
    return pd.DataFrame(rows)
