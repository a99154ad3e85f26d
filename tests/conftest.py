import gc
import os
from collections import Counter
from pathlib import Path

import jax
import numpy as np
import pytest
from jax._src import compiler
from scipy.io import loadmat
from threadpoolctl import threadpool_limits

import rsajax
from rsajax.backends.native import _kernels as native_kernels
from rsajax.backends.xla import _kernels
from rsajax.cpp import _library
from tests import quick
from tests.corpora import make_corpus
from tests.encoders import tiny

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the workers share a GPU
_library.FOLDER = Path(os.environ.get("RSAJAX_TEST_BUILD", _library.FOLDER))  # such as one with sanitizers
threadpool_limits(1, "blas")  # each core has a worker
gc.set_threshold(100_000)  # tracing makes many objects, and each collection walks them all
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.hookimpl(tryfirst=True)  # before `-m` picks by these marks
def pytest_collection_modifyitems(items):
    """Compiling takes most of the time, so `make test` leaves much of each grid to `make test-full`.

    It keeps a test's first case on the xla back end; and of a grid marked `sampled(n)`, one case in n.
    """
    seen = Counter()
    for item in items:
        if mark := item.get_closest_marker("sampled"):
            is_kept = sum(divmod(seen[item.function], mark.args[0])) % mark.args[0] == 0
        elif getattr(item, "callspec", None) and item.callspec.params.get("each_backend") == "xla":
            is_kept = not seen[item.function]
        else:
            continue
        seen[item.function] += 1
        if not is_kept:
            item.add_marker("full")


@pytest.fixture(autouse=True)
def _x64_stays_off():
    """So that a missing float64 context fails, and so does one that leaks."""
    assert not jax.config.jax_enable_x64
    yield
    assert not jax.config.jax_enable_x64


@pytest.fixture
def quick_compiles(monkeypatch):
    """For tests of many small programs. Those of kernels and of exact ties keep XLA's usual optimisations."""
    usual = compiler.get_compile_options

    def options(*arguments, env_options_overrides=None, **more):
        return usual(*arguments, env_options_overrides=quick.OPTIONS | (env_options_overrides or {}), **more)

    monkeypatch.setattr(compiler, "get_compile_options", options)
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def quick_figures(monkeypatch):
    """For tests that look at no figure. Each is still made and saved, but not rendered."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **options: file.write(b"figure"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def damaged(rng):
    """Seeded mutations of a file's bytes. RSAJAX_FUZZ sets how many, for a longer run."""
    bits = [
        b"",
        b'"',
        b"-",
        b"1e999",
        b"\n",
        b"!",
        b".",
        b",",
        b";",
        b" ",
        b"#",
        b"\0",
        b"\xff",
        b"nan",
        b"9" * 400,
    ]

    def mutations(content):
        for _ in range(int(os.environ.get("RSAJAX_FUZZ", 150))):
            mutant = bytearray(content)
            for _ in range(rng.integers(1, 4)):
                at, other = rng.integers(len(mutant) + 1, size=2)
                choices = [bits[rng.integers(len(bits))], rng.bytes(1), mutant[other : other + 20]]
                mutant[at : at + rng.choice([0, 1, 1, 1, 5, 10_000])] = choices[rng.integers(3)]
            yield bytes(mutant)

    return mutations


@pytest.fixture
def xla(monkeypatch):
    monkeypatch.setenv("RSAJAX_BACKEND", "xla")


@pytest.fixture(scope="module")
def as_on_an_accelerator():
    """Its kernels and its plans, on whichever device is at hand."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        patch.setenv("RSAJAX_BACKEND", "xla")
        jax.clear_caches()
        yield
    jax.clear_caches()


@pytest.fixture
def native(monkeypatch):
    if not _library.instruction_sets():
        pytest.skip("the native library is not built")
    monkeypatch.setenv("RSAJAX_BACKEND", "native")


@pytest.fixture(params=["native", "xla"])
def each_backend(request):
    request.getfixturevalue(request.param)
    return request.param


@pytest.fixture(params=_library.INSTRUCTION_SETS)
def each_instruction_set(request, native, monkeypatch):
    if request.param not in _library.instruction_sets():
        pytest.skip(f"this processor has no {request.param}")
    monkeypatch.setenv("RSAJAX_INSTRUCTIONS", request.param)


@pytest.fixture
def kernels_used(monkeypatch):
    """Let small work reach the fast kernels, and record which ones it reaches."""
    used, make = set(), native_kernels.make

    def choose(*arguments):
        kernel = _kernels.choose_kernel(*arguments)
        used.add(kernel.name)
        return kernel

    monkeypatch.setattr(_kernels, "LITTLE_WORK", 0)
    monkeypatch.setattr("rsajax.backends.xla._plan.choose_kernel", choose)
    monkeypatch.setattr(native_kernels, "make", lambda name, *rest: used.add(name) or make(name, *rest))
    return used


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("RSAJAX_DATA"):
        pytest.skip("needs real data: set RSAJAX_DATA (see docs/development.md)")
    return Path(os.environ["RSAJAX_DATA"])


@pytest.fixture(scope="session")
def rdm92(data):
    """Square matrices by name, for 8 models and for 8 recordings of human IT."""
    models = loadmat(data / "rdm92/92_modelRDMs.mat", simplify_cells=True)["Models"]
    brains = loadmat(data / "rdm92/92_brainRDMs.mat", squeeze_me=True, struct_as_record=False)["RDMs"]
    return {item["name"]: item["RDM"] for item in models}, {item.name: item.RDM for item in brains.flat}


@pytest.fixture
def corpus(tmp_path):
    return make_corpus(tmp_path / "corpus")


@pytest.fixture
def store(tmp_path, corpus):
    rsajax.speech.collect_tokens(corpus, tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("tiny-wav2vec2"))
