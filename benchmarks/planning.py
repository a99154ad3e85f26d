"""Planning a study, each step as the first call of a fresh process. Data are synthetic.

Power is set beside simulating 200 studies for each design, and selection beside as many swaps that are each
scored in SciPy. Their times are scaled up from a few.
"""

from importlib import import_module

import fresh
import numpy as np
import output
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import rsajax
from rsajax.compare._select import STEPS_EACH

NAMES = rsajax.evaluate, rsajax.select_conditions  # which are imported off the clock
SUBJECTS, CONDITIONS, STUDIES = [6, 9, 12, 18, 24], [40, 60, 80, 120, 160], 200
CANDIDATES, SIZE, SAMPLED = 2000, 100, 20


def sides(count, n):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 16)) + 0.6 * rng.normal(size=(count, n, 16))


def evaluated(m, n):
    drawn = sides(8 + m, n)
    return rsajax.evaluate(dict(enumerate(drawn[:8])), drawn[8:], progress=False)


def power():
    return len(evaluated(SUBJECTS[0], CONDITIONS[0]).power(SUBJECTS, CONDITIONS, 0.05))


def selection(models):
    return len(rsajax.select_conditions(models, SIZE, progress=False).labels)


def swaps(squares):
    for rows in np.argsort(np.random.default_rng(0).random((SAMPLED, CANDIDATES)))[:, :SIZE]:
        spearmanr([squareform(square[np.ix_(rows, rows)]) for square in squares], axis=1)


def main():
    module, models = import_module("planning"), sides(8, CANDIDATES)
    evaluated(SUBJECTS[0], CONDITIONS[0])
    study = fresh.clocked(lambda: len(evaluated(SUBJECTS[2], CONDITIONS[2]).gaps()))[0]
    swap = fresh.clocked(swaps, [squareform(pdist(model)) for model in models])[0] / SAMPLED
    rows = [
        (
            "a pilot, and power for 5 × 5 designs",
            fresh.call(fresh.clocked, module.power)[0],
            10,
            25 * STUDIES * study,
        ),
        (
            f"{SIZE} of {CANDIDATES:,} conditions",
            fresh.call(fresh.clocked, module.selection, models)[0],
            60,
            STEPS_EACH * SIZE * CANDIDATES * swap,
        ),
    ]
    table = pd.DataFrame(rows, columns=["work, with 8 models", "rsajax, s", "target, s", "a loop, s"])
    print(output.markdown(table.assign(ratio=table["a loop, s"] / table["rsajax, s"])))


if __name__ == "__main__":
    main()
