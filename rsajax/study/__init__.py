"""The paper's analyses: each as a function of one `Comparison`, and all together as a checkable report."""

from rsajax.study._analyses._choices import admission, aggregation, conventions, level, precision, tracker
from rsajax.study._analyses._composition import composition, count, coverage, drivers
from rsajax.study._analyses._count import count_by_distance, count_by_rank
from rsajax.study._analyses._layers import layer_scores, layers
from rsajax.study._analyses._merging import merging, percentile, random_merging
from rsajax.study._analyses._orders import identification, orders, reversals
from rsajax.study._analyses._scores import anchors, measures
from rsajax.study._analyses._strata import strata
from rsajax.study._analyses._tokens import abx, abx_pairs, probes, reliability
from rsajax.study._comparison import Comparison, Unsupported
from rsajax.study._design import Design
from rsajax.study._run import run
from rsajax.study._verify import verify

__all__ = [
    "Comparison",
    "Design",
    "Unsupported",
    "abx",
    "abx_pairs",
    "admission",
    "aggregation",
    "anchors",
    "composition",
    "conventions",
    "count",
    "count_by_distance",
    "count_by_rank",
    "coverage",
    "drivers",
    "identification",
    "layer_scores",
    "layers",
    "level",
    "measures",
    "merging",
    "orders",
    "percentile",
    "precision",
    "probes",
    "random_merging",
    "reliability",
    "reversals",
    "run",
    "strata",
    "tracker",
    "verify",
]
