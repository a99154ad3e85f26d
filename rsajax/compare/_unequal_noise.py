"""A warning of gaps that a bootstrap of tokens gets wrong. docs/inference.md has the evidence."""

import warnings

import numpy as np

from rsajax.backends._families import is_procrustes
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._sources import Source
from rsajax.results._scores import Scores

DRAWS = 20
LEAST_RELIABLE, LEAST_FOR_PROCRUSTES, MOST_APART = 0.6, 0.75, 0.1


def _reliability(inputs: Inputs, source: Source) -> float:
    """The share of the variance between categories that is not the noise of their tokens."""
    if inputs.resampler is None or inputs.inventory.counts(source).max() == 1:
        return 1.0
    draws = inputs.pooled(source, 0, True, inputs.drawn(range(DRAWS + 1))).values
    draws = draws[:, np.isfinite(draws).all(axis=(0, 2))]
    if draws.shape[1] < 2 or not (total := draws[0].var(axis=0).sum()):
        return np.nan
    units = inputs.resampler.units
    return max(0.0, 1 - (draws[1:] - draws[0]).var(axis=1).sum(axis=1).mean() / total * units / (units - 1))


def warn_of_unequal_noise(inputs: Inputs, scores: Scores) -> None:
    """Of each system's best layer against the first reference."""
    if len(scores.systems) < 2 or inputs.resampler is None or inputs.protocol.aggregate is None:
        return
    limits = [
        LEAST_FOR_PROCRUSTES if is_procrustes(measure) else LEAST_RELIABLE
        for measure in inputs.measures.values()
    ]
    m = int(np.argmax(limits))
    found = {name: _reliability(inputs, inputs.layers[scores.best(name, 0, m)[0]]) for name in scores.systems}
    if known := sorted((share, name) for name, share in found.items() if not np.isnan(share)):
        (least, noisy), (most, clean) = known[0], known[-1]
        if least < min(limits[m], most - MOST_APART):
            warnings.warn(
                f"the categories of {noisy!r} have a reliability of {least:.2f}, and those of {clean!r} "
                f"{most:.2f}. Under {list(inputs.measures)[m]!r} the bootstrap cannot undo that much noise, "
                "so their gap's p and interval may show only the difference in noise; use more tokens",
                stacklevel=3,
            )
