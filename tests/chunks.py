"""Chunks so short that a small test has several."""

from rsajax.backends.native import _scorer, _spans
from rsajax.backends.xla import _plan, _setup


def shorten(patch, rows):
    """To at most that many rows."""
    patch.setattr(_plan, "CPU_BLOCK", rows)
    patch.setattr(_plan, "ACCELERATOR_BLOCK", rows)
    patch.setattr(_setup, "CHUNK_WORK", (1, 1))
    patch.setattr(_scorer, "BLOCK", rows)
    patch.setattr(_scorer, "CHUNK_SCORES", 1)
    patch.setattr(_spans, "SPAN_CHUNKS", 2)
