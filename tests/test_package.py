"""The public surface, and the examples in its docstrings."""

import subprocess
import sys
from pathlib import Path

import pytest

import rsajax

ROOT = Path(__file__).parents[1]


def test_the_core_loads_nothing_heavy_and_sets_nothing():
    program = """
import sys, jax
before = dict(jax.config.values)
from rsajax import *
sweep({"x": [[0], [1], [3]]}, [[0], [2], [3]], measures=["cka"])
assert dict(jax.config.values) == before
print(*{"flax", "transformers", "parselmouth", "orbax", "matplotlib", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


def test_python_m():
    assert rsajax.__version__ in subprocess.check_output(
        [sys.executable, "-m", "rsajax", "--version"], text=True
    )


def test_importing_and_help_load_no_jax():
    program = """
import sys
from rsajax.cli._main import main
for command in [[], *([name] for name in main.commands)]:
    main([*command, "--help"], standalone_mode=False)
assert not {"jax", "numpy", "pandas"} & set(sys.modules)
"""
    assert "Usage:" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_the_citation_has_this_version():
    assert f"version: {rsajax.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_one_line_uses_a_private_name_of_jaxs_and_this_jax_has_it():
    from rsajax.io._processes import coordinator_client

    assert coordinator_client() is None  # outside a cluster
    assert sum(path.read_text("utf-8").count("jax._src") for path in ROOT.glob("rsajax/**/*.py")) == 1


@pytest.mark.full
def test_mypy_knows_the_options_and_the_results(tmp_path):
    (program := tmp_path / "program.py").write_text(
        """import numpy as np
import rsajax
x = np.eye(4)
reveal_type(rsajax.cka(x, x, kernel="rbf"))
rsajax.cka(x, x, kernel="rfb")
rsajax.MutualKNN(k="2")
rsajax.sweep({"a": [x, x]}, rsajax.RDM(x), measures=rsajax.CKA(), subsets="all").gaps()
"""
    )
    done = subprocess.run([sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True)
    revealed, *errors = [line for line in done.stdout.splitlines() if "program.py" in line]
    assert "numpy.float64" in revealed
    assert [line.split(":")[1] for line in errors if "error" in line] == ["5", "6"]
