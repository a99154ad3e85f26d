"""Figures of distances, scores and gaps. Each function draws on the `ax` that it is given, and returns it.

Without one it opens a pyplot figure, which a notebook shows by itself.
"""

from rsajax.plot._gaps import gaps
from rsajax.plot._matrices import heatmap, rdm
from rsajax.plot._scores import layers, scores

__all__ = ["gaps", "heatmap", "layers", "rdm", "scores"]
