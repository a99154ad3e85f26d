"""Draws of the tokens within each speaker. They show how much of a gap's error more tokens would remove."""

from dataclasses import replace

import numpy as np

from rsajax.engine._request import request_of
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._resampling import ClusterDraws, counted, shared
from rsajax.inputs._sources import Source
from rsajax.results._scores import Scores
from rsajax.results._standings import Standings
from rsajax.results._token_power import TOKEN_DRAWS
from rsajax.sampling._random import random_table
from rsajax.statistics._intervals import known_mean

DRAWS = 64


def with_token_draws(inputs: Inputs, scores: Scores) -> Scores:
    """Of each system's best layer, if the sweep drew clusters that repeat their categories."""
    if len(scores.systems) < 2 or not isinstance(inputs.resampler, ClusterDraws) or not inputs.pools:
        return scores
    inventory, clusters = inputs.inventory, inputs.resampler._codes

    def cells(source: Source) -> tuple[np.ndarray, np.ndarray]:
        """Each token's pair of a cluster and a category, and the tokens in each such pair."""
        pairs = clusters[source] * len(inventory.labels) + inventory.codes(source)
        return np.unique(pairs, return_inverse=True, return_counts=True)[1:]

    def drawn(_: object, source: Source) -> list[np.ndarray]:
        cell, counts = cells(source)
        words = random_table(scores.seed, {"tokens of clusters": len(cell)}, range(DRAWS))
        picks = np.argsort(cell, kind="stable")[(np.cumsum(counts) - counts)[cell] + words % counts[cell]]
        return inventory.split(source, counted(picks))

    # A draw among t tokens shows only (t − 1) / t of their variance.
    if not (shown := max(1 - len(counts) / len(cell) for cell, counts in map(cells, clusters))):
        return scores
    standings, weights, found = Standings(scores), shared(inputs.resampler, drawn), []
    for m, measure in enumerate(inputs.measures.values()):
        best = [inputs.layers[standings.best(system, 0, m)[0]] for system in scores.systems]
        layers = (inputs.side(measure, source, 0, weights) for source in best)
        references = (inputs.side(measure, source, 1, weights) for source in inputs.references)
        request = request_of(measure, layers, references, inputs.protocol.standardize_reference)
        draws = request.scores(np.arange(request.n)[None])[..., 0]
        found.append((draws - known_mean(draws, axis=0)).T / shown**0.5)
    return replace(scores, extras=scores.extras | {TOKEN_DRAWS: np.stack(found, axis=2)})
