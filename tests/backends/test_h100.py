"""Every measure and option through the real compiler for an H100. No program starves it, and all fit."""

from functools import partial
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest

import rsajax
from rsajax.measures._names import MEASURES
from tests.backends.options import OPTIONS, sides

pytestmark = pytest.mark.h100
CALL_THE_HOST = (
    "permutation_matching",
    "soft_matching",
)  # which JAX cannot compile for a device that is not there
TUNED = [
    "Spearman",
    "Spearman, 46 of 92, 25 systems",
    "Pearson",
    "debiased CKA",
    "tau-a",
    "Procrustes at rank 2",
    "Procrustes, 20 columns",
    "SVCCA",
    "Bures",
]
TWICE = "rsa", "knn", "svcca", "bures", "rsa-tau-a", "rsa-pearson-sqeuclidean"  # others have their programs
EVERY = {name: (lambda *_, measure=measure: measure, False) for name, measure in MEASURES.items()} | OPTIONS
EVERY = {name: case for name, case in EVERY.items() if name not in (*CALL_THE_HOST, *TWICE)}
# Conditions, layers, references, their columns; and the sweep's options.
SHAPES = {
    "subsets": (28, 27, 1, 2, {"sizes": [12], "subsets": 10**6}),
    "permutations": (92, 100, 1, 40, {"permutations": 10_000}),
    "orders within strata": (28, 2, 9, 5, {"permutations": 10_000, "strata": [*"abcd" * 7]}),
    "draws of conditions": (28, 27, 1, 2, {"resample": rsajax.Bootstrap(10**5, over="conditions")}),
    "references and draws": (
        40,
        30,
        20,
        5,
        {"sizes": [35], "subsets": "all", "keep": False, "resample": rsajax.Bootstrap(7)},
    ),
}
SWEEPS = [
    *((option, "subsets") for option in EVERY),
    *((option, "permutations") for option in ("rsa-spearman", "cka", "procrustes")),
    ("cka", "orders within strata"),
    ("rsa-spearman", "draws of conditions"),
    *((option, "references and draws") for option in ("rsa-spearman", "cka-debiased", "procrustes-rank")),
]


@pytest.fixture
def h100(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("h100")


@pytest.mark.parametrize("name", TUNED)
def test_workloads_meet_their_targets(h100, name):
    row, _ = h100.figures(workload := h100.WORKLOADS[name], with_registers=False)
    assert not h100.misses(workload, row), row
    assert row["memory, MB"] < 2**32 / 1e6


@pytest.mark.filterwarnings("ignore:.*give it a `rank`")
@pytest.mark.parametrize(("option", "shape"), SWEEPS)
def test_sweeps_on_eight_devices_never_wait_and_fit_their_budget(h100, option, shape):
    (make, are_rdms), (*counts, options) = EVERY[option], SHAPES[shape]
    x, y = sides(*counts, are_rdms, shape == "references and draws")
    work = h100.heavy_work(
        partial(rsajax.sweep, {"a": x}, y, measures={"m": make(counts[0], 48)}, **options), 10_000
    )
    for redoing in (False, True)[: 1 + (option == "procrustes" and shape == "subsets")]:
        setup, lowered = h100.chunk_program(work, 8, redoing)
        program = h100.compile_for_h100(lowered)
        assert (setup.layout.devices, h100.Schedule(program.text).waits()) == (8, set())
        assert "all-reduce" not in program.text  # no device waits for another
        assert program.memory <= 2 * setup.budget


@pytest.mark.parametrize("part", range(2))
def test_gradients(h100, part):
    smooth = [
        measure
        for make, are_rdms in EVERY.values()
        if (measure := make(9, 3))._has_gradient and not (are_rdms or measure._reads_order_alone)
    ]
    subsets = rsajax.sample_subsets(9, size=8, count=10**5)

    def loss(x, y):
        in_subsets = rsajax.score_subsets(x, y, subsets, ("cka", rsajax.Procrustes(rank=2))[part]).mean()
        return in_subsets + sum(measure(x, y) for measure in smooth[part::2])

    with h100.on_h100s(1) as mesh:
        lowered = jax.jit(jax.grad(loss)).lower(
            *h100.placed((np.ones((9, 3), "f"), np.ones((9, 2), "f")), mesh)
        )
    assert h100.Schedule(h100.compile_for_h100(lowered).text).waits() <= {"conditional"}  # for unsure scores


def test_small_work_does_not_start_the_device(monkeypatch):
    """Here JAX has its real plugin."""
    monkeypatch.setattr(jax, "default_backend", pytest.fail)
    x, y = sides(28, 3, 1, 2)
    assert rsajax.sweep({"a": x}, y, sizes=[12], subsets=1000).summary()["mean"].notna().all()
