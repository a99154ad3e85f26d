"""Running under a caller's mesh of devices, whether its axes are explicit, automatic or manual."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def _is_dict(value: object) -> bool:
    return type(value) is dict


def arrays_in(tree: Any) -> Iterator[Array]:
    """JAX's arrays and tracers. A plain dict may have keys that JAX cannot sort."""
    for leaf in jax.tree.leaves(tree, _is_dict):
        if _is_dict(leaf):
            yield from arrays_in(list(leaf.values()))
        elif isinstance(leaf, (jax.core.Tracer, Array)):
            yield leaf


def _tracers(tree: Any) -> Iterator[Array]:
    return (array for array in arrays_in(tree) if isinstance(array, jax.core.Tracer))


def _in_order(tree: Any) -> Any:
    """JAX sorts the keys of a plain dict, which would reorder the layers."""

    def ordered(leaf: Any) -> Any:
        return OrderedDict((key, _in_order(item)) for key, item in leaf.items()) if _is_dict(leaf) else leaf

    return jax.tree.map(ordered, tree, is_leaf=_is_dict)


def _mesh_of(tree: Any) -> AbstractMesh | None:
    """For traced values: the mesh in force, or else the one that they lie on."""
    meshes = [jax.typeof(tracer).sharding.mesh for tracer in _tracers(tree)]
    return next((mesh for mesh in meshes and [jax.sharding.get_abstract_mesh(), *meshes] if mesh.size), None)


def on_any_mesh(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Explicit axes become automatic inside the function, and its results are replicated over them.

    Every score mixes all rows, and explicit mode would ask at each step how to shard the outcome.
    """

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        if (mesh := _mesh_of((arguments, options))) is None or not mesh.explicit_axes:
            return function(*arguments, **options)
        leaves, structure = jax.tree.flatten(_in_order((arguments, options)))
        traced = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}

        def of_traced(moved: dict[int, Array]) -> Returned:
            given = [moved.get(place, leaf) for place, leaf in enumerate(leaves)]
            positional, named = jax.tree.unflatten(structure, given)
            return function(*positional, **named)

        whole = NamedSharding(mesh, PartitionSpec())
        return jax.sharding.auto_axes(of_traced, axes=mesh.explicit_axes, out_sharding=whole)(traced)

    return call


def shared_axes(values: Array) -> tuple[str, ...]:
    """The axes of the mesh over which XLA may share out the work on these values."""
    mesh = _mesh_of(values)
    return tuple(axis for axis in mesh.auto_axes if mesh.shape[axis] > 1) if mesh else ()


def split_by_columns(matrix: Array) -> Array:
    """Each device holds some columns of all rows. So the products of rows need a sum, and no gather."""
    if not (mesh := _mesh_of(matrix)) or not (axes := shared_axes(matrix)):
        return matrix
    return jax.lax.with_sharding_constraint(matrix, NamedSharding(mesh, PartitionSpec(None, axes)))


def varying_with(values: Any, *sources: Any) -> Any:
    """The same values. Under `shard_map`, their type says that they vary wherever the sources do."""
    if not list(_tracers(sources)) or not jax.sharding.get_abstract_mesh().manual_axes:
        return values
    never = sum(jnp.zeros_like(source, bool, ()) for source in jax.tree.leaves((values, sources))) > 0
    return jax.tree.map(lambda leaf: jnp.where(never, leaf, leaf), values)
