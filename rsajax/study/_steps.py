"""The tables that a study makes for each language, and what each depends on."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from rsajax.study._analyses._abx import abx, abx_pairs
from rsajax.study._analyses._choices import admission, aggregation, conventions, precision, tracker
from rsajax.study._analyses._composition import composition, count, coverage, distribution, drivers
from rsajax.study._analyses._geometry import geometry
from rsajax.study._analyses._layers import layer_scores, layers
from rsajax.study._analyses._merging import merging, percentile, random_merging
from rsajax.study._analyses._orders import identification, orders, reversals, samples
from rsajax.study._analyses._scores import anchors, distances, inventory, measures
from rsajax.study._analyses._tokens import probes, reliability

SIZES = "sizes", "headline", "subsets"
NARROW = *SIZES, "groupings", "inventories", "durations", "depth", "scales"  # the rest bear on every table


class Step(NamedTuple):
    make: Callable[..., pd.DataFrame]
    analysis: str | None = None  # None if every study has it
    reads: tuple[str, ...] = ()  # which of the design's NARROW fields
    # Token draws give an interval where languages are too few: in the study, or to have subsets of a size.
    # They are made "always" where it is not known ahead which languages will support the step.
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
    "merging": Step(merging, "merging", ("groupings",), "always"),
    "random_merging": Step(random_merging, "merging", ("groupings",)),
    "percentile": Step(percentile, "percentile", ("subsets", "groupings", "inventories")),
    "admission": Step(admission, "admission", ("durations",), "always"),
    "tracker": Step(tracker, "tracker", draws="few languages"),
    "layers": Step(layers, "layers", ("depth",), "few languages"),
    "conventions": Step(conventions, "conventions", ("scales",), "few languages"),
    "aggregation": Step(aggregation, "aggregation", draws="few languages"),
    "precision": Step(precision, "precision", draws="few languages"),
    "reliability": Step(reliability, "reliability"),
    "coverage": Step(coverage, "coverage", SIZES),
    "identification": Step(identification, "identification", SIZES),
    "probes": Step(probes, "probes"),
    "abx_pairs": Step(abx_pairs, "abx"),
    "abx": Step(abx, "abx", SIZES),
}
ASKED = "probes", "abx"  # slow ones, which each have a key of their own
OPTIONAL = tuple(dict.fromkeys(step.analysis for step in STEPS.values() if step.analysis))
