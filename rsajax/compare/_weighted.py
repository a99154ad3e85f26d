"""A model that is a weighted sum of RDMs, its fit and its scores."""

import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import compiled, each, rows_at, vmap, xp
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import condition_count, pairs, pairs_within
from rsajax.arrays._precision import computing
from rsajax.compare._least_squares import free_weights, nonnegative_weights
from rsajax.inputs._sources import Layers
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances

BLOCK_VALUES = 2**22


class Weighted:
    """A model for `evaluate`: a weighted sum of RDMs, which is fitted and scored by cross-validation.

    parts: a mapping by name, a list or a stack. Each is an `RDM`, or features that the measure makes one of.
    nonnegative: whether the weights must be 0 or more, so that the sum is again a matrix of distances.
    ridge: a penalty on the sum of the squared weights, in the squared units of the parts.

    >>> rng = np.random.default_rng(0)
    >>> truth = rng.normal(size=(20, 2))
    >>> subjects = truth + 0.5 * rng.normal(size=(6, 20, 2))
    >>> model = Weighted({"first": truth[:, :1], "second": truth[:, 1:]})
    >>> rsajax.evaluate({"sum": model}, subjects, draws=50).weights("sum").index.tolist()
    ['first', 'second']
    """

    def __init__(self, parts: Layers, nonnegative: bool = True, *, ridge: float = 0.0) -> None:
        check_option("value of nonnegative", nonnegative, (False, True))
        if (penalty := as_numbers(ridge, "ridge")).shape or not 0 <= penalty < np.inf:
            raise ValueError(f"ridge must be a number of at least 0, not {ridge!r}")
        self.parts, self.nonnegative, self.ridge = parts, bool(nonnegative), float(penalty)

    def _solve(self, gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """From [..., parts, parts] and [..., targets, parts] to weights of the latter shape, of length 1."""
        gram = gram + self.ridge * np.eye(gram.shape[-1])
        lengths = np.sqrt(np.maximum(np.diagonal(gram, axis1=-2, axis2=-1), 0))[..., None, :]
        scales = np.divide(1, lengths, np.zeros_like(lengths), where=lengths > 0)  # so units do not matter
        gram, moments = np.nan_to_num(gram * scales * scales.mT), np.nan_to_num(moments * scales)
        if self.nonnegative:
            weights = nonnegative_weights(gram, moments)
            # If every part is opposed to the data, the best sum is the least opposed part alone.
            least = np.argmax(np.where(scales > 0, moments, -np.inf), axis=-1, keepdims=True)
            weights += ~weights.any(axis=-1, keepdims=True) * (least == np.arange(gram.shape[-1]))
        else:
            weights = free_weights(gram, moments)
        weights *= scales
        return weights / np.maximum(np.linalg.norm(weights, axis=-1, keepdims=True), 1e-300)


class Regression:
    """The normal equations of references on parts, over the pairs of any copies of the conditions.

    A pair counts once for each copy of one end and each of the other, so all are sums over one table.
    """

    def __init__(self, parts: np.ndarray, references: np.ndarray, centred: bool, whitened: bool) -> None:
        self._parts, self._centred, self._whitened = len(parts), centred, whitened
        vectors = np.vstack([parts, references])
        vectors -= centred * np.median(vectors, axis=1, keepdims=True)  # so that centring cancels nothing
        self._vectors = np.vstack([vectors, np.ones(parts.shape[1])])

    def _of_block(self, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        vectors, p, (i, j) = self._vectors, self._parts, pairs(copies.shape[1])
        weights = copies[:, i] * copies[:, j]
        products = np.stack([weights @ (vectors * part).T for part in vectors[:p]], axis=2)
        squares, sums = weights @ (vectors**2).T, weights @ vectors.T
        means = self._centred * sums / sums[:, -1:]
        products, variances = products - sums[..., None] * means[:, None, :p], squares - sums * means
        varies = variances > 1e-12 * squares
        if self._whitened:
            explained = self._effects(copies, means)
            products, variances = (products - explained[..., :p]) / 2, variances - explained.diagonal(0, 1, 2)
        products *= varies[:, :, None] & varies[:, None, :p]
        # With each reference at one length, the fit to their sum has the best mean score.
        lengths = np.sqrt(np.where(varies, variances, np.inf))
        return products[:, :p], (products / lengths[..., None])[:, p:-1]

    def _effects(self, copies: np.ndarray, means: np.ndarray) -> np.ndarray:
        """What whitening takes from each product: the part that an effect of each condition explains."""
        n, (i, j) = copies.shape[1], pairs(copies.shape[1])
        square, rows = np.zeros((n, n)), []
        for vector in self._vectors:
            square[i, j] = square[j, i] = vector
            rows.append(copies @ square)
        sums = np.stack(rows, axis=1) - means[..., None] * rows[-1][:, None]
        system = copies[:, None] * (1 - np.eye(n)) + (2 + rows[-1])[..., None] * np.eye(n)
        return (sums * copies[:, None]) @ np.linalg.solve(system, sums.mT)

    def __call__(self, copies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From [..., conditions] to [..., parts, parts] and [..., references, parts]."""
        flat = copies.reshape(-1, condition_count(self._vectors.shape[1])).astype(float)
        step = max(1, BLOCK_VALUES // flat.shape[1] ** 2)
        with np.errstate(all="ignore"):
            blocks = [self._of_block(block) for block in np.split(flat, range(step, len(flat), step))]
        gram, moments = (np.concatenate(pieces) for pieces in zip(*blocks, strict=True))
        shape = *copies.shape[:-1], -1, self._parts
        return gram.reshape(shape), moments.reshape(shape)


@compiled
def _mixtures(measure: Measure, parts: Array, references: Array, rows: Array, weights: Array) -> Array:
    def of_row(item: tuple[Array, Array]) -> Array:
        positions, different = pairs_within(item[0], condition_count(len(parts)))
        x, y = (xp.where(different[None], rows_at(rdms, positions).T, 0) for rdms in (parts, references))

        def score(sides: tuple[Array, Array]) -> Array:
            first, second = (Distances(rdm, None, True) for rdm in sides)
            return measure._score(first, second, item[0])

        return vmap(score, (item[1] @ x, y))

    return each(of_row, (rows, weights), rows.shape[1] ** 2 * references.shape[1])


def mixture_scores(
    measure: Measure, parts: np.ndarray, references: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """[rows, references], from vectors as the measure reads them, and weights [rows, references, parts].

    The weights change with the rows, so no kernel could share work among them.
    """
    with computing():
        return np.asarray(_mixtures(measure, parts.T.copy(), references.T.copy(), rows, weights))
