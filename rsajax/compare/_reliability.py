"""Split-half reliability: how well a side agrees with itself."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rsajax._threads import even_step
from rsajax.arrays._checks import check_integer, check_option
from rsajax.engine._request import request_of
from rsajax.inputs._inputs import matched_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import DRAWS
from rsajax.inputs._sources import Source, layers_of
from rsajax.inputs._tokens import Tokens
from rsajax.measures._names import as_measure
from rsajax.measures._side import Points
from rsajax.sampling._random import seed_words
from rsajax.statistics._distribution import describe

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

    >>> rng, labels = np.random.default_rng(0), np.repeat(list("abcde"), 8)
    >>> values = rng.normal(size=(5, 3)).repeat(8, axis=0) + 0.3 * rng.normal(size=(40, 3))
    >>> split_half(rsajax.Tokens(values, labels), "cka")["mean"].round(2).tolist()
    [0.98]
    """
    measure, protocol = as_measure(measure, nan_policy)._reading(1, 1), protocol or Protocol()
    check_integer("splits", splits, 1)
    check_option("value of over", over, DRAWS)
    if not isinstance(tokens, Tokens) or measure._controls:
        raise ValueError("split_half takes rsajax.Tokens(values, labels), and a measure without controls")
    layers = layers_of(tokens, "the input", measure.nan_policy)
    sources = list(layers.values())
    inputs = matched_inputs([], sources, {"": measure}, protocol).resampled(over, seed_words(seed), sources)
    measure, inventory = inputs.measures[""], inputs.inventory

    def scores(source: Source, numbers: range) -> np.ndarray:
        halves = inputs.side(measure, source, 1, inputs.halved(numbers))
        values = halves.values.reshape(2, len(numbers), *halves.values.shape[1:])
        if isinstance(halves, Points):  # what either half lacks is in the scale of neither
            values = np.where(np.isfinite(values).all(axis=(0, 3), keepdims=True), values, np.nan)
            halves = replace(halves, standardize=protocol.standardize_reference is not None)
        first, second = (replace(halves, values=own) for own in values)
        return request_of(measure, [first], [second]).scores(np.arange(halves.n)[None]).ravel()

    rows, step = [], even_step(splits, SPLITS_AT_ONCE)
    for layer, source in layers.items():
        row = describe(
            np.concatenate([scores(source, range(splits)[k : k + step]) for k in range(0, splits, step)])
        )
        r = row["mean"] if measure.higher_is_better and row["mean"] >= 0 else np.nan
        rows.append(
            {"layer": layer, "n_conditions": len(inventory.labels), **row, "spearman_brown": 2 * r / (1 + r)}
        )
    return pd.DataFrame(rows)
