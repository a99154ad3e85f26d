"""Concrete work, laid out for the devices: its inputs there, and the shape of its chunks."""

from functools import cached_property
from itertools import product
from math import comb, prod
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from rsajax._threads import even_step
from rsajax.arrays._pairs import pair_count
from rsajax.arrays._platform import is_native, on_cpu, worker_count
from rsajax.backends._families import family_of
from rsajax.backends._listing import binomials
from rsajax.backends._seam import Recipe, Work
from rsajax.backends.xla import _folding
from rsajax.backends.xla._chunk import DeviceInputs, Layout, mesh, prepare_parts
from rsajax.backends.xla._kernels import _direct
from rsajax.backends.xla._kernels._kernel import Kernel
from rsajax.backends.xla._plan import make_plan, rounded, shape_of
from rsajax.backends.xla._sampling import Drawn, Enumerated, Inverted, RowSource, Sampled, Shuffled
from rsajax.measures._side import Side

# Each pair is for a CPU, and for an accelerator.
LIGHT_WORK = 2**26, 2**33  # scores × pairs that take less time than a compilation
CHUNK_SCORES = 2**22, 2**24  # scores copied back to the host at a time
FOLDED_SCORES = 2**22, 2**28  # scores in one digest, which takes megabytes
CHUNK_WORK = 2**27, 2**35  # scores × pairs between two chances to checkpoint, or to hear Ctrl-C
LITTLE_TO_PREPARE = 2**20  # values
MOST_ROWS = 2**24  # of a device's chunk
FEWEST_REDONE = 64
# One-off rows of all sizes and counts share a program. It has at least the first number of slots, if the
# second number of rows would then be light work. A sweep has about 2**12 of them.
ONE_OFF_SHAPES, ONE_OFF_BLOCK = ((32, 2**14), (16, 2**12)), 32


def with_rounded_count(sides: Side) -> Side:
    """[draws, count], with copies of the last up to one of a few counts."""
    places = np.minimum(np.arange(rounded(count := sides.batch_shape[1])), count - 1)
    return sides if len(places) == count else jax.tree.map(lambda leaf: leaf[:, places], sides)


def _is_light(work: Work, size: int, count: int) -> bool:
    return prod(work.shape) * pair_count(size) * count <= LIGHT_WORK[not on_cpu()]


def _padded(work: Work, recipe: Recipe | None) -> tuple[int, int, Recipe | None] | None:
    """The slots, rows and recipe of a program that other sizes share, if the work is light enough for one."""
    rows, n = work.rows, work.layers[0].sides.n
    if not work.measure._runs_in_numpy or rows.size < work.measure.min_conditions or rows.permuted:
        return None
    for least, count in ONE_OFF_SHAPES if rows.one_off and work.shape[0] == 1 and not work.summary else ():
        slots = min(n, max(least, 1 << (rows.size - 1).bit_length()))
        if _is_light(work, slots, max(count, rows.count)):
            return slots, ONE_OFF_BLOCK, None
    if recipe and recipe.kind == "subsets" and _is_light(work, recipe.most_size, recipe.most_count):
        return recipe.most_size, recipe.most_count, recipe
    return None


class Setup:
    """Light work is padded to one of a few shapes, so that it shares its program. Other work is not."""

    def __init__(self, work: Work, budget: int, most_block: int = MOST_ROWS) -> None:
        self.work, self.budget, rows, kind = work, budget, work.rows, int(not on_cpu())
        # The native library samples without compiling, so it serves a user's measure on CPU.
        recipe = None if on_cpu() and is_native() else rows.recipe
        self._pads = bool(padded := _padded(work, recipe))
        self._slots, count, self._recipe = padded or (rows.size, rows.count, recipe)
        self._distinct = not on_cpu() and family_of(work.measure).name == "ranks" and rows.are_distinct()
        light = _is_light(work, self._slots, count)
        self._count, fit = rounded(count, 2 if light else 5), with_rounded_count if light else lambda s: s
        self._parts = [(fit(x.sides), fit(y.sides)) for x, y in product(work.layers, work.references)]
        self.cells, cells = np.empty(work.shape[1:], np.int32), 0  # their places in a chunk's scores
        for (x, y), (layers, references) in zip(
            product(work.layers, work.references), self._parts, strict=True
        ):
            places = np.arange(references.batch_shape[1] * layers.batch_shape[1]).reshape(
                -1, layers.batch_shape[1]
            )
            self.cells[np.ix_(y.numbers, x.numbers)] = cells + places[: len(y.numbers), : len(x.numbers)]
            cells += places.size
        self._series, scores, row_bytes = None, work.shape[0] * cells, 8 * self._slots**2
        if work.summary:
            series = work.summary.series
            spare = [series[-1]] * (rounded(len(series)) - len(series) if light else 0)
            self._series = _folding.as_arrays(series + spare, self.cells.ravel()[work.summary.cells])
            row_bytes += _folding.SERIES_BYTES * work.shape[0] * len(series + spare)
            row_bytes += (_folding.MEMBER_BYTES + self._slots) * self._parts[0][0].n
        self._most_block = min(
            most_block, rounded(max(1, budget // 2 // (row_bytes + 16 * scores)), up=False)
        )
        most = (FOLDED_SCORES if work.summary else CHUNK_SCORES)[kind]
        most = min(most, CHUNK_WORK[kind] // max(1, pair_count(self._slots))) // scores
        self.layout = self._layout(min(most, MOST_ROWS, budget // 64))

    def _planned(self, most: int, kernel: Kernel | None = None) -> Layout:
        plans = tuple(
            make_plan(
                self.work.measure,
                *part,
                shape_of(
                    *part, self._slots, self._count, self.work.rows.permuted, self._distinct, self.budget
                ),
                min(most, self._most_block),
                kernel,
            )
            for part in self._parts
        )
        block = min(plan.block for plan in plans)
        return Layout(plans, self._slots, block, 1, block, 1)

    def _layout(self, most_rows: int) -> Layout:
        """Chunks are of one length, and so many that no device or core is left idle."""
        devices = jax.local_device_count() if self._count > FEWEST_REDONE else 1
        share = -(-self._count // devices)
        layout = self._planned(share)
        every, most = -(-share // layout.block), most_rows // layout.block
        if on_cpu() and every >= 2 * worker_count():
            most = even_step(-(-every // worker_count()), most)
        blocks = even_step(every, most)
        return layout._replace(blocks=blocks, stride=blocks * layout.block, devices=devices)

    def redoing(self, unsure: int) -> Layout:
        """The layout for rescoring flagged subsets. Its length is rounded, since each new one compiles."""
        most = FEWEST_REDONE
        while most < unsure:
            most *= 8
        layout = self._planned(most := min(most, self.layout.stride), _direct.KERNEL)
        return layout._replace(
            blocks=-(-most // layout.block), stride=self.layout.stride, devices=self.layout.devices
        )

    def _source(self) -> RowSource | None:
        size, n = self.work.rows.size, self._parts[0][0].n
        if (recipe := self._recipe) is None:
            return None
        if recipe.kind == "draws":
            return Drawn(recipe.stream)
        if recipe.kind != "subsets":
            orders = Shuffled(recipe.stream, recipe.blocks)
            return orders if recipe.kind == "orders" else Inverted(orders)
        if recipe.stream is not None:
            return Sampled(recipe.stream, np.int32(n))
        return Enumerated(
            np.pad(binomials(n, size), ((0, self._slots - size), (0, 0))), np.int64(comb(n, size) - 1)
        )

    def placed(self, tree: Any) -> Any:
        return jax.device_put(
            tree, NamedSharding(mesh(), PartitionSpec()) if self.layout.devices > 1 else None
        )

    @cached_property
    def inputs(self) -> DeviceInputs:
        values = [layers.values for layers, _ in self._parts]
        size = values[0].dtype.type(self.work.rows.size) if self._pads else None
        inputs = self.placed(
            DeviceInputs(self.work.measure, self._parts, None, size, self._source(), self._series)
        )
        is_single = self._count <= self.layout.stride * self.layout.devices
        if is_single or sum(array.size for array in values) <= LITTLE_TO_PREPARE:
            return inputs
        return inputs._replace(prepared=prepare_parts(inputs.parts, plans=self.layout.plans))
