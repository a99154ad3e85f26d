"""The public surface, and the examples in docstrings and docs."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rsajax

ROOT = Path(__file__).parents[1]
PAGES = [
    path for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in path.read_text("utf-8")
]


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


@pytest.mark.parametrize("name", rsajax.__all__)
def test_each_public_name_is_documented_and_its_examples_hold(name):
    item = getattr(rsajax, name)
    assert item.__doc__
    assert any(f"rsajax.{name}" in page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    example = doctest.DocTestParser().get_doctest(item.__doc__, {name: item}, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    """Blocks marked `python` run in order. Those that need a corpus or a download are marked `py`."""
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
