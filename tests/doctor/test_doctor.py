"""`rsajax doctor`, which must reach every kernel, notice a wrong one, and run almost anywhere."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from click.testing import CliRunner

import rsajax
from rsajax.backends.native._spans import NativeScorer
from rsajax.backends.xla import _kernels
from rsajax.backends.xla._kernels import _permuted
from rsajax.cli._main import main
from rsajax.doctor import _checks, _run, _timing
from rsajax.engine import _request
from tests.quick import QUICK

pytestmark = pytest.mark.usefixtures("quick_compiles")
NATIVE = {"rank scan", "cosines", "concordances", "products", "alignment", "plane", "shapes"}
NATIVE |= {"neighbours", "moments", "forms", "ridged", "spans", "definition"}


@pytest.fixture
def brief(monkeypatch, native):
    monkeypatch.setattr(_timing, "FIRST_SUBSETS", {_checks.NATIVE: 400})
    monkeypatch.setattr(_timing, "PERMUTED", (8, 2))
    monkeypatch.setattr(_run, "WARM_SECONDS", 1e-3)


def test_the_record(brief, tmp_path, monkeypatch):
    monkeypatch.setattr(_timing, "find_spec", lambda name: None)
    outcome = CliRunner().invoke(main, ["doctor", "--out", str(tmp_path / "out")])
    assert (outcome.exit_code, "back end: native" in outcome.stdout) == (0, True)
    record = json.loads((tmp_path / "out/doctor.json").read_text())
    assert f"jax {jax.__version__}" in record["machine"]["versions"]
    assert {name for row in record["checks"] for name in row["kernels"]} >= NATIVE
    assert [row["scores a second"] > 0 for row in record["timings"]] == [True] * 11


def test_a_users_folder_is_refused(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    outcome = CliRunner().invoke(main, ["doctor", "--out", str(tmp_path)])
    assert (outcome.exit_code, outcome.stdout, list(tmp_path.iterdir())) == (2, "", [notes])
    assert (
        outcome.stderr == f"error: {tmp_path} is neither empty nor an rsajax doctor; choose another folder\n"
    )


@pytest.mark.parametrize("fault", [1e-9, np.nan, None])
def test_a_wrong_number_or_a_failure_is_exit_status_1(brief, monkeypatch, fault):
    def fill(scorer, start, scores, usual=NativeScorer.fill):
        usual(scorer, start, scores)
        if "neighbours" in scorer.kernels:
            scores += fault

    monkeypatch.setattr(NativeScorer, "fill", fill)
    monkeypatch.setattr(_checks, "CASES", [case for case in _checks.CASES if case.name == "knn"][:1])
    outcome = CliRunner().invoke(main, ["doctor"])
    wrong = [line.split()[0] for line in outcome.stdout.splitlines() if "WRONG" in line]
    assert (outcome.exit_code, wrong) == (1, ["MutualKNN(k=3,"])


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@pytest.mark.full
def test_its_cases_reach_every_compiled_kernel(monkeypatch, xla, platform):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(_checks, "WIDTH", 4)
    monkeypatch.setattr(_checks._definitions, "subset_score", lambda *given, **options: 0)
    monkeypatch.setattr(
        _request.RequestScorer, "scores", lambda scorer, start, stop: np.zeros((1, 1, 3, stop))
    )
    found = {name for work, check in list(_checks.checks())[:-2] for name in check().kernels}
    fused = {
        "rank bits",
        "rank copies",
        "concordances",
        "centred sums",
        "top eigenvectors",
        "all eigenvalues",
    }
    others = (
        fused | {"CKA dense products", "Procrustes dense products"}
        if platform == "cpu"
        else {"rank scan", "top components"}
    )
    assert found == {kernel.name for kernel in (*_kernels.KERNELS, *_permuted.KERNELS)} - others
    jax.clear_caches()


@pytest.mark.full
def test_it_runs_from_a_bare_copy_with_four_libraries(tmp_path):
    """Without the native library, and with its checks and timings cut short."""
    shutil.copytree(Path(rsajax.__file__).parent, tmp_path / "rsajax", ignore=shutil.ignore_patterns("src"))
    program = f"""
import importlib.util, runpy, sys
sys.path.append({str(Path(jax.__file__).parents[1])!r})
allowed = "rsajax jax jaxlib ml_dtypes opt_einsum numpy scipy pandas dateutil six pytz tzdata".split()
class Others:
    def find_spec(name, path=None, target=None):
        if name.partition(".")[0] not in (*allowed, *sys.stdlib_module_names) and not name.startswith("_"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Others)
find = importlib.util.find_spec
importlib.util.find_spec = lambda name: find(name) if name.startswith("rsajax") else None
from rsajax.doctor import _checks
from rsajax.doctor import _timing
assert _checks.__file__.startswith({str(tmp_path)!r})
_checks.CASES, _timing.USUAL, _timing.FIRST_SUBSETS = _checks.CASES[3:4], ["cka"], {{_checks.CPU: 9}}
sys.argv = ["rsajax", "doctor", *sys.argv[1:]]
runpy.run_module("rsajax", run_name="__main__")
"""
    options = {"cwd": tmp_path, "env": {"JAX_PLATFORMS": "cpu"} | QUICK}
    done = subprocess.run([sys.executable, "-S", "-c", program], capture_output=True, text=True, **options)
    assert (done.returncode, "All is well" in done.stdout) == (0, True), done.stdout + done.stderr
    assert "the native library is not built" in done.stdout
    refused = subprocess.run([*done.args, "--out", "."], capture_output=True, text=True, **options)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1), refused.stderr


@pytest.mark.parity
@pytest.mark.parametrize("name", _timing.USUAL)
def test_pytorch_gives_the_same_scores_before_it_is_timed(brief, name):
    assert _timing._beside_pytorch(name, 0)["ratio"] > 0
