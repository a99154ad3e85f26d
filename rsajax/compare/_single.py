"""Calls that take two sides and give an array. Their leading axes broadcast, and they may be traced."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from rsajax.arrays._checks import quote
from rsajax.arrays._devices import keeping_devices
from rsajax.arrays._mesh import on_any_mesh
from rsajax.arrays._namespace import using_numpy
from rsajax.arrays._pairs import both
from rsajax.arrays._platform import stays_on_device
from rsajax.arrays._precision import evaluate, is_traced
from rsajax.backends import score_whole
from rsajax.backends._losses import by_products, suits_products
from rsajax.engine._batches import score_rows
from rsajax.inputs._inputs import Inputs, make_inputs
from rsajax.inputs._labels import as_labels, check_unique, rows_of
from rsajax.inputs._sides import check_finite
from rsajax.inputs._sources import Layers, as_mapping
from rsajax.inputs._tokens import Tokens
from rsajax.inputs._trees import named_layers
from rsajax.measures._measure import Measure, Score
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.measures._side import Distances, Side, map_batch, take_rows


class MatchedSides(NamedTuple):
    """x and y, in one order of conditions. Each is one batch; or, where its layers differ in form, a list."""

    inputs: Inputs
    x: Side | list[Side]
    y: Side | list[Side]  # which carries the mask

    def map(self, function: Callable[[Side, Side], Any]) -> Any:
        """A function of two batches, whose leading axes broadcast."""
        if not isinstance(self.x, list) and not isinstance(self.y, list):
            return function(self.x, self.y)
        xs, ys = np.broadcast_arrays(_items(self.x), _items(self.y))
        found = [function(x, y) for x, y in zip(xs.flat, ys.flat, strict=True)]
        return (jnp if is_traced(found) else np).stack(found).reshape(*xs.shape, *found[0].shape)


def _items(side: Side | list[Side]) -> np.ndarray:
    """Single sides, in an array of the batch's shape."""
    if isinstance(side, list):
        return np.stack([_items(layer) for layer in side])
    items = np.empty(side.batch_shape, object)
    for place in np.ndindex(items.shape):
        items[place] = jax.tree.map(itemgetter(place), side)
    return items


def _batch_shape(side: Side | list[Side]) -> tuple[int, ...]:
    return (len(side), *side[0].batch_shape) if isinstance(side, list) else side.batch_shape


def _joined(layers: list[Side], value: Any) -> Side | list[Side]:
    """A list, a mapping and the layers of `Tokens` are each a leading axis."""
    values = value.values if isinstance(value, Tokens) else as_mapping(value)
    if not isinstance(values, Mapping) and not (isinstance(value, Tokens) and len(values.shape) > 2):
        return layers[0]
    if len({(jax.tree.structure(layer), layer.values.shape) for layer in layers}) > 1:
        return layers
    module = jnp if is_traced(layers) or stays_on_device(layers[0].values) else np
    return jax.tree.map(lambda *leaves: module.stack(leaves), *layers)


def _as_mask(where: Any, inputs: Inputs) -> Any:
    mask, labels = jnp.asarray(where) if is_traced(where) else np.asarray(where), inputs.inventory.labels
    if mask.dtype != bool or mask.shape[-1:] != labels.shape:
        raise ValueError(
            f"where must be booleans [..., {len(labels)}], not {mask.dtype} with shape {mask.shape}"
        )
    if not (hasattr(where, "iloc") and mask.ndim == 1 and inputs.inventory.is_labelled):
        return mask
    check_unique(given := as_labels(where.index, "where"), "where")
    if ((rows := rows_of(labels, given)) < 0).any():
        raise ValueError(f"where has no value for the labels {quote(labels[rows < 0])}")
    return mask[rows]


def _masked(y: Side, mask: Any) -> Side:
    batch, module = np.broadcast_shapes(y.batch_shape, mask.shape[:-1]), jnp if is_traced(y, mask) else np
    values = module.broadcast_to(y.values, batch + y.values.shape[len(y.batch_shape) :])
    return replace(y, values=values, keep=module.broadcast_to(mask, (*batch, y.n)))


def paired(x: Any, other: Any, name: str) -> Any:
    """The other side, with its layers in the order of x's if both name several."""
    first, second = named_layers(x), named_layers(other)
    if not (isinstance(first, Mapping) and isinstance(second, Mapping) and len(first) > 1 < len(second)):
        return other
    if first.keys() != second.keys():
        raise ValueError(f"x and {name} name different layers; rsajax.pairwise scores each against each")
    return other if list(first) == list(second) else {layer: second[layer] for layer in first}


def matched_sides(
    x: Any, y: Any, measure: MeasureLike, where: Any = None, seed: Any = None, **options: Any
) -> MatchedSides:
    """In the order of the first that has labels. y may be None. The options are those of `make_inputs`.

    With a seed, they are for a permutation test.
    """
    y = paired(x, y, "y")
    options.setdefault("leave_out", False)
    inputs = make_inputs(
        x, y, {"measure": as_measure(measure)}, roles=("x", "y"), lone=True, batched=True, **options
    )
    inputs = inputs if seed is None else inputs.exchangeable(seed)
    layers = inputs.observed(0)
    references, y = (layers, x) if y is None else (inputs.observed(1), y)
    mask = None if where is None else _as_mask(where, inputs)
    first, second = _joined(layers, x), _joined(references, y)
    shapes = _batch_shape(first), _batch_shape(second), () if mask is None else mask.shape[:-1]
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"the leading axes of x, y and where, {shapes}, do not broadcast") from None
    controls = inputs.measure._controls
    names = [source.name for source in inputs.layers + inputs.references] + [
        f"control {k}" for k in range(len(controls))
    ]
    labels = inputs.inventory.labels if inputs.inventory.is_labelled else None
    for name, side in zip(names, [*layers, *references, *controls], strict=True):
        if inputs.measure.nan_policy == "raise":
            check_finite(side, name, labels, mask)
    if mask is not None and isinstance(second, list):
        if mask.ndim > 1:
            raise ValueError("the layers of y differ in form, so where must be one mask for them all")
        second = [_masked(layer, mask) for layer in second]
    elif mask is not None:
        second = _masked(second, mask)  # type: ignore[arg-type]
    return MatchedSides(inputs, first, second)


def _check_no_gaps(measure: Measure, side: Side) -> None:
    if isinstance(side, Distances):
        with using_numpy():
            between_defined = map_batch(lambda item: both(item.defined()), side)
        if np.any(between_defined & ~np.isfinite(side.values)):
            raise ValueError(f"{measure!r} can omit whole conditions, but only RSA can omit single distances")


def _score(measure: Measure, x: Side, y: Side) -> Score:
    omits = measure.nan_policy == "omit"
    for side in (
        (x, y) if omits and not measure._compares_pairs and y.keep is None and not is_traced(x, y) else ()
    ):
        _check_no_gaps(measure, side)
    if is_traced(measure, x, y) and suits_products(measure, x, y):
        return evaluate(by_products, measure, x, y)
    if measure.reads_mask or not (omits or y.keep is not None):
        return score_whole(measure, x, y)
    if not is_traced(measure, x, y):  # the engine drops the rows, however many there are
        return score_rows(measure, x, y, np.arange(x.n)[None])[..., 0][()]
    if y.keep is not None and not is_traced(y.keep):
        kept = np.flatnonzero((masks := y.keep.reshape(-1, y.n))[0])
        if (masks == masks[0]).all() and len(kept) >= measure.min_conditions:
            x, y = take_rows(x, kept), take_rows(replace(y, keep=None), kept)
    return score_whole(measure, x, y)


@on_any_mesh
@keeping_devices
def score(measure: Measure, x: Layers, y: Layers, where: ArrayLike | None, flatten: bool) -> Score:
    sides = matched_sides(x, y, measure, where, flatten=flatten)
    return sides.map(partial(_score, sides.inputs.measure))
