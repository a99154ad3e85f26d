"""The seam. The engine asks a back end to reduce features, to sample rows, and to score or summarise them.

`native` serves concrete arrays on CPU. `xla` serves all else, and can serve those too.
"""

from rsajax.arrays._platform import is_native
from rsajax.backends import native, xla
from rsajax.backends._seam import Backend
from rsajax.measures._measure import Measure


def backend_for(measure: Measure | None = None) -> Backend:
    return native.BACKEND if (measure is None or measure._family.name) and is_native() else xla.BACKEND
