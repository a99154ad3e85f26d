"""One language's tables, each computed only if its data or a setting that it reads has changed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax import __version__
from rsajax.io._files import cache_key, read_own_parquet, write_parquet
from rsajax.measures._measure import Measure
from rsajax.study._analyses._layers import best_layers
from rsajax.study._comparison import Comparison, Unsupported
from rsajax.study._design import Design
from rsajax.study._steps import NARROW, STEPS

REVISION = 2  # raise it when an analysis gives other numbers, so that no earlier table is reused
REASON = "unsupported"  # the one column of a table that could not be made


def described(design: Design) -> dict[str, Any]:
    """As JSON values. A function stands by its name."""

    def plain(value: Any) -> Any:
        if hasattr(value, "items"):
            return {key: plain(item) for key, item in value.items()}
        if hasattr(value, "__dataclass_fields__"):
            name = {"name": repr(value)} if isinstance(value, Measure) else {}
            return (
                {"kind": type(value).__name__}
                | {option.name: plain(getattr(value, option.name)) for option in fields(value)}
                | name
            )
        return list(value) if isinstance(value, tuple) else getattr(value, "__name__", value)

    return plain(design) | {"groupings": list(design.groupings)}


@dataclass
class Cache:
    folder: Path
    computed: int = 0
    used: set[Path] = field(default_factory=set)

    def _table(self, key: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        self.used.add(path := self.folder / f"{key}.parquet")
        if (table := read_own_parquet(path)) is not None:
            return table
        try:
            table = make()
        except Unsupported as reason:
            table = pd.DataFrame({REASON: [str(reason)]})
        write_parquet(path, table)
        self.computed += 1
        return pd.read_parquet(path)

    def tables(
        self,
        comparison: Comparison,
        data: str,
        analyses: Collection[str],
        draws: dict[str, int],
        trackers: Any,
    ) -> dict[str, pd.DataFrame]:
        """`data` is a key of the comparison's inputs, and `draws` gives a number for each `Step.draws`."""
        prepared = comparison._prepared
        settings = described(prepared.design)
        tables: dict[str, pd.DataFrame] = {}
        settings["groupings"] = [
            [name, *map(join, prepared.labels)] for name, join in prepared.design.groupings.items()
        ]
        if code := [
            measure._computation for measure in prepared.inputs.measures.values() if measure._computation
        ]:
            settings["code"] = code
        for name, step in STEPS.items():
            if step.analysis is None or step.analysis in analyses:
                options: dict[str, Any] = {"draws": draws[step.draws]} if step.draws in draws else {}
                read = {
                    key: repr(setting)
                    for key, setting in settings.items()
                    if key not in NARROW or key in step.reads
                }
                read |= {"trackers": repr(trackers)} if name == "tracker" else {}
                key = cache_key(__version__, REVISION, name, data, read, options)
                options |= {"scores": tables["layer_scores"]} if name == "layers" else {}
                options |= {"pairs": tables["abx_pairs"]} if name == "abx" else {}
                tables[name] = self._table(key, partial(step.make, comparison, **options))
                if name == "layer_scores":
                    prepared.stand_at(dict(best_layers(tables[name])[["system", "layer"]].to_numpy()))
        return tables
