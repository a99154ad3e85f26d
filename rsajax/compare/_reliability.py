"""Split-half reliability: how well a side agrees with itself."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from rsajax._threads import even_step
from rsajax.arrays._checks import check_integer, check_option
from rsajax.engine._request import request_of
from rsajax.inputs._inputs import make_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import DRAWS
from rsajax.inputs._sources import Layers, Source
from rsajax.measures._measure import NanPolicy
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.measures._side import Points
from rsajax.sampling._random import Seed, seed_words
from rsajax.statistics._distribution import describe

SPLITS_AT_ONCE = 50


def split_half(
    tokens: Layers,
    measure: MeasureLike = "rsa",
    *,
    splits: int = 100,
    over: Literal["tokens", "clusters"] = "tokens",
    protocol: Protocol | None = None,
    nan_policy: NanPolicy | None = None,
    seed: Seed = 0,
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
    check_integer("splits", splits, 1)
    check_option("value of over", over, DRAWS)
    alike = as_measure(measure)._reading(1, 1)
    inputs = make_inputs(
        None, tokens, alike, protocol=protocol, nan_policy=nan_policy, roles=("", "input"), lone=True
    )
    if not all(source.has_tokens for source in inputs.references) or alike._controls:
        raise ValueError("split_half takes rsajax.Tokens(values, labels), and a measure without controls")
    inputs = inputs.resampled(over, seed_words(seed), inputs.references)
    matched, inventory, protocol = inputs.measure, inputs.inventory, inputs.protocol

    def scores(source: Source, numbers: range) -> np.ndarray:
        halves = inputs.side(matched, source, 1, inputs.halved(numbers))
        values = halves.values.reshape(2, len(numbers), *halves.values.shape[1:])
        if isinstance(halves, Points):  # what either half lacks is in the scale of neither
            values = np.where(np.isfinite(values).all(axis=(0, 3), keepdims=True), values, np.nan)
            halves = replace(halves, standardize=protocol.standardize_reference is not None)
        first, second = (replace(halves, values=half) for half in values)
        return request_of(matched, [first], [second]).scores(np.arange(halves.n)[None]).ravel()

    rows, step = [], even_step(splits, SPLITS_AT_ONCE)
    for (_, layer), source in zip(inputs.reference_keys, inputs.references, strict=True):
        row = describe(
            np.concatenate([scores(source, range(splits)[k : k + step]) for k in range(0, splits, step)])
        )
        r = row["mean"] if matched.higher_is_better and row["mean"] >= 0 else np.nan
        rows.append(
            {"layer": layer, "n_conditions": len(inventory.labels), **row, "spearman_brown": 2 * r / (1 + r)}
        )
    return pd.DataFrame(rows)
