"""What all figures share."""

from pathlib import Path
from typing import Any

from rsajax.io._files import atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Any, path: Path) -> None:
    with atomic(path) as file:
        figure.savefig(file, format=path.suffix[1:], dpi=120)
