"""What tokens show about noise: its precision, and distances that it does not inflate."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.conditions._sources import layers_of
from rsajax.conditions._tokens import Tokens
from rsajax.measures._arrays import compiled, fori_loop, xp
from rsajax.measures._checks import check_option
from rsajax.measures._distances import difference_products
from rsajax.measures._geometry import check_width, near_origin
from rsajax.measures._inputs import RDM, REFUSE
from rsajax.measures._labels import as_labels, category_order
from rsajax.measures._options import as_precision
from rsajax.measures._pairs import both, pair_count
from rsajax.measures._precision import evaluate, is_traced, ratio
from rsajax.measures._shrinkage import category_means, category_totals, times_noise_precision

MOST_FOLDS = 1000


def _categories(tokens: Any) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(tokens, Tokens):
        raise ValueError(f"tokens must be rsajax.Tokens(values, labels), not {type(tokens).__name__}")
    return np.unique(tokens.labels, return_inverse=True)


def _check_repeats(codes: np.ndarray, where: str = "") -> None:
    if len(codes) < len(np.unique(codes)) + 2:
        raise ValueError(f"noise is estimated within categories, so some must have several tokens{where}")


def _per_layer(tokens: Tokens, function: Callable[[Any], Any], wrap: Callable[[Any], Any]) -> Any:
    """Results in the layout of the tokens' layers: one, a leading axis, or a mapping."""
    layers = layers_of(tokens, "the input", REFUSE)
    results = {layer: function(source.read().values) for layer, source in layers.items()}
    if isinstance(tokens.values, Mapping):
        return {layer: wrap(result) for layer, result in results.items()}
    stack = (jnp if is_traced(results) else np).stack(list(results.values()))
    return wrap(stack if len(tokens.values.shape) == 3 else stack[0])


@compiled
def _precision(codes: Array, values: Array, *, n: int) -> Array:
    matrix = times_noise_precision(
        xp.eye(values.shape[1], dtype=values.dtype), values, codes, n, xp.ones(len(codes), bool)
    )
    return (matrix + matrix.T) / 2


def shrinkage_precision(tokens: Tokens) -> Any:
    """The inverse covariance [d, d] of tokens within their categories, with its correlations shrunk.

    Tokens with layers give one for each layer, along a leading axis or by name.
    """
    labels, codes = _categories(tokens)
    _check_repeats(codes)
    return _per_layer(tokens, partial(evaluate, partial(_precision, codes, n=len(labels))), lambda x: x)


@compiled
def _crossnobis(
    codes: Array,
    folds: Array,
    values: Array,
    precision: Array | None,
    *,
    shape: tuple[int, int],
    shrink: bool,
) -> Array:
    values, n = near_origin(values), shape[1]

    def add(fold: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        halves = folds == fold, folds != fold
        test, train = (category_means(values, codes, n, inside) for inside in halves)
        if shrink:  # from the other folds alone, or the held-out noise would correlate with itself
            train = times_noise_precision(train, values, codes, n, halves[1])
        products = difference_products(test, train if precision is None else train @ precision)
        held, rest = (category_totals(inside.astype(values.dtype), codes, n) for inside in halves)
        usable = both((held > 0) & (rest > 0))
        return sums[0] + xp.where(usable, products, 0), sums[1] + usable.astype(values.dtype)

    zeros = xp.zeros(pair_count(n), values.dtype)
    return ratio(*fori_loop(shape[0], add, (zeros, zeros)))


def crossnobis(tokens: Tokens, folds: Any = None, *, precision: Any = None) -> Any:
    """Cross-validated squared Mahalanobis distances between categories, as an `RDM` with sorted labels.

    A pair's difference in one fold is multiplied by its difference in the others, so noise adds nothing
    on average and a distance may be negative. A pair that no fold can cross-validate is NaN.

    folds: each token's fold, such as its run or recording. By default, the tokens' clusters.
    precision: [d, d]; or "shrinkage", to estimate it without the held-out fold. By default, the identity.
        A matrix estimated from these same tokens inflates the distances.
    """
    labels, codes = _categories(tokens)
    if folds is None and tokens.clusters is None:
        raise ValueError("crossnobis needs each token's fold; pass folds, or tokens with clusters")
    names, numbers = np.unique(
        as_labels(tokens.clusters if folds is None else folds, "folds"), return_inverse=True
    )
    if len(numbers) != len(codes):
        raise ValueError(f"there are {len(codes)} tokens but {len(numbers)} folds; give each token its fold")
    if not 2 <= len(names) <= MOST_FOLDS or len(labels) < 2:
        raise ValueError(
            f"crossnobis takes 2 to {MOST_FOLDS} folds and 2 categories or more, "
            f"not {len(names)} and {len(labels)}"
        )
    if shrink := isinstance(precision, str):
        check_option("precision", precision, ("shrinkage",))
        for fold in range(len(names)):
            _check_repeats(codes[numbers != fold], " outside each fold")
    matrix = None if shrink else as_precision(precision)
    compute = partial(_crossnobis, codes, numbers, shape=(len(names), len(labels)), shrink=shrink)

    def distances(values: Any) -> Any:
        check_width(matrix, values)
        return evaluate(compute, values, matrix)

    def labelled(values: Any) -> RDM:
        rdm = RDM(values, labels.tolist(), condensed=True, squared=True)
        rdm._is_ordered = category_order(tokens.labels) is not None
        return rdm

    return _per_layer(tokens, distances, labelled)
