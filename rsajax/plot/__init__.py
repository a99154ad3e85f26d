"""Figures of distances, scores and gaps. Each function draws on the `ax` that it is given, and returns it.

Without one it opens a pyplot figure, which a notebook shows by itself.
"""

from rsajax.plot._gaps import gaps
from rsajax.plot._matrices import heatmap, mds, rdm, rdms
from rsajax.plot._power import power
from rsajax.plot._scores import layers, scores
from rsajax.plot._strata import strata
from rsajax.plot._time_course import time_course

__all__ = ["gaps", "heatmap", "layers", "mds", "power", "rdm", "rdms", "scores", "strata", "time_course"]
