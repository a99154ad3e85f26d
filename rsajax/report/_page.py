"""Self-contained HTML pages. Every value is escaped, so a user's text stays text."""

from __future__ import annotations

import base64
import io
import re
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from rsajax.io._files import atomic
from rsajax.report._figures import laid_out
from rsajax.report._words import number, titled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A number, a share or a range, which is set to the right and kept on one line.
NUMERIC = re.compile(r"(over |under |[−<])?[\d.,]+(%| to −?[\d.]+| \(\d+\))?|none")


def _figure(figure: Figure, alt: str) -> Markup:
    buffer = io.BytesIO()
    laid_out(figure).savefig(buffer, format="png", dpi=140)
    source, width = base64.b64encode(buffer.getvalue()).decode(), round(100 * figure.get_figwidth())
    return Markup(
        '<label class="zoom"><input type="checkbox" autocomplete="off"><span class="screen">Enlarge</span>'
        '<span class="frame"><img src="data:image/png;base64,{}" alt="{}" width="{}"></span></label>'
    ).format(source, alt, width)


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return number(value, "," if isinstance(value, Integral) else ".3f")
    return "" if pd.isna(value) else str(value)


def _table(frame: pd.DataFrame) -> Markup:
    head, columns = Markup(), []
    for name, column in frame.items():
        texts = list(map(_text, column))
        kind = "n" * all(map(NUMERIC.fullmatch, filter(None, texts)))
        head += Markup('<th class="{}">{}</th>').format(kind, name)
        columns.append(
            [Markup('<td class="{}" data-heading="{}">{}</td>').format(kind, name, text) for text in texts]
        )
    rows = zip(*columns, strict=True)
    body = Markup().join(Markup("<tr>{}</tr>\n").format(Markup().join(row)) for row in rows)
    whole = Markup('<div class="table"><table><thead><tr>{}</tr></thead>\n<tbody>{}</tbody></table></div>')
    return whole.format(head, body)


def _with_contents(body: Markup) -> Markup:
    """Give each section an id, and list them all before the first. A user's text has no tags by now."""
    links = []

    def anchored(heading: re.Match[str]) -> str:
        kind, title, name = heading[1], heading[2], "-".join(re.findall("[a-z]+", heading[2].lower()))
        links.append(f'<a href="#{name}"{kind}>{title}</a>')
        return f'<h2 id="{name}"{kind}>{title}</h2>'

    text = re.sub("<h2([^>]*)>(.*?)</h2>", anchored, str(body))
    return Markup(text.replace("<h2", f'<nav aria-label="Contents">{" ".join(links)}</nav>\n<h2', 1))


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_page(path: Path, template: str, /, **values: Any) -> None:
    """Render templates/NAME.html, which has the filters `figure`, `table`, `number` and `titled`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rsajax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"figure": _figure, "table": _table, "number": number, "titled": titled}
    pages.filters["with_contents"] = _with_contents
    write_text(path, pages.get_template(f"{template}.html").render(values))
