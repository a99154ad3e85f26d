"""Time calls in a fresh process, of the installed rsajax or of its first release."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from statistics import median

RELEASED = "08f01bd"
NAMES = (
    "CKA MutualKNN Procrustes RDM RSA SVCCA Bootstrap Protocol Result Tokens speech.MEASURES "
    "cka permutation_test procrustes rsa score_subsets sweep"
)

# An editable install has an import hook, which comes before PYTHONPATH. Worker processes get this one too.
HOOK = """
import os, sys, types
from importlib.machinery import PathFinder

def find_spec(name, path=None, target=None):
    if name.split(".")[0] == "rsajax":
        return PathFinder.find_spec(name, path or [os.path.dirname(__file__)])

sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))
"""


def load_names():
    """rsajax imports on first use, and imports are kept off the clock. This starts no JAX back end."""
    attrgetter(*NAMES.split())(import_module("rsajax"))


def clocked(function, *arguments):
    """The seconds, and the result."""
    if os.cpu_count() < 8:  # a library's threads spin for a while after its work, and would slow the next one
        time.sleep(0.15)
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def each_clocked(function, inputs):
    return [clocked(function, *arguments) for arguments in inputs]


def first_call(function, arguments):
    return clocked(function, *arguments)[0]


def first_and_warm(function, arguments, repeats=5, patience=5):
    """Seconds for the first call and the median later one, and the first scores of each system."""
    first, scores = clocked(function, *arguments)
    scores, later = scores[:, :1024].copy(), []
    while len(later) < repeats and sum(later) < patience:
        later.append(clocked(function, *arguments)[0])
    return first, median(later), scores


@cache
def _released():
    folder = tempfile.TemporaryDirectory()  # the cache holds it until exit
    command = ["git", "archive", RELEASED, "rsajax"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        sys.exit(f"This needs a clone that has commit {RELEASED}; --numpy-only runs without it.")
    subprocess.run(["tar", "-x", "-C", folder.name], input=archive.stdout, check=True)
    Path(folder.name, "sitecustomize.py").write_text(HOOK)
    return folder


def _environment(released):
    # A cache on disk would hide compilation, and a GPU's memory is shared with this process.
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return environment | ({"PYTHONPATH": _released().name} if released else {})


def command(*arguments, released=False):
    """The seconds and the peak GiB of `rsajax ...`, imports included. Unix only."""
    line, start = [sys.executable, "-m", "rsajax", *arguments], time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(line, env=_environment(released), stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def call(function, *arguments, released=False):
    """The function and its arguments are pickled, so they must come from modules that can be imported."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "call")).write_bytes(pickle.dumps((function, arguments)))
        subprocess.run([sys.executable, __file__, file], env=_environment(released), check=True)
        return pickle.loads(file.read_bytes())


def _serve(file):
    load_names()
    function, arguments = pickle.loads(Path(file).read_bytes())
    Path(file).write_bytes(pickle.dumps(function(*arguments)))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
