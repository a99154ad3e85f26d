"""How a result shows in a notebook."""

from html import escape
from typing import Any

import pandas as pd

MOST_ROWS = 60


def html_table(owner: Any, table: pd.DataFrame) -> str:
    """Under the owner's own name, and without the columns that are empty."""
    shown = table.dropna(axis=1, how="all").to_html(
        index=False, max_rows=MOST_ROWS, na_rep="", float_format="{:.3f}".format
    )
    return f"<p>{escape(repr(owner)[1:-1])}</p>{shown}"
