"""Whether the order of the systems on the full inventory holds over subsets."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from rsajax.backends._digest import TIE
from rsajax.results._scores import LayerChoice, Scores
from rsajax.sampling._tables import FULL

MEAN = "(mean)"  # in place of a reference's name


def ranked(
    sweep: Scores, table: str, references: list[int], m: int, layers: LayerChoice
) -> Iterator[dict[str, Any]]:
    """The systems from the best down, by their mean score over those references."""
    cells = {name: [sweep.best(name, r, m, layers) for r in references] for name in sweep.systems}
    higher_is_better = sweep.measures[m]["higher_is_better"]

    def merit(key: str, name: str) -> np.ndarray:
        return sweep.merit(np.mean([sweep.scores[key][cell][0] for cell in cells[name]], axis=0), m)

    def wins(name: str, other: str) -> float:
        if table in sweep.scores:
            leads = merit(table, name) - merit(table, other)
            return np.sum(leads > TIE) / (np.isfinite(leads).sum() or np.nan)
        with suppress(ValueError):  # the summaries did not follow this gap
            return sweep.distribution(table, cells[name][0], cells[other][0]).contest(higher_is_better)[
                "wins"
            ]
        return np.nan

    full = {name: merit(FULL, name)[0] for name in cells}
    order = sorted(cells, key=lambda name: np.nan_to_num(-full[name], nan=np.inf))
    for rank, (name, other) in enumerate(zip(order, [*order[1:], None], strict=True), 1):
        row = {
            "rank": rank,
            "system": name,
            "score": sweep.merit(full[name], m),
            "lead": np.nan,
            "wins": np.nan,
        }
        yield row if other is None else row | {"lead": full[name] - full[other], "wins": wins(name, other)}
