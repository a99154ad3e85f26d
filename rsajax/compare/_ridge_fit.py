"""A ridge regression's predictions and weights, under the labels of its inputs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rsajax.arrays._precision import evaluate
from rsajax.inputs._inputs import make_inputs
from rsajax.inputs._sources import Input
from rsajax.measures._ridge import Ridge, fitted


class RidgeFit(NamedTuple):
    score: float  # the R² of the predictions
    predictions: pd.DataFrame  # [conditions, y's features], each from the folds that it is not in
    weights: pd.DataFrame  # [x's features, y's features], fitted on all the conditions
    intercept: pd.Series
    penalty: float  # of that fit, in the squared units of x


def ridge_fit(measure: Ridge, x: Input, y: Input, flatten: bool) -> RidgeFit:
    inputs = make_inputs(
        x, y, measure, nan_policy="raise", flatten=flatten, roles=("x", "y"), lone=True, leave_out=False
    )
    if len(inputs.layers) + len(inputs.references) > 2:
        raise ValueError("a fit takes one x [n, d] and one y [n, p]; fit each layer by itself")
    (first,), (second,), inventory = inputs.observed(0), inputs.observed(1), inputs.inventory
    score, predictions, weights, intercept, penalty = evaluate(
        fitted, inputs.measure, first, second, built_in=inputs.measure._runs_in_numpy
    )
    features, targets = inputs.layers[0].columns, inputs.references[0].columns
    order = np.arange(first.n) if inventory.order is None else inventory.order
    return RidgeFit(
        float(score),
        pd.DataFrame(predictions[order], inventory.labels[order], targets and list(targets)),
        pd.DataFrame(weights, features and list(features), targets and list(targets)),
        pd.Series(intercept, targets and list(targets)),
        float(penalty),
    )
