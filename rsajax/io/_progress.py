"""Progress bars, on standard error."""

import sys

from tqdm import tqdm


def progress_bar(description: str, total: int | None, unit: str, show: bool) -> tqdm:
    """A bar that appears only once the work has taken a second, and that is sparing with logs."""
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=(total or 0) >= 10_000,
        disable=not show,
        delay=1,
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )
