"""Scoring pairs of layers again with their token noise matched, for the intervals of their gaps."""

from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np

from rsajax._threads import one_blas_thread
from rsajax.engine._chance import whole_above_chance
from rsajax.engine._request import request_of
from rsajax.inputs._inputs import Inputs
from rsajax.measures._measure import Measure
from rsajax.measures._side import Points
from rsajax.results._scores import MATCHED, MATCHED_PAIRS, NOISE_SHARES, REFERENCE_SHARES, Scores
from rsajax.results._standings import MOST_PAIRED_SYSTEMS, Standings
from rsajax.statistics._intervals import known_mean
from rsajax.statistics._noise import SLIGHT, Noisy

DRAWS = 24
MOST_PAIRS = 256  # of layers; past it, only those of the best layers are matched
BLOCK_VALUES = 2**23


def _wanted_pairs(standings: Standings) -> list[tuple[int, int]]:
    """Those that `gaps` gives by default, and if they are few, also those that it gives for every layer."""
    systems, (_, references, measures) = standings.paired_systems(), standings.scores.shape
    if len(systems) > MOST_PAIRED_SYSTEMS**2 // 2:
        return []
    cells = list(product(range(min(references, 1)), range(measures)))  # the references share their layers
    best = {pair for cell in cells for pair in standings.pairs(*cell)}
    every = {
        (cell[0], less[0])
        for names, place in product(systems, cells)
        for system, baseline in (names, names[::-1])
        for cell, less in standings.every(system, baseline, *place)
        if less
    }
    return sorted(
        {(min(pair), max(pair)) for pair in best | (every if len(every) <= 2 * MOST_PAIRS else best)}
    )


def _changes(inputs: Inputs, measure: Measure, layers: list[np.ndarray]) -> np.ndarray:
    """[pairs, references, above chance or raw, 3]: how both matchings change a gap, and its spread then."""
    references = [inputs.side(measure, source, 1) for source in inputs.references]
    request = request_of(measure, map(Points, layers), references, inputs.protocol.standardize_reference)
    raw = request.scores(np.arange(request.n)[None])[..., 0]
    scores = np.stack([whole_above_chance(request, raw, len(raw)), raw]).reshape(2, *raw.shape[:2], -1, 3, 2)
    gaps = (scores[..., 0] - scores[..., 1]).transpose(1, 3, 2, 0, 4)  # draws first, and versions last
    means = known_mean(gaps, axis=0)
    spread = np.sqrt(known_mean((gaps - means) ** 2, axis=0).max(axis=-1, keepdims=True))
    return np.concatenate([means[..., 1:] - means[..., :1], spread], axis=-1)


def with_matched_noise(inputs: Inputs, scores: Scores) -> Scores:
    """With each side's share of noise, and how matching the noise changes the gaps of the noisy ones."""
    if inputs.resampler is None or not inputs.pools:
        return scores
    weights, units = inputs.drawn(range(DRAWS + 1)), inputs.resampler.units

    @lru_cache(MOST_PAIRED_SYSTEMS)
    def noisy(layer: int) -> Noisy:
        return Noisy(inputs.pooled(inputs.layers[layer], 0, True, weights).values, units)

    def versions(a: Noisy, b: Noisy) -> list[np.ndarray]:
        swapped, equalled = (a.with_noise_of(b), b.with_noise_of(a)), (a.as_noisy_as(b), b.as_noisy_as(a))
        return [a.observed[None], b.observed[None], *swapped, *equalled]

    shares = np.array(
        [noisy(layer).share if source.width else np.nan for layer, source in enumerate(inputs.layers)]
    )
    pairs = [pair for pair in _wanted_pairs(Standings(scores)) if shares[list(pair)].max() > SLIGHT]
    changes = np.full((len(pairs), *scores.shape[1:], 2, 3), np.nan)
    width = max(source.width or 0 for source in inputs.layers)
    step = max(1, BLOCK_VALUES // (4 * DRAWS * len(inputs.inventory.labels) * max(width, 1)))
    for start in range(0, len(pairs), step):
        with one_blas_thread():
            layers = [layer for a, b in pairs[start : start + step] for layer in versions(noisy(a), noisy(b))]
        for m, measure in enumerate(inputs.measures.values()):
            if not measure._reads_tokens:
                changes[start : start + step, :, m] = _changes(inputs, measure, layers)
    found = {NOISE_SHARES: shares, MATCHED_PAIRS: np.array(pairs, int).reshape(-1, 2), MATCHED: changes}
    found[REFERENCE_SHARES] = np.array(
        [
            Noisy(inputs.pooled(source, 1, True, weights).values, units).share if source.width else np.nan
            for source in inputs.references
        ]
    )
    return replace(scores, extras=scores.extras | found)
