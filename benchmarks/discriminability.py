"""`abx` beside fastabx on the same synthetic tokens, each as the first call of a fresh process.

fastabx needs Python 3.12 or later, and is given float64 too. Imports are kept off the clock.
"""

from importlib import import_module

import fastabx
import fresh
import numpy as np
import output
import pandas as pd

import rsajax

NAMES = (rsajax.abx,)  # rsajax imports on first use
CASES = [
    (2000, 20, 1, False),
    (4000, 20, 10, False),
    (4000, 20, 10, True),
]  # tokens, categories, speakers, across


def inputs(count, categories, people):
    rng = np.random.default_rng(0)
    labels, speakers = rng.integers(categories, size=count), rng.integers(people, size=count)
    return rng.normal(size=(categories, 768))[labels] / 5 + rng.normal(size=(count, 768)), labels, speakers


def ours(x, labels, speakers, across):
    return rsajax.abx(rsajax.Tokens(x, labels, speakers), across=across, progress=False).scores()[0]


def theirs(x, labels, speakers, across):
    dataset = fastabx.Dataset.from_numpy(x, {"phone": labels, "speaker": speakers})
    task = fastabx.Task(dataset, on="phone", **{"across" if across else "by": ["speaker"]})
    return 1 - fastabx.Score(task, "angular", progress=False).collapse(levels=["speaker"])


if __name__ == "__main__":
    module, rows = import_module("discriminability"), []
    for *counts, across in CASES:
        (seconds, score), (peer_seconds, peer_score) = (
            fresh.call(fresh.clocked, call, *inputs(*counts), across) for call in (module.ours, module.theirs)
        )
        np.testing.assert_allclose(score, peer_score, 0, 1e-6)
        work = "{:,} tokens of {} categories by {}, ".format(*counts) + ("across" if across else "within")
        rows.append(
            {"work": work, "rsajax, s": seconds, "fastabx, s": peer_seconds, "ratio": peer_seconds / seconds}
        )
        rows[-1]["difference"] = f"{abs(score - peer_score):.0e}"
    print(output.markdown(pd.DataFrame(rows)))
