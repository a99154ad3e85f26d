"""Large arrays that lie on an accelerator stay there, and give what their copies on the host give."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import rsajax
from rsajax.arrays import _namespace, _platform
from rsajax.measures._names import MEASURES
from tests.backends.options import SUBSET, sides
from tests.definitions import assert_close

ROWS = rsajax.sample_subsets(12, size=5, count=7)


def swept(x, y, **options):
    return rsajax.sweep({"a": x}, y, sizes=[5], subsets=9, **options).to_frame()["score"].to_numpy()


CALLS = {
    "one comparison": rsajax.cka,
    "sweep": lambda x, y: swept(x, y, measures=["cka", "procrustes"]),
    "pairwise": lambda x, y: rsajax.pairwise(x).to_numpy(),
    "subsets": lambda x, y: rsajax.score_subsets(list(x), y, ROWS, "procrustes"),
    "permutations": lambda x, y: rsajax.permutation_test(x, y, "cka", permutations=9).null,
    "distances": lambda x, y: rsajax.rdm(x),
}
OTHER_CALLS = {
    "a mask": lambda x, y: rsajax.cka(x, y, where=np.arange(12) > 2),
    "masks": lambda x, y: rsajax.score_subsets(x, y, ROWS, "cka", where=np.eye(2, 12) == 0),
    "omit": lambda x, y: rsajax.rsa(x, y, nan_policy="omit"),
    "flatten": lambda x, y: rsajax.pairwise(x[0].reshape(12, 2, -1), y, flatten=True).to_numpy(),
    "standardised in each subset": lambda x, y: swept(x, y, measures=["cka"], protocol=SUBSET),
    "a transform": lambda x, y: swept(x, y, protocol=rsajax.Protocol(reference_transform=np.ndarray.copy)),
    "your own": lambda x, y: rsajax.make_measure(lambda a, b: jnp.std(a[:, 0] - b[:, 0]))(x, y),
    "features that are not reduced": lambda x, y: swept(x, y, measures=[rsajax.SVCCA(rank=2)]),
}


@pytest.fixture(autouse=True)
def _beside_a_gpu(monkeypatch, native, quick_compiles):
    monkeypatch.delenv("RSAJAX_BACKEND")
    monkeypatch.setattr(_platform, "_may_have_accelerators", lambda: True)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    forget = _namespace._program.cache_clear
    yield
    forget()


@pytest.fixture
def all_stay(monkeypatch):
    monkeypatch.setattr(_platform, "LEAST_KEPT", 1)


def check_same_as_copies(call, x, y):
    x, y = jnp.asarray(x), jnp.asarray(y)
    found = call(x, y)
    assert type(found).__module__ == "numpy"
    assert_close(found, call(np.asarray(x), np.asarray(y)), 1e-11)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("call", CALLS)
def test_large_arrays_stay(monkeypatch, call):
    """NumPy's memory is traced, and XLA's is not. A view would cost nothing, but float64 takes a copy."""
    monkeypatch.setattr(_platform, "LEAST_KEPT", 2**19)
    x, y = sides(12, 2, 1, 2, width=44_000)
    check_same_as_copies(CALLS[call], x := jnp.asarray(x), y[0])
    tracemalloc.start()
    CALLS[call](x, y[0])
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    assert peak < x[0].nbytes / 2


def test_small_arrays_and_those_that_a_jit_closes_over_compile_nothing_of_ours(monkeypatch):
    monkeypatch.setattr(_namespace, "_program", lambda *_: pytest.fail("a program was compiled"))
    x, y = map(jnp.asarray, sides(12, 2, 1, 2))
    check_same_as_copies(swept, x, y[0])
    expected = rsajax.cka(x, y)
    monkeypatch.setattr(_platform, "LEAST_KEPT", 1)
    assert_close(jax.jit(lambda: rsajax.cka(x, y))(), expected, 1e-6)


@pytest.mark.full
@pytest.mark.parametrize("call", OTHER_CALLS)
def test_options(all_stay, call):
    x, y = sides(12, 2, 1, 2, width=6)
    check_same_as_copies(OTHER_CALLS[call], x, y[0])


@pytest.mark.full
@pytest.mark.parametrize("name", MEASURES)
def test_every_measure(all_stay, name):
    check_same_as_copies(MEASURES[name], *sides(24, 1, 1, 3, width=3))


@pytest.mark.full
@pytest.mark.parametrize("measure", ["cka", "mutual_knn"])
def test_many_rows_are_copied(all_stay, measure):
    x, y = sides(600, 2, 1, 3, width=4)
    check_same_as_copies(lambda x, y: rsajax.pairwise(x, y, measure).to_numpy(), x, y)
    check_same_as_copies(MEASURES[measure], x, y)


@pytest.mark.full
def test_bad_input_is_refused_as_on_the_host(all_stay):
    x, y = map(jnp.asarray, sides(12, 2, 1, 2))
    for call in (rsajax.cka, swept):
        with pytest.raises(ValueError, match="nan, at row 3, column 4"):
            call(x.at[1, 3, 4].set(jnp.nan), y[0])
        with pytest.raises(ValueError, match="look like a square of distances"):
            call(jnp.asarray(squareform(pdist(x[0]))), y[0])
