"""Self-contained HTML pages. Every value is escaped, so a user's text stays text."""

from __future__ import annotations

import base64
import io
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from rsajax.io._files import atomic
from rsajax.report._figures import laid_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _figure(figure: Figure, alt: str) -> Markup:
    buffer = io.BytesIO()
    laid_out(figure).savefig(buffer, format="png", dpi=140)
    source, width = base64.b64encode(buffer.getvalue()).decode(), round(100 * figure.get_figwidth())
    return Markup('<img src="data:image/png;base64,{}" alt="{}" width="{}">').format(source, alt, width)


def number(value: Any, spec: str = ".3f") -> str:
    """A number as text: empty if undefined, and without a sign if it rounds to 0."""
    return "" if pd.isna(value) else format(value, spec.replace(".", "z.")).replace("-", "−")


def _cell(value: Any) -> Markup:
    if isinstance(value, bool | np.bool_):
        value = "yes" if value else "no"
    if isinstance(value, Real):
        spec = "," if isinstance(value, Integral) else ".3f"
        return Markup('<td class="n">{}</td>').format(number(value, spec))
    return Markup("<td>{}</td>").format("" if pd.isna(value) else value)


def _table(frame: pd.DataFrame) -> Markup:
    head = Markup().join(
        Markup('<th class="{}">{}</th>').format(
            "n" * (column.dtype.kind in "fiu"), str(name).replace("_", " ")
        )
        for name, column in frame.items()
    )
    rows = (Markup().join(map(_cell, row)) for row in frame.itertuples(index=False))
    body = Markup().join(map(Markup("<tr>{}</tr>\n").format, rows))
    whole = Markup('<div class="table"><table><thead><tr>{}</tr></thead>\n<tbody>{}</tbody></table></div>')
    return whole.format(head, body)


def write_page(path: Path, template: str, /, **values: Any) -> None:
    """Render templates/NAME.html, which has the filters `figure`, `table` and `number`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rsajax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"figure": _figure, "table": _table, "number": number}
    text = pages.get_template(f"{template}.html").render(values)
    with atomic(path) as file:
        file.write(text.encode())
