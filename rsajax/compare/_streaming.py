"""Minibatch CKA (Nguyen, Raghu and Kornblith 2021)."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from rsajax.arrays._checks import check_option, quote
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._precision import follow_tracers, is_traced, tracing
from rsajax.backends.large._gram_sums import StoredRows, cell_products
from rsajax.backends.large._hsic import Sums, alignment
from rsajax.inputs._sides import REFUSE
from rsajax.inputs._sources import Layers, Reading, as_mapping, is_bare, layers_of
from rsajax.measures._cka import CKA
from rsajax.measures._side import Points, double_centred
from rsajax.results._maps import layer_index


@jax.tree_util.register_pytree_node_class
class StreamingCKA:
    """Linear CKA of every layer with every layer, for data that come in batches and never fit in memory.

    It sums each batch's debiased HSIC, so the result does not drift with the size of the batches. Those
    should be random samples. It is a pytree: pass it into a jitted step, update it there, and return it.

    flatten: as in `pairwise`.

    >>> x = np.random.default_rng(0).normal(size=(3, 8, 5))  # three batches of synthetic data
    >>> stream = StreamingCKA()
    >>> for batch in x:
    ...     stream = stream.update({"in": batch}, {"out": 2 * batch})
    >>> float(stream.result().loc["in", "out"].round(6))
    1.0
    """

    def __init__(self, *, flatten: bool = False) -> None:
        check_option("value of flatten", flatten, (False, True))
        self._flatten = flatten
        self._hsic: Any = (
            None  # summed over the batches, for each pair of layers and then each layer with itself
        )
        self._names: tuple[tuple[Any, ...], ...] = ()  # of the layers of xs, and of ys if they are given

    def _layers(self, given: dict[str, Any]) -> list[dict[Any, Any]]:
        """In the order of the first batch."""
        sides = []
        for name, value in given.items():
            if is_bare(value := as_mapping(value)) and len(value.shape) == 3 and not self._flatten:
                value = dict(enumerate(value))
            sources = layers_of(value, name, Reading(REFUSE, self._flatten, batched=True))
            layers = {key: source.read() for key, source in sources.items()}
            if any(
                source.labels is not None or source.width is None or layers[key].batch_shape
                for key, source in sources.items()
            ):
                raise ValueError(
                    f"{name} must be an array [batch, d], or a stack, list or mapping of them; "
                    "with flatten=True, all that follows the first axis is features"
                )
            sides.append({key: layer.values for key, layer in layers.items()})
        names = self._names or tuple(map(tuple, sides))
        if list(map(set, names)) != list(map(set, sides)):
            listed = (" against ".join(map(quote, listing)) for listing in (sides, names))
            raise ValueError("this batch has the layers {}, but earlier ones had {}".format(*listed))
        return [{key: side[key] for key in keys} for side, keys in zip(sides, names, strict=True)]

    def update(self, xs: Layers, ys: Layers | None = None) -> Self:
        """Add a batch: layers as in `pairwise`, with the same rows. It changes the stream and returns it."""
        sides = self._layers({"xs": xs} if ys is None else {"xs": xs, "ys": ys})
        arrays = [layer for side in sides for layer in side.values()]
        n, layers = len(arrays[0]), len(sides[0])
        if sizes := {len(layer) for layer in arrays} - {n}:
            raise ValueError(
                f"the layers of a batch must have the same rows, but have {n} and {quote(sizes)}"
            )
        if n < (fewest := CKA(debiased=True).min_conditions):
            raise ValueError(f"a batch needs at least {fewest} rows, not {n}; skip it, or join it to another")
        if is_traced(arrays):
            with tracing():
                points = [Points(layer) for layer in follow_tracers(arrays)]
                grams = [double_centred(side.gram(), side, unbiased=True).ravel() for side in points]
                hsic = cell_products(jnp.stack(grams), layers)
        else:
            read = [StoredRows(layer, np.arange(n), rescale=False) for layer in arrays]
            hsic = Sums(read, layers, np.array([n]), debiased=True).hsic(np.zeros((1, 1), int))[0][0]
        earlier = self._hsic if is_traced(self._hsic) or self._hsic is None else np.asarray(self._hsic, float)
        self._hsic = hsic / (n * (n - 3.0)) + (0 if earlier is None else earlier)
        self._names = tuple(map(tuple, sides))
        return self

    def result(self) -> pd.DataFrame:
        """The batches so far, with a row for each layer of xs and a column for each of ys."""
        if self._hsic is None or is_traced(self._hsic):
            raise ValueError(
                "this stream has no result yet; update it first. Under jit, pass it in as an argument, "
                "return it, and ask the one that comes out"
            )
        hsic, rows, columns = np.asarray(self._hsic, float), self._names[0], self._names[-1]
        with using_numpy():
            scores = alignment(hsic, np.sqrt(np.maximum(hsic[-sum(map(len, self._names)) :], 0)), len(rows))
        return pd.DataFrame(scores.T, layer_index(rows, "x"), layer_index(columns, "y"))

    def tree_flatten(self) -> tuple[tuple[Any], Any]:
        return (self._hsic,), (self._flatten, self._names)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: tuple[Any]) -> Self:
        stream = cls(flatten=static[0])
        stream._names, stream._hsic = static[1], leaves[0]
        return stream
