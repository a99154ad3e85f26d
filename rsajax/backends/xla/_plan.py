"""Which kernel takes some work, and how much of it at a time."""

from functools import lru_cache, partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp

from rsajax._threads import even_step
from rsajax.arrays._platform import on_cpu
from rsajax.backends.xla._core import Plan, prepare, score_block
from rsajax.backends.xla._kernels import choose_kernel
from rsajax.backends.xla._kernels._kernel import Kernel, Shape
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side

CPU_BLOCK, CPU_BLOCK_BYTES = 264, 2**21  # not 256 subsets, whose rows would share cache sets
LEAST_BLOCK, ACCELERATOR_BLOCK = 256, 2**18
MEMORY_SHARE, UNKNOWN_MEMORY = 8, 2**32  # a few programs are under way at once, beside their inputs
SLACK = 2  # XLA may keep values alive that the traced order would have freed
# The axes to shrink when memory is short, in order, and how far. Layers and subsets share most work.
SHRINKING = (
    ("draws", 1),
    ("references", 32),
    ("block", LEAST_BLOCK),
    ("references", 1),
    ("layers", 1),
    ("block", 1),
)


def memory_budget() -> int:
    """The bytes that one program may use: a power of 2, so that like devices get the same programs."""
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", UNKNOWN_MEMORY)
    return 2 ** ((memory // MEMORY_SHARE).bit_length() - 1)


def rounded(count: int, bits: int = 2, up: bool = True) -> int:
    """Round to that many leading bits, so that few shapes are compiled: 4, 6, 8, 12, 16, 24."""
    step = 1 << max(count.bit_length() - bits, 0)
    return count + (-count % step if up else -(count % step))


def shape_of(
    layers: Side, references: Side, size: int, count: int, permuted: bool, distinct: bool, budget: int
) -> Shape:
    draws, breadth, depth = *references.batch_shape, layers.batch_shape[1]
    return Shape(draws, breadth, depth, layers.n, size, count, permuted, distinct, on_cpu(), budget)


def make_plan(
    measure: Measure,
    layers: Side,
    references: Side,
    shape: Shape,
    most: int,
    kernel: Kernel | None = None,
) -> Plan:
    """Choose a kernel and how much it takes at a time, within a limit on the subsets in a block."""
    kernel = kernel or choose_kernel(measure, layers, references, shape)
    if shape.on_cpu:
        fitting = max(kernel.least_block, CPU_BLOCK_BYTES // kernel.footprint(layers, references, shape))
        whole = fitting // 32 * 32 or rounded(fitting, 1, up=False)  # whole vectors, where there is room
        return Plan(kernel, min(whole, CPU_BLOCK, most), 1, 1, shape.layers)
    room = shape.budget // (32 * shape.draws * shape.references * shape.layers)  # for the scores themselves
    block = min(rounded(max(room, 1), up=False), ACCELERATOR_BLOCK, most)
    if kernel.fuses:
        needed = SLACK * shape.draws * shape.references * kernel.footprint(layers, references, shape)
        if (fitting := rounded(shape.budget // needed, up=False)) >= min(block, LEAST_BLOCK):
            return Plan(kernel, min(block, fitting), shape.draws, shape.references, shape.layers)
    leaves, structure = jax.tree.flatten((measure, layers, references))
    types = tuple(jax.ShapeDtypeStruct(jnp.shape(leaf), jnp.result_type(leaf)) for leaf in leaves)
    whole_plan = Plan(kernel, block, shape.draws, shape.references, shape.layers)
    return _fitted(structure, types, whole_plan, shape.size, shape.budget)


@lru_cache(256)
def _fitted(structure: Any, types: tuple[Any, ...], whole: Plan, size: int, budget: int) -> Plan:
    """Shrink the plan to fit memory. The need is counted in the traced program, so any measure works."""
    measure, layers, references = jax.tree.unflatten(structure, types)

    @lru_cache(1)
    def excess(plan: Plan) -> float:
        prepared = jax.eval_shape(partial(prepare, plan=plan), layers, references)
        subsets, score = (
            jax.ShapeDtypeStruct((size, plan.block), jnp.int32),
            partial(score_block, size=size, plan=plan),
        )
        return (
            SLACK * _peak_bytes(jax.make_jaxpr(score)(measure, prepared, references, subsets).jaxpr) / budget
        )

    plan = whole
    for axis, least in SHRINKING:
        while (held := getattr(plan, axis)) > least and excess(plan) > 1:
            fewer = max(least, min(int(held / excess(plan)), 3 * held // 4))
            even = rounded(fewer, up=False) if axis == "block" else even_step(getattr(whole, axis), fewer)
            plan = plan._replace(**{axis: even})  # type: ignore[arg-type]
    return plan


def _peak_bytes(jaxpr: Any) -> int:
    """The peak memory of a traced program, if XLA were to fuse none of its steps."""
    last_use = {id(var): k for k, step in enumerate(jaxpr.eqns) for var in step.invars}
    last_use |= {id(var): len(jaxpr.eqns) for var in jaxpr.outvars}
    freed, held, peak = [0] * (len(jaxpr.eqns) + 1), 0, 0
    for k, step in enumerate(jaxpr.eqns):
        inner = [getattr(param, "jaxpr", param) for param in jax.tree.leaves(step.params)]
        within = max((_peak_bytes(body) for body in inner if hasattr(body, "eqns")), default=0)
        peak = max(peak, held + within)
        for var in step.outvars:
            size = prod(var.aval.shape) * var.aval.dtype.itemsize if hasattr(var.aval, "dtype") else 0
            held += size
            freed[last_use.get(id(var), k)] += size
        is_loop = step.primitive.name in ("scan", "while")  # whose results stand beside its steps
        peak, held = max(peak, held + within * is_loop), held - freed[k]
    return peak
