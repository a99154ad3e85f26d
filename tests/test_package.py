"""The public surface, and the examples in its docstrings."""

import subprocess
import sys
from pathlib import Path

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
