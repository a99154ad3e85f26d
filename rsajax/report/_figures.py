"""What all figures share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rsajax.io._files import atomic

PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9}  # a user's $ is no formula


def new_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def legend_entries(panels: Iterable[Any]) -> dict[str, Any]:
    """Handles by label, each once."""
    found = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in panels)
    return {label: handle for pairs in found for handle, label in pairs}


def laid_out(figure: Any) -> Any:
    """With its layout fixed. Otherwise each save would lay it out again, and draw it twice."""
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
        figure.set_layout_engine(None)
    return figure


def save_figure(figure: Any, path: Path) -> None:
    with atomic(path) as file:
        laid_out(figure).savefig(file, format=path.suffix[1:], dpi=120)
