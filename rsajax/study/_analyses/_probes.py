"""Probes: what can be read from a layer, whatever its geometry."""

import pandas as pd

from rsajax.conditions._tokens import Tokens
from rsajax.inference._probe import probe
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison
from rsajax.study._design import CONTROLS


def probes(comparison: Comparison) -> pd.DataFrame:
    """For each layer of each system but the controls: system, layer, target, score and baseline.

    The target "category" is scored by balanced accuracy, and "reference" by the mean R² of its columns.
    """
    c, tables = comparison._bench, []
    options = {"min_tokens": c.design.protocol.min_tokens, "seed": c.design.seed}
    for system in (name for name, role in c.roles.items() if role not in CONTROLS):
        tokens = c.given[system]
        if not (isinstance(tokens, Tokens) and c.reference.rows == len(tokens.labels)):
            raise Unsupported("probes take the same tokens on both sides")
        for target, values in {"category": None, "reference": c.plane(c.reference.read().values)}.items():
            try:
                own = probe(tokens, values, **options)
            except ValueError as error:
                raise Unsupported(str(error)) from None
            means = own.astype({"layer": str}).groupby("layer", sort=False)[["score", "baseline"]].mean()
            tables.append(means.reset_index().assign(system=system, target=target))
    return pd.concat(tables, ignore_index=True)[["system", "layer", "target", "score", "baseline"]]
