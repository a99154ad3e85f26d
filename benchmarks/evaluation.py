"""`evaluate` beside rsatoolbox's two-factor bootstrap, each as the first call of a fresh process.

Data are synthetic, unless --rdm92 names the folder of 92_modelRDMs.mat and 92_brainRDMs.mat.
"""

import argparse
import contextlib
import io
from importlib import import_module
from pathlib import Path

import fresh
import numpy as np
import output
import pandas as pd
from rsatoolbox import inference, model, rdm
from scipy.spatial.distance import pdist

import rsajax

NAMES = (rsajax.evaluate,)  # rsajax imports on first use, and imports are kept off the clock
# The statistic, whether a weighted model is added, and the target.
CASES = [("spearman", False, 100), ("cosine", False, 50), ("cosine", True, 50)]


def inputs(folder):
    if folder:
        files = (rsajax.read_input(folder / f"92_{name}RDMs.mat") for name in ("model", "brain"))
        return [np.array([stored.distances for stored in file.values()]) for file in files]
    rng = np.random.default_rng(0)
    truth, noises = rng.normal(size=(92, 5)), np.r_[np.linspace(0.5, 2, 8), np.ones(8)]
    return np.split(np.array([pdist(truth + sd * rng.normal(size=truth.shape)) for sd in noises]), 2)


def ours(models, brains, statistic, weighted, draws):
    named = {str(k): rsajax.RDM(distances) for k, distances in enumerate(models)}
    named |= {"sum": rsajax.Weighted(rsajax.RDM(models))} if weighted else {}
    found = rsajax.evaluate(
        named, rsajax.RDM(brains), rsajax.RSA(statistic=statistic), draws=draws, progress=False
    )
    return found.scores()["se"].to_numpy(), found.gaps()["se"].to_numpy()


def theirs(models, brains, statistic, weighted, draws):
    listed, options = [model.ModelFixed(str(k), distances) for k, distances in enumerate(models)], {}
    if weighted:  # with its default folds and repeats
        small = models / np.linalg.norm(models, axis=1, keepdims=True) / 1e3  # or its solver may never stop
        listed.append(model.ModelWeighted("sum", rdm.RDMs(small)))
        options = {"fitter": [None] * len(models) + [model.fit_regress_nn], "k_pattern": None, "k_rdm": None}
    with contextlib.redirect_stderr(io.StringIO()):
        found = inference.eval_dual_bootstrap(listed, rdm.RDMs(brains), statistic, N=draws, **options)
    return np.sqrt(found.model_var), np.sqrt(found.diff_var)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rdm92", type=Path, metavar="DIR")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--peer-draws", type=int, default=100, help="of rsatoolbox; its time is scaled up")
    options, module, rows = parser.parse_args(), import_module("evaluation"), []
    for statistic, weighted, target in CASES:
        arguments, draws = (*inputs(options.rdm92), statistic, weighted), options.draws
        fewer = min(draws, options.peer_draws)
        seconds, errors = fresh.call(fresh.clocked, module.ours, *arguments, draws)
        peer_seconds, peer_errors = fresh.call(fresh.clocked, module.theirs, *arguments, fewer)
        ratios, peer_seconds = (
            np.concatenate(errors) / np.concatenate(peer_errors),
            peer_seconds * draws / fewer,
        )
        rows.append(
            {
                "work": statistic + ", with a weighted model" * weighted,
                "rsajax, s": seconds,
                "rsatoolbox, s": peer_seconds,
            }
            | {"ratio": peer_seconds / seconds, "target": target}
            | {
                "standard errors, as a share of rsatoolbox's": "{:.2f}, from {:.2f} to {:.2f}".format(
                    *np.quantile(ratios, [0.5, 0, 1])
                )
            }
        )
    print(output.markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
