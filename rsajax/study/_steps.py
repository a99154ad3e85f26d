"""The tables that a study makes for each language, and what each depends on."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from rsajax.study._analyses._admission import admission
from rsajax.study._analyses._aggregation import aggregation
from rsajax.study._analyses._composition import composition, distribution
from rsajax.study._analyses._conventions import conventions
from rsajax.study._analyses._count import count
from rsajax.study._analyses._coverage import coverage
from rsajax.study._analyses._drivers import drivers
from rsajax.study._analyses._identification import identification, orders, samples
from rsajax.study._analyses._layers import layer_scores, layers
from rsajax.study._analyses._merging import merging, random_merging
from rsajax.study._analyses._percentile import percentile
from rsajax.study._analyses._precision import precision
from rsajax.study._analyses._probes import probes
from rsajax.study._analyses._reliability import reliability
from rsajax.study._analyses._reversal import reversals
from rsajax.study._analyses._scores import anchors, distances, inventory, measures

SUBSETS = "sizes", "headline", "subsets"
NARROW = *SUBSETS, "groupings", "inventories", "durations", "depth", "scales"  # the rest bear on every table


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
    "measures": Step(measures, draws="always"),
    "composition": Step(composition, "composition", SUBSETS, "rare size"),
    "distribution": Step(distribution, "composition", SUBSETS),
    "drivers": Step(drivers, "composition", SUBSETS),
    "reversals": Step(reversals, "composition", SUBSETS),
    "orders": Step(orders, "composition", SUBSETS),
    "samples": Step(samples, "composition", SUBSETS),
    "count": Step(count, "count", SUBSETS, "rare size"),
    "merging": Step(merging, "merging", ("groupings",), "always"),
    "random_merging": Step(random_merging, "merging", ("groupings",)),
    "percentile": Step(percentile, "percentile", ("subsets", "groupings", "inventories")),
    "admission": Step(admission, "admission", ("durations",), "always"),
    "layers": Step(layers, "layers", ("depth",), "few languages"),
    "conventions": Step(conventions, "conventions", ("scales",), "few languages"),
    "aggregation": Step(aggregation, "aggregation", draws="few languages"),
    "precision": Step(precision, "precision", draws="few languages"),
    "reliability": Step(reliability, "reliability"),
    "coverage": Step(coverage, "coverage", SUBSETS),
    "identification": Step(identification, "identification", SUBSETS),
    "probes": Step(probes, "probes"),
}
OPTIONAL = tuple(dict.fromkeys(step.analysis for step in STEPS.values() if step.analysis))
