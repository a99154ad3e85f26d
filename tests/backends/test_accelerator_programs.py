"""How work is planned for an accelerator. test_h100.py gives the plans to the real compiler."""

import re
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import rsajax
from rsajax.backends.xla import _kernels, _plan
from tests import definitions
from tests.backends.options import sides

pytestmark = pytest.mark.usefixtures("as_on_an_accelerator", "quick_compiles")


def test_the_budget_follows_the_devices_memory(monkeypatch):
    for memory, budget in ((60 * 2**30, 2**32), (12 * 2**30, 2**30)):
        device = SimpleNamespace(memory_stats=lambda memory=memory: {"bytes_limit": memory})
        monkeypatch.setattr(jax, "local_devices", lambda device=device: [device])
        assert _plan.memory_budget() == budget


def test_references_share_the_layers_counts(monkeypatch):
    monkeypatch.setattr(_kernels, "KERNELS", _kernels._rank_counts.KERNELS[1:])
    (x, y), subsets = sides(28, 27, 8, 2), rsajax.sample_subsets(28, size=12, count=200)
    with jax.enable_x64(True):
        program = jax.jit(partial(rsajax.score_subsets, measure="rsa")).lower(x, y[:, None], subsets)
        scores = np.asarray(program.compile()(x, y[:, None], subsets))
    assert set(re.findall(r"tensor<(\S*)384x200x27xui8>", program.as_text())) == {""}
    assert scores[5, 3, 7] == pytest.approx(definitions.rsa(x[3, subsets[7]], y[5, subsets[7]]))
