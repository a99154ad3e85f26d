"""Real processes: several devices, two hosts on loopback, a kill, and the compilation cache."""

import os
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import rsajax
from tests.definitions import assert_close

_rng = np.random.default_rng(0)
X, Y = _rng.normal(size=(3, 14, 4)), _rng.normal(size=(14, 2))
SWEEP = (
    "sweep --system a.npy --system b.npy --reference y.npy --measure rsa --size 5 --subsets 300000 --out run"
)
QUICK = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # as the fixture `quick_compiles`
# Short rounds, each with its checkpoint.
PROGRAM = (
    "from rsajax.engine import _loop, _checkpoints; from rsajax.backends.native import _scorer; "
    "_loop.ROUND_CHUNKS, _scorer.CHUNK_SCORES, _checkpoints.CHECKPOINT_SECONDS = 1, 2**13, 0; "
    "from rsajax.cli._main import main; main()"
)


@pytest.fixture
def start(tmp_path):
    for name, array in {"a": X[:2], "b": X[2], "y": Y}.items():
        np.save(tmp_path / name, array)
    started = []

    def start(arguments, devices=1, **variables):
        variables |= {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(devices),
            "XDG_CACHE_HOME": str(tmp_path),
        }
        variables["PYTHONPATH"] = os.pathsep.join(sys.path)
        command, pipes = [sys.executable, "-c", PROGRAM, *arguments.split()], subprocess.PIPE
        started.append(
            subprocess.Popen(
                command, cwd=tmp_path, env=os.environ | variables, stdout=pipes, stderr=pipes, text=True
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output, errors


def together(start, arguments, devices):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --processes 2"
    processes = [
        start(f"{cluster} --process-id {number} {arguments}", devices, **QUICK) for number in range(2)
    ]
    return [finish(process)[0] for process in processes]


def expected(keep):
    return rsajax.sweep(
        {"a": X[:2], "b": X[2]}, {"y": Y}, measures=["rsa"], sizes=[5], subsets=300_000, keep=keep
    )


def kill_at_a_checkpoint(process, folder):
    while not [path for path in folder.glob("*/checkpoint-1-*") if "tmp" not in path.name]:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert not (folder / "summary.csv").exists()


def test_a_killed_sweep_goes_on_with_more_devices_and_another_back_end(start, tmp_path):
    kill_at_a_checkpoint(start(SWEEP), tmp_path / "run")
    finish(start(SWEEP, devices=3, RSAJAX_BACKEND="xla", **QUICK))
    assert_close(
        rsajax.load_result(tmp_path / "run").to_frame()["score"], expected(True).to_frame()["score"], 1e-12
    )


def test_a_killed_sweep_goes_on_in_two_processes(start, tmp_path):
    kill_at_a_checkpoint(start(f"{SWEEP} --summaries"), tmp_path / "run")
    outputs = together(start, f"{SWEEP} --summaries", devices=2)
    assert ["Gaps to b" in output for output in outputs] == [True, False]
    result, alone = rsajax.load_result(tmp_path / "run"), expected(False)
    for table in (lambda r: r.summary(), lambda r: r.gaps("b"), lambda r: r.extremes("b")):
        pd.testing.assert_frame_equal(table(result), table(alone), rtol=0, atol=1e-12)


@pytest.mark.usefixtures("quick_compiles")
def test_extraction_splits_over_processes_and_devices(start, corpus, store, checkpoint, tmp_path):
    assert "3 computed" in together(start, f"extract store --model {checkpoint}", devices=2)[0]
    rsajax.speech.collect_tokens(corpus, tmp_path / "alone")
    rsajax.extract(tmp_path / "alone", rsajax.load_encoder(checkpoint))
    shared, alone = (
        rsajax.Store(path).systems()[str(checkpoint)].values for path in (store, tmp_path / "alone")
    )
    assert_close(np.asarray(shared), np.asarray(alone), 1e-5)


def test_a_second_run_takes_its_programs_from_a_private_cache(start, tmp_path):
    small = SWEEP.replace("300000", "10")
    logs = [
        finish(start(f"{small} --seed {seed}", JAX_LOG_COMPILES="1", RSAJAX_BACKEND="xla"))[1]
        for seed in range(2)
    ]
    assert ["cache hit for 'jit_score_blocks'" in log for log in logs] == [False, True]
    assert (tmp_path / "rsajax").stat().st_mode & 0o777 == 0o700
