"""Labelled tokens, which a sweep pools into categories."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rsajax.measures._inputs import as_numbers
from rsajax.measures._labels import as_labels


class Tokens:
    """Rows that are tokens of categories, rather than conditions.

    `values` is [tokens, d], [layers, tokens, d], or a mapping from layer names to [tokens, d]. A sweep
    reads one layer at a time, so it may be memory-mapped. `labels` gives each token's category, and
    `clusters` its speaker or recording. `layers` numbers a leading axis that does not count from 0.
    """

    values: Any
    labels: np.ndarray
    clusters: np.ndarray | None
    layers: list[Any] | None
    _columns: list[str] | None = None  # their headings, if they come from a table

    def __init__(self, values: Any, labels: Any, clusters: Any = None, *, layers: Any = None) -> None:
        self.labels = as_labels(labels, "the tokens' labels")
        self.clusters = None if clusters is None else as_labels(clusters, "the tokens' clusters")
        if self.clusters is not None and len(self.clusters) != len(self.labels):
            raise ValueError(f"there are {len(self.labels)} labels but {len(self.clusters)} clusters")
        if isinstance(values, Mapping):
            self.values = {name: self._checked(layer, (2,)) for name, layer in values.items()}
        else:
            self.values = self._checked(values, (2, 3))
        self.layers = None if layers is None else np.ravel(layers).tolist()
        if self.layers is not None:
            leading = getattr(self.values, "shape", ())[:-2]
            if leading != (len(self.layers),) or len(set(self.layers)) < len(self.layers):
                raise ValueError(
                    f"layers must name each item of the values' leading axis once, not {layers!r}"
                )

    def _checked(self, values: Any, ranks: tuple[int, ...]) -> Any:
        if hasattr(values, "iloc") or not hasattr(values, "shape"):
            values = as_numbers(values, "the tokens' values")
        if len(values.shape) not in ranks:
            raise ValueError(f"tokens are [tokens, d] or [layers, tokens, d], not of shape {values.shape}")
        if values.shape[-2] != len(self.labels):
            raise ValueError(f"there are {values.shape[-2]} tokens but {len(self.labels)} labels")
        return values

    def __repr__(self) -> str:
        return f"<Tokens: {len(self.labels)} in {len(np.unique(self.labels))} categories>"
