"""Model recovery: how often the model that made some noisy data also scores best on them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import numpy as np
from scipy.spatial.distance import squareform
from scipy.special import ndtri
from scipy.stats import rankdata

from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._pairs import pair_count, pairs_within
from rsajax.compare._evaluation import Evaluation
from rsajax.engine._chance import debiased_at
from rsajax.engine._request import Request, is_mirrored
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, Side, take_rows
from rsajax.sampling._random import random_table
from rsajax.statistics._chance import chance_line
from rsajax.statistics._choice import merit, shares_of_wins
from rsajax.statistics._intervals import known_mean

USUAL_SHARE = 0.3  # of noise that belongs to single conditions. In three sets of fMRI it was 0.25 to 0.45
BLOCK_VALUES = 2**22


def signals(measure: Measure, vectors: np.ndarray) -> np.ndarray:
    """Distances [sides, pairs] as far as the measure heeds them, each with a standard deviation of 1."""
    if measure._reads_order_alone:
        vectors = np.array([rankdata(vector, nan_policy="omit") for vector in vectors])
    deviations = np.nanstd(vectors, axis=1, keepdims=True)
    return vectors / np.where(deviations > 0, deviations, np.nan)


class Noise(NamedTuple):
    """Of distances. It has one size, whichever conditions are shown."""

    size: float  # over the standard deviation of the true model's distances, among all the conditions
    share: float = USUAL_SHARE  # of its variance, that moves all the distances of one condition together

    @classmethod
    def of(cls, pilot: Evaluation) -> Self:
        """All that the pilot's best model leaves unexplained in the mean RDM of its subjects."""
        merits = pilot._merits
        models, subjects = (
            signals(merits.data.measure, vectors)
            for vectors in (merits.data.vectors(merits.sides, 0), merits.data.reference_vectors)
        )
        models, subjects = (np.nan_to_num(x - known_mean(x, axis=1)[:, None]) for x in (models, subjects))
        mean = merits.shares @ subjects
        slopes = models @ mean / len(mean)
        if not (slope := slopes.max()) > 0:
            raise ValueError("no model of the pilot correlates with its subjects, so it shows no signal")
        rest = mean - slope * models[slopes.argmax()]
        of_rows = np.sum(squareform(rest).sum(axis=1) ** 2) / (merits.n - 2) / (rest @ rest or 1)
        by_chance = (merits.n - 1) / len(rest)
        share = np.clip((of_rows - by_chance) / (1 - by_chance or 1), 0, 1)
        return cls(float(max(rest.std() / slope, 1e-3)), float(share))

    def drawn(self, seed: np.ndarray, n: int, draws: Sequence[int]) -> np.ndarray:
        """[draws, pairs]. Its mean is high enough for it to pass as squared Euclidean distances."""
        normal = ndtri((random_table(seed, {"recovery": n + pair_count(n)}, draws) + 0.5) / 2**32)
        of_conditions = sum(normal[:, rows] for rows in np.triu_indices(n, 1))
        noise = (self.share / 2) ** 0.5 * of_conditions + (1 - self.share) ** 0.5 * normal[:, n:]
        return self.size * (noise + 2 * n**0.5 + 4)


class Recovery(NamedTuple):
    measure: Measure
    sides: list[Side]
    signals: np.ndarray  # [models, pairs]
    noise: Noise
    seed: np.ndarray

    def _request(self, rows: np.ndarray, data: np.ndarray) -> Request:
        with using_numpy():
            measure = (debiased_at(self.measure, len(rows)) or self.measure)._take(rows)
        request = Request(measure, None, is_mirrored(measure, len(self.sides), len(data), None))
        for side in self.sides:
            request.add(0, jax.tree.map(lambda leaf: leaf[None, None], take_rows(side, rows)))
        request.add(1, Distances(data[None], None, not measure._compares_pairs))
        return request

    def __call__(self, rows: np.ndarray, draws: range) -> np.ndarray:
        """For each model, the share of those draws of its data in which it scores highest above chance."""
        n, count, found = len(rows), len(self.sides), []
        with using_numpy():
            truths = self.signals[:, None, pairs_within(rows, self.sides[0].n)[0]]
        for start in range(0, len(draws), step := max(1, BLOCK_VALUES // truths.size)):
            data = truths + self.noise.drawn(self.seed, n, draws[start : start + step])
            request = self._request(rows, data.reshape(-1, truths.shape[-1]))
            scores = request.scores(np.arange(n)[None]).reshape(count, -1, count)
            if not request.measure._is_centred:  # the draws of one model have about the same chance level
                chance = known_mean(self._request(rows, data[:, 0]).chance(n, 1)[0], axis=-1)
                scores = chance_line(chance[:, None], self.measure._perfect)(scores)
            found.append(merit(scores, self.measure.higher_is_better))
        return np.nan_to_num(shares_of_wins(np.hstack(found).mT).diagonal())
