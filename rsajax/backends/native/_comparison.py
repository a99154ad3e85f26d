"""What a native kernel is asked to score."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from rsajax.measures._geometry import Geometry, Points
from rsajax.measures._measure import Measure


@dataclass(frozen=True)
class Comparison:
    measure: Measure
    layers: Geometry  # [draws, layers]
    reference: Geometry  # [draws]
    permuted: bool
    known: np.ndarray | None = None  # [pairs], where single distances are omitted

    @property
    def is_standardized(self) -> bool:
        return isinstance(self.reference, Points) and self.reference.standardize

    def of(self, draw: int, layers: Any) -> "Comparison":
        """Those layers in one draw."""
        return replace(
            self,
            layers=jax.tree.map(lambda leaf: leaf[draw, layers][None], self.layers),
            reference=jax.tree.map(lambda leaf: leaf[draw][None], self.reference),
        )
