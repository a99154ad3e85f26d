"""The tables that a study makes for each language, what each depends on, and their cache."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rsajax import __version__
from rsajax.io._files import cache_key, read_own_parquet, write_parquet
from rsajax.measures._measure import Measure
from rsajax.study._analyses._choices import admission, aggregation, conventions, level, precision, tracker
from rsajax.study._analyses._composition import composition, count, coverage, distribution, drivers
from rsajax.study._analyses._count import count_by_distance, count_by_rank
from rsajax.study._analyses._geometry import geometry
from rsajax.study._analyses._layers import best_layers, layer_scores, layers
from rsajax.study._analyses._merging import merging, percentile, random_merging
from rsajax.study._analyses._orders import identification, orders, reversals, samples
from rsajax.study._analyses._scores import anchors, distances, inventory, measures
from rsajax.study._analyses._strata import strata
from rsajax.study._analyses._tokens import abx, abx_pairs, probes, reliability
from rsajax.study._comparison import Comparison, Unsupported
from rsajax.study._design import Design

SIZES = "sizes", "headline", "subsets"
# The fields of a design that only some tables depend on. A change to any other redoes them all.
NARROW = *SIZES, "groupings", "inventories", "durations", "depth", "scales"
REVISION = 5  # raise it when an analysis gives other numbers, so that no earlier table is reused
REASON = "unsupported"  # the one column of a table that could not be made


class Step(NamedTuple):
    make: Callable[..., pd.DataFrame]
    analysis: str | None = None  # None if every study has it
    reads: tuple[str, ...] = ()  # which of the design's NARROW fields
    # When it is repeated on bootstrap draws of the tokens, which stand in for an interval over languages:
    # if the study has "few languages"; if few have subsets of some size ("rare size"); or "always", where
    # it is not known ahead how many languages will support the step.
    draws: str = "never"


STEPS = {
    "layer_scores": Step(layer_scores, draws="few languages"),
    "inventory": Step(inventory),
    "anchors": Step(anchors),
    "distances": Step(distances),
    "geometry": Step(geometry),
    "measures": Step(measures, draws="always"),
    "composition": Step(composition, "composition", SIZES, "rare size"),
    "distribution": Step(distribution, "composition", SIZES),
    "drivers": Step(drivers, "composition", SIZES),
    "reversals": Step(reversals, "composition", SIZES),
    "orders": Step(orders, "composition", SIZES),
    "samples": Step(samples, "composition", SIZES),
    "count": Step(count, "count", SIZES, "rare size"),
    "count_by_distance": Step(count_by_distance, "count_by_distance", SIZES),
    "count_by_rank": Step(count_by_rank, "count_by_rank", SIZES),
    "merging": Step(merging, "merging", ("groupings",), "always"),
    "random_merging": Step(random_merging, "merging", ("groupings",)),
    "percentile": Step(percentile, "percentile", ("subsets", "groupings", "inventories")),
    "admission": Step(admission, "admission", ("durations",), "always"),
    "tracker": Step(tracker, "tracker", draws="few languages"),
    "level": Step(level, "level", draws="few languages"),
    "layers": Step(layers, "layers", ("depth",), "few languages"),
    "conventions": Step(conventions, "conventions", ("scales",), "few languages"),
    "aggregation": Step(aggregation, "aggregation", draws="few languages"),
    "precision": Step(precision, "precision", draws="few languages"),
    "reliability": Step(reliability, "reliability"),
    "coverage": Step(coverage, "coverage", SIZES),
    "identification": Step(identification, "identification", SIZES),
    "strata": Step(strata, "strata"),
    "probes": Step(probes, "probes"),
    "abx_pairs": Step(abx_pairs, "abx"),
    "abx": Step(abx, "abx", SIZES),
}
ASKED = "probes", "abx", "strata"  # which each have a key of their own
OPTIONAL = tuple(dict.fromkeys(step.analysis for step in STEPS.values() if step.analysis))


def described(design: Design) -> dict[str, Any]:
    """The design as JSON values, with each function replaced by its name."""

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


def _spelt_out(strata: Any) -> str:
    """The repr of a long table leaves rows out."""
    return strata.to_csv() if isinstance(strata, pd.DataFrame) else repr(strata)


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
                read |= {"strata": _spelt_out(prepared.strata)} if name == "strata" else {}
                key = cache_key(__version__, REVISION, name, data, read, options)
                options |= {"scores": tables["layer_scores"]} if name == "layers" else {}
                options |= {"pairs": tables["abx_pairs"]} if name == "abx" else {}
                tables[name] = self._table(key, partial(step.make, comparison, **options))
                if name == "layer_scores":
                    prepared.stand_at(best_layers(tables[name]))
        return tables
