"""The paper's analyses: each as a function of one `Comparison`, and all together as a checkable report."""

from rsajax.study._analyses._admission import admission
from rsajax.study._analyses._aggregation import aggregation
from rsajax.study._analyses._composition import composition
from rsajax.study._analyses._conventions import conventions
from rsajax.study._analyses._count import count
from rsajax.study._analyses._coverage import coverage
from rsajax.study._analyses._drivers import drivers
from rsajax.study._analyses._identification import identification, orders
from rsajax.study._analyses._layers import layer_scores, layers
from rsajax.study._analyses._merging import merging, random_merging
from rsajax.study._analyses._percentile import percentile
from rsajax.study._analyses._precision import precision
from rsajax.study._analyses._probes import probes
from rsajax.study._analyses._reliability import reliability
from rsajax.study._analyses._reversal import reversals
from rsajax.study._analyses._scores import anchors, measures
from rsajax.study._bench import Unsupported
from rsajax.study._comparison import Comparison
from rsajax.study._design import Design
from rsajax.study._run import run
from rsajax.study._verify import verify

__all__ = [
    "Comparison",
    "Design",
    "Unsupported",
    "admission",
    "aggregation",
    "anchors",
    "composition",
    "conventions",
    "count",
    "coverage",
    "drivers",
    "identification",
    "layer_scores",
    "layers",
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
    "verify",
]
