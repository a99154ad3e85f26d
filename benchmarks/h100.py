"""What XLA's compiler makes of each workload for an NVIDIA H100, and the bound on its speed that follows.

    make h100                                      # installs the compiler, and prints the table
    PYTHONPATH=build/cuda python benchmarks/h100.py --launches 20 tau-a    # one workload's slowest launches

No GPU is needed, and nothing is timed but the compiler. The data are synthetic.
"""

import argparse
import logging
import os
import re
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

os.environ["JAX_PLATFORMS"] = "cpu"

import jax
import numpy as np
from h100_compiler import USABLE_MEMORY, Schedule, compile_for_h100, devices
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import rsajax
from rsajax import backends
from rsajax.arrays._precision import computing
from rsajax.backends.xla import _chunk, _plan, _sampling, _setup

logging.getLogger("jax._src.xla_bridge").setLevel(logging.CRITICAL)  # the plugin finds no driver
SUBSETS, OTHER_ROWS = 10**9, 10**6


class Workload(NamedTuple):
    measure: Any
    most_kb: float | None = None  # the targets: written for a subset,
    least_bound: float | None = None  # and in million scores a second
    n: int = 28
    size: int = 12
    systems: int = 27
    columns: int = 2  # of the reference
    standardize: str | None = "subset"
    rows: str = "subsets"  # or "draws" of the conditions, or "permutations"


WORKLOADS = {
    "Spearman": Workload("rsa", 12, 3000),
    "Spearman, 46 of 92, 25 systems": Workload("rsa", 100, 300, 92, 46, 25, 40, None),
    "Spearman, 100 of 1,000, 8 systems": Workload("rsa", None, None, 1000, 100, 8, 40, None),
    "Spearman, draws of 28": Workload("rsa", rows="draws"),
    "Spearman, draws of 92, 25 systems": Workload("rsa", None, None, 92, 92, 25, 40, None, "draws"),
    "Spearman, permutations of 92, 25 systems": Workload(
        "rsa", None, None, 92, 92, 25, 40, None, "permutations"
    ),
    "CKA": Workload("cka"),
    "Procrustes": Workload("procrustes"),
    "Pearson": Workload(rsajax.RSA(statistic="pearson"), 25, 2000),
    "cosine": Workload(rsajax.RSA(statistic="cosine"), 25, 2000),
    "whitened cosine": Workload(rsajax.RSA(statistic="whitened-cosine"), 25, 2000),
    "debiased CKA": Workload(rsajax.CKA(debiased=True), 25, 2000),
    "distance correlation": Workload("distance_correlation", 25, 2000),
    "tau-a": Workload(rsajax.RSA(statistic="tau-a"), 50, 500),
    "Procrustes at rank 2": Workload(rsajax.Procrustes(rank=2), 260, 250),
    "Procrustes, 20 columns": Workload("procrustes", 2853, 25, columns=20),
    "SVCCA": Workload("svcca", 2484, 25),
    "Bures": Workload("bures", 691, 25),
}


@contextmanager
def on_h100s(count):
    """rsajax plans as it would for so many. It gives the mesh of their devices."""
    mesh = Mesh(np.array(devices(count)), (_chunk.DEVICES,))
    card = mock.Mock(memory_stats=lambda: {"bytes_limit": USABLE_MEMORY})
    with (
        mock.patch.multiple(
            jax, default_backend=lambda: "gpu", local_devices=lambda: [card], local_device_count=lambda: count
        ),
        mock.patch.object(_chunk, "mesh", return_value=mesh),
    ):
        yield mesh


class Planned(Exception):
    """Carries work out of the call that made it."""


def heavy_work(call, rows):
    """The first work with so many rows that a call asks for. Lighter work before it is not scored."""

    def score(work):
        if work.rows.count >= rows:
            raise Planned(work)
        return mock.Mock(length=work.rows.count, workers=1, fill=lambda start, scores: scores.fill(0.5))

    try:
        with mock.patch.object(backends, "_soonest", score):
            call()
    except Planned as planned:
        return planned.args[0]
    raise ValueError(f"the call scored no {rows:,} rows")


def placed(tree, mesh):
    whole = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(np.shape(leaf), jax.numpy.result_type(leaf), sharding=whole), tree
    )


def chunk_program(work, count=1, redoing=False):
    """The set-up of some work on so many devices; and its chunk's program, or the one for unsure scores."""
    with on_h100s(count) as mesh, computing(built_in=False):
        setup = _setup.Setup(work, _plan.memory_budget())
        layout = setup.redoing(10**6) if redoing else setup.layout
        rows = np.zeros((layout.stride * count, layout.slots), np.int32)
        source = setup._source() or _sampling.Given(rows, np.int64(0))
        inputs = _chunk.DeviceInputs(work.measure, setup._parts, None, None, source, setup._series)
        flags = np.zeros((count, layout.stride), bool) if redoing else None
        run = jax.jit(partial(_chunk.run_chunk.__wrapped__, layout=layout))
        return setup, run.lower(*placed((inputs, np.zeros(2, np.int64), flags), mesh))


def work_of(workload):
    rng = np.random.default_rng(0)
    rows = {
        "subsets": {"sizes": [workload.size], "subsets": SUBSETS},
        "draws": {"resample": rsajax.Bootstrap(OTHER_ROWS, over="conditions")},
        "permutations": {"permutations": OTHER_ROWS},
    }[workload.rows]
    return heavy_work(
        lambda: rsajax.sweep(
            {f"s{k}": rng.normal(size=(workload.n, 768)) for k in range(workload.systems)},
            rng.normal(size=(workload.n, workload.columns)),
            measures={"m": workload.measure},
            **rows,
            keep=False,
            baseline="s0",
            protocol=rsajax.Protocol(standardize_reference=workload.standardize),
            progress=False,
        ),
        OTHER_ROWS,
    )


def figures(workload, with_registers=True):
    """Of a whole summarised chunk: its sampling, its scores and their folding. And its launches."""
    setup, lowered = chunk_program(work_of(workload))
    program, layout = compile_for_h100(lowered, with_registers), setup.layout
    launches = sorted(Schedule(program.text).launches(), key=lambda launch: -launch.seconds)
    subsets = layout.stride
    seconds = sum(launch.seconds for launch in launches)
    usage = [program.registers.get(re.sub(r"[.-]", "_", launch.name), (0, 0)) for launch in launches]
    used = [counts for launch, counts in zip(launches, usage, strict=True) if launch.seconds > seconds / 100]
    return {
        "kernel": layout.plans[0].kernel.name,
        "block": layout.block,
        "launches": sum(launch.times for launch in launches) // layout.blocks,
        "kB": sum(launch.times * launch.written for launch in launches) / subsets / 1e3,
        "operations, k": sum(launch.times * launch.operations for launch in launches) / subsets / 1e3,
        "products, kFLOP": sum(launch.times * launch.products for launch in launches) / subsets / 1e3,
        "registers": max((registers for registers, _ in used), default=0),
        "spilt": sum(spilt for _, spilt in used),
        "memory, MB": program.memory / 1e6,
        "compile, s": program.seconds,
        "bound": workload.systems * subsets / seconds / 1e6,
    }, [(launch, subsets, *counts) for launch, counts in zip(launches, usage, strict=True)]


def misses(workload, row):
    return workload.most_kb and (
        row["kB"] > workload.most_kb or row["bound"] < workload.least_bound or row["spilt"]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"of: {'; '.join(WORKLOADS)}")
    parser.add_argument("--launches", type=int, default=0, metavar="N", help="also list the N slowest")
    options = parser.parse_args()
    for number, name in enumerate(options.names or WORKLOADS):
        row, launches = figures(workload := WORKLOADS[name])
        if not number:
            print("| work |", " | ".join(row), "| target |\n" + "| --- " * (len(row) + 2) + "|")
        cells = (
            cell if isinstance(cell, str) else f"{cell:,.{int(cell % 1 and cell < 100)}f}"
            for cell in row.values()
        )
        target = f"{workload.most_kb:,} kB; {workload.least_bound:,}" if workload.most_kb else ""
        print(
            f"| {name} |",
            " | ".join(cells),
            f"| {target}{', missed' * bool(misses(workload, row))} |",
            flush=True,
        )
        for launch, subsets, registers, spilt in launches[: options.launches]:
            each = launch.times / subsets
            print(
                f"    {launch.seconds / subsets * 1e9:7.2f} ns {launch.written * each:8,.0f} B "
                f"{launch.operations * each:9,.0f} operations {registers:4} registers {spilt:3} B spilt  "
                f"{launch.name} {launch.shapes[:100]}"
            )


if __name__ == "__main__":
    main()
