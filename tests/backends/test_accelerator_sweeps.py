"""Sweeps as an accelerator runs them, on the devices at hand, against the native back end."""

import os
import subprocess
import sys
import threading
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest

import rsajax
from rsajax.arrays import _namespace
from rsajax.backends.xla import _kernels, _scorer, _setup
from rsajax.cpp._library import instruction_sets
from tests.backends.options import OPTIONS, SUBSET, sides
from tests.chunks import shorten
from tests.definitions import assert_close
from tests.quick import QUICK

pytestmark = pytest.mark.usefixtures("as_on_an_accelerator", "quick_compiles")


def tables(result):
    views = [result.summary(), result.gaps("b"), result.effects("b"), result.extremes("b")]
    return [*views, result.to_frame()] if result.kept else views


def check_same_as_native(**options):
    if not instruction_sets():
        pytest.skip("the native library is not built")
    found = tables(rsajax.sweep(**options))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RSAJAX_BACKEND", "native")
        expected = tables(rsajax.sweep(**options))
    for ours, theirs in zip(found, expected, strict=True):
        # Of subsets that are drawn twice, or whose ranks tie, rounding may prefer either.
        tied = ["subset", "conditions"] if "extreme" in ours and options["subsets"] != "all" else []
        pd.testing.assert_frame_equal(ours.drop(columns=tied), theirs.drop(columns=tied), rtol=0, atol=1e-11)


def small(option, **options):
    """Five layers, two sizes and a count that is not round, so that all are padded."""
    make, are_rdms = OPTIONS[option]
    x, y = sides(9, 5, 1, 2, are_rdms, width=12)
    systems = dict(zip("ab", x._singles(), strict=False)) if are_rdms else {"a": x[:4], "b": x[4]}
    return {
        "systems": systems,
        "reference": y,
        "measures": {"m": make(9, 12)},
        "sizes": [6, 7],
        "subsets": 99,
    } | options


@pytest.mark.sampled(12)
@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_gives_the_native_scores(monkeypatch, option):
    monkeypatch.setattr(_kernels, "LITTLE_WORK", 0)
    check_same_as_native(**small(option))


def check_summaries_and_unsure_scores(patch):
    """In several chunks, with draws. One layer is nearly a line, so some of its subsets are redone."""
    patch.setattr(_kernels, "LITTLE_WORK", 0)
    shorten(patch, 24)
    x, y = sides(9, 3, 2, 2, tokens=True, width=12)
    x.values[0, :, 1:] *= np.arange(18)[:, None] % 9 == 0
    options = {"systems": {"a": x, "b": rsajax.Tokens(x.values[2] ** 2, x.labels)}, "reference": y}
    options |= {
        "sizes": [5, 6],
        "resample": rsajax.Bootstrap(2),
        "protocol": SUBSET,
        "measures": ["procrustes"],
    }
    check_same_as_native(**options, subsets="all", keep=False)
    check_same_as_native(**options, subsets=150)


@pytest.mark.full
def test_summaries_of_references_that_differ_in_form_or_outnumber_the_layers():
    x, y = sides(9, 2, 3, 2)
    references = {"p": y[0], "q": y[1, :, :1], "r": y[2]}
    options = {"measures": ["cka"], "sizes": [5], "subsets": 70, "keep": False, "protocol": SUBSET}
    check_same_as_native(systems={"a": x[0], "b": x[1]}, reference=references, **options)
    check_same_as_native(systems={"a": x[0], "b": x[1]}, reference=y, **options | {"protocol": None})


@pytest.mark.full
def test_summaries_and_unsure_scores_on_one_device(monkeypatch):
    redone, redoing = [], _setup.Setup.redoing
    monkeypatch.setattr(_setup.Setup, "redoing", lambda *given: redone.append(1) or redoing(*given))
    check_summaries_and_unsure_scores(monkeypatch)
    assert redone


@pytest.mark.usefixtures("native")
@pytest.mark.full
def test_the_same_on_four_devices():
    program = """
import jax, pytest
from tests.backends import test_accelerator_sweeps as tests
jax.default_backend = lambda: "gpu"
assert jax.local_device_count() == 4
tests.check_summaries_and_unsure_scores(pytest.MonkeyPatch())
tests.check_same_as_native(**tests.small("rsa-spearman", sizes=[], permutations=70))
"""
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"} | QUICK
    variables |= {"PYTHONPATH": os.pathsep.join(sys.path), "RSAJAX_BACKEND": "xla"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | variables, check=True)


def spy(monkeypatch, watch):
    run = _scorer.run_chunk
    monkeypatch.setattr(
        _scorer, "run_chunk", lambda *given, layout: watch(partial(run, *given, layout=layout), layout)
    )


def test_what_a_summarised_sweep_moves_is_fixed_for_each_chunk(monkeypatch):
    """The guard refuses any other transfer to the program."""
    moved, chunks, totals = [], [], []

    def counted(function, tree, *rest):
        moved.append(sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree)))
        return function(tree, *rest)

    def guarded(run, layout):
        chunks.append(layout.stride)
        with jax.transfer_guard("disallow"):
            return run()

    for name in ("device_put", "device_get"):
        monkeypatch.setattr(jax, name, partial(counted, getattr(jax, name)))
    spy(monkeypatch, guarded)
    for count in (2**12, 2**17):
        moved.clear(), chunks.clear()
        rsajax.sweep(**small("cka", sizes=[6], subsets=count, keep=False))
        totals.append((sum(moved), len(chunks)))
        assert max(chunks) >= count
    assert totals[0] == totals[1]


def test_the_next_chunk_is_dispatched_before_the_last_is_read(monkeypatch):
    shorten(monkeypatch, 24)
    dispatched, second = [], threading.Event()

    def watch(run, layout):
        found = run()
        if layout.block > 1:
            dispatched.append(1)
            second.set() if len(dispatched) > 1 else None
            assert second.wait(60)  # until then, the first cannot be read
        return found

    spy(monkeypatch, watch)
    rsajax.sweep(**small("cka", sizes=[6], keep=False))
    assert len(dispatched) > 3


@pytest.mark.parametrize("keep", [True, False])
def test_a_device_that_runs_out_gets_half_the_block(monkeypatch, keep):
    blocks, room = [], 40

    def cramped(run, layout):
        blocks.append(layout.block)
        if layout.block > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run()

    spy(monkeypatch, cramped)
    check_same_as_native(**small("cka", sizes=[6], keep=keep, inventories={"mine": range(6)}))
    assert sorted({*blocks} - {1}, reverse=True)[-3:] == [128, 64, 32]
    room = 0
    with pytest.raises(MemoryError, match="even for one subset at a time"):
        rsajax.sweep(**small("cka"))


@pytest.mark.full
def test_a_small_budget_splits_layers_and_references(monkeypatch):
    monkeypatch.setattr(_scorer, "memory_budget", lambda: 2**21)
    plans, (x, y) = [], sides(24, 11, 3, 2)
    spy(monkeypatch, lambda run, layout: plans.extend(layout.plans) or run())
    check_same_as_native(
        systems={"a": x[1:], "b": x[0]}, reference=y, measures={"m": "rsa"}, sizes=[12], subsets=9
    )
    assert (plans[-1].references, plans[-1].layers < 11) == (1, True)


@pytest.mark.parametrize("platform", ["gpu", "cpu"])
@pytest.mark.full
def test_a_sweep_of_five_sizes_and_three_measures_compiles_few_programs(monkeypatch, caplog, platform):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    _namespace._program.cache_clear()
    counts = []
    for layers, count in ((5, 50), (6, 60)):
        (x, y), _ = sides(28, layers, 1, 2), caplog.clear()
        with caplog.at_level("DEBUG", "jax._src.dispatch"):
            rsajax.sweep({"a": x}, y, sizes=[4, 6, 8, 10, 12], subsets=count, protocol=SUBSET).summary()
        counts.append(caplog.text.count("Finished XLA compilation"))
    _namespace._program.cache_clear()
    assert 0 < counts[0] <= 12 + (platform == "cpu")  # an empty one, which tries an option of the compiler
    assert counts[1] == 0


def orders_null(references, strata=None):
    """With more references than layers, the sides change places."""
    x, y = sides(9, 2, references, 2)
    return rsajax.permutation_test(x[:, None], y, "cka", permutations=70, strata=strata, seed=2**40 + 1).null


def draws_scores():
    options = small(
        "cka", sizes=[], resample=rsajax.Bootstrap(70, over="conditions"), seed=3, measures=["rsa"]
    )
    return rsajax.sweep(**options)._scores.scores["drawn"]


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("source", "call"),
    [
        ("Inverted", partial(orders_null, 3, [*"abbacabcb"])),
        ("Shuffled", partial(orders_null, 1)),
        ("Drawn", draws_scores),
    ],
)
def test_a_device_makes_the_hosts_orders_and_draws(monkeypatch, native, source, call):
    shorten(monkeypatch, 24)
    expected, sources, run = call(), [], _scorer.run_chunk

    def watched(inputs, *rest, layout):
        sources.append(type(inputs.source).__name__)
        return run(inputs, *rest, layout=layout)

    monkeypatch.setenv("RSAJAX_BACKEND", "xla")
    monkeypatch.setattr(_scorer, "run_chunk", watched)
    assert_close(call(), expected)
    assert sources.count(source) > 1  # in several chunks


@pytest.mark.parametrize("option", ["procrustes", "procrustes-rank"])
def test_permuted_shapes_give_the_native_scores(option):
    """Their chance levels, and so their gaps, come from permutations."""
    check_same_as_native(**small(option, sizes=[], permutations=20))
