"""The programs of a sweep on an accelerator: they cannot starve it, and they fit its memory."""

from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import rsajax
from rsajax.arrays._precision import computing
from rsajax.backends import xla
from rsajax.backends._reduction import reduce_side
from rsajax.backends.xla import _chunk, _plan, _sampling, _setup
from tests import definitions
from tests.backends.options import OPTIONS, SUBSET, sides
from tests.backends.programs import check_lowers, primitives

pytestmark = pytest.mark.usefixtures("as_on_an_accelerator", "quick_compiles")
# Conditions, layers, references, their columns; and the sweep's options.
SHAPES = {
    "the paper's": (28, 27, 1, 2, {"sizes": [12], "subsets": 10**9, "keep": False, "protocol": SUBSET}),
    "permutations": (92, 100, 1, 40, {"permutations": 10_000}),
    "references and draws": (
        40,
        30,
        20,
        5,
        {"sizes": [35], "subsets": "all", "keep": False, "resample": rsajax.Bootstrap(7)},
    ),
}


class Found(Exception):
    pass


def planned(monkeypatch, option, shape):
    """The set-up of a sweep's heaviest work. Nothing is scored."""
    (make, are_rdms), (*counts, options) = OPTIONS[option], SHAPES[shape]
    x, y = sides(*counts, are_rdms, "resample" in options)

    def reduce(measure, side, **keywords):
        with computing(built_in=False):
            shapes = jax.eval_shape(partial(reduce_side.__wrapped__, **keywords), measure, side)
        return jax.tree.map(lambda leaf: np.ones(leaf.shape, leaf.dtype), shapes)

    def score(work):
        if work.rows.count > 1:
            with computing(built_in=False):
                raise Found(_setup.Setup(work, _plan.memory_budget()))
        return SimpleNamespace(length=1, workers=1, fill=lambda start, scores: scores.fill(0.5))

    monkeypatch.setattr(xla, "BACKEND", xla.BACKEND._replace(reduce=reduce, score=score))
    if are_rdms:
        options = {key: value for key, value in options.items() if key not in ("protocol", "resample")}
    with pytest.raises(Found) as found:
        rsajax.sweep({"a": x}, y, measures={"m": make(counts[0], 48)}, **options)
    return found.value.args[0]


@pytest.mark.sampled(6)
@pytest.mark.sampled(4 * len(SHAPES))
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("option", OPTIONS)
def test_programs_never_wait_for_the_host_and_fit_their_budget(monkeypatch, record_property, option, shape):
    setup = planned(monkeypatch, option, shape)
    layout, span = setup.layout, np.array([0, 1])
    source = setup._source() or _sampling.Given(np.zeros((layout.stride, layout.slots), np.int32), 0)
    inputs = _chunk.DeviceInputs(setup.work.measure, setup._parts, None, None, source, setup._series)
    runs = [(layout, None)]
    if layout.may_be_unsure:
        with computing(built_in=False):
            runs.append((setup.redoing(10**6), np.zeros((1, layout.stride), bool)))
    for run_layout, flags in runs:
        run = jax.jit(partial(_chunk.run_chunk.__wrapped__, layout=run_layout))
        with computing(built_in=False):
            check_lowers(run, inputs, span, flags)
            traced = run.trace(inputs, span, flags)
            assert not primitives(traced.jaxpr.jaxpr) & {"cond", "while"}  # a scan has a fixed length
            share = traced.lower().compile().memory_analysis().temp_size_in_bytes / setup.budget
        record_property("share of the budget", share)
        assert share <= 2


def test_the_budget_follows_the_devices_memory(monkeypatch):
    for memory, budget in ((60 * 2**30, 2**32), (12 * 2**30, 2**30)):
        device = SimpleNamespace(memory_stats=lambda memory=memory: {"bytes_limit": memory})
        monkeypatch.setattr(jax, "local_devices", lambda device=device: [device])
        assert _plan.memory_budget() == budget


def test_references_share_the_rank_products():
    (x, y), subsets = sides(28, 27, 8, 2), rsajax.sample_subsets(28, size=12, count=200)
    with jax.enable_x64(True):
        program = jax.jit(partial(rsajax.score_subsets, measure="rsa")).lower(x, y[:, None], subsets)
        scores = np.asarray(program.compile()(x, y[:, None], subsets))
    (product,) = (line for line in program.as_text().splitlines() if "dot_general" in line)
    assert product.endswith("tensor<200x384x27xbf16>")
    assert scores[5, 3, 7] == pytest.approx(definitions.rsa(x[3, subsets[7]], y[5, subsets[7]]))
