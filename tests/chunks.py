"""Chunks so short that a small test has several."""

from rsajax.backends.native import _scorer as native
from rsajax.backends.xla import _core, _scorer
from rsajax.engine import _loop


def shorten(patch, rows):
    """To at most that many rows."""
    patch.setattr(_core, "CPU_BLOCK", rows)
    patch.setattr(_scorer, "CHUNK_BLOCKS", 1)
    patch.setattr(native, "BLOCK", rows)
    patch.setattr(native, "CHUNK_SCORES", 1)
    patch.setattr(_loop, "SPAN_CHUNKS", 2)
