"""How often 95% intervals hold the truth, and how null p-values behave. All synthetic."""

import numpy as np
import pandas as pd
from scipy.stats import kstest
from simulations import MEASURES, Regime, head, show, simulate

import rsajax

STUDIES = 150
REGIMES = {
    "10 tokens": Regime(over="tokens"),
    "4 tokens": Regime(over="tokens", tokens=4),
    "10 tokens, noise 2": Regime(over="tokens", noise=2),
    "40 tokens, noise 2": Regime(over="tokens", noise=2, tokens=40),
    "10 tokens, noise 2 against 1": Regime(over="tokens", noise=2, imbalance=0.5),
    "10 tokens, noise 2, no distortion": Regime(over="tokens", noise=2, distortion=0),
    "10 tokens, noise 2, unrelated": Regime(over="tokens", noise=2, related=False),
    "10 tokens, noise 3": Regime(over="tokens", noise=3),
    "5 clusters": Regime(over="clusters", tokens=5),
    "20 clusters, noise 2": Regime(over="clusters", tokens=20, noise=2),
    "8 conditions": Regime(over="conditions", conditions=8),
    "8 conditions, unrelated": Regime(over="conditions", conditions=8, related=False),
    "20 conditions": Regime(over="conditions", conditions=20),
    "20 conditions, distortion 2": Regime(over="conditions", conditions=20, distortion=2),
    "20 conditions, unrelated": Regime(over="conditions", conditions=20, related=False),
}


def shares(flags, measures):
    return " / ".join(f"{100 * share:.0f}" for share in flags.groupby(measures).mean()[list(MEASURES)])


def intervals():
    print(f"Percent of {STUDIES * Regime.pairs} trials, for {' / '.join(MEASURES)}")
    head("regime", "score covered", "gap covered", "gap's p under 0.5", "score covered by raw percentiles")
    for name, regime in REGIMES.items():
        gaps, scores = (part for _, part in simulate(regime, STUDIES).groupby("kind"))
        columns = [scores["covered"], gaps["covered"], gaps["p"] < 0.5, scores["percentiles_covered"]]
        show(
            name,
            *(
                shares(flags, part["measure"])
                for flags, part in zip(columns, [scores, gaps, gaps, scores], strict=True)
            ),
        )


def null_row(p):
    return f"{np.mean(p <= 0.05):.1%}", f"{np.mean(p <= 0.5):.1%}", f"{kstest(p, 'uniform').pvalue:.2f}"


def permutations(rng):
    head("permutation test, 2,000 trials", "p ≤ 0.05", "p ≤ 0.5", "uniformity (KS p)")
    for name, measure in MEASURES.items():
        for n in (6, 12):
            sides = ((rng.normal(size=(20, n, 30)), rng.normal(size=(n, 2))) for _ in range(100))
            tests = [
                rsajax.permutation_test(*pair, measure, permutations=999, seed=i)
                for i, pair in enumerate(sides)
            ]
            show(f"{name}, {n} conditions", *null_row(np.ravel([test.p for test in tests])))


def groups(rng):
    head(
        "groups, 1,000 trials", "t covered", "percentile covered", "p ≤ 0.05", "p ≤ 0.5", "uniformity (KS p)"
    )
    for aggregate in ("median", "mean"):
        for n in (4, 8, 15):
            table = pd.DataFrame(rng.standard_t(5, size=(n, 1000)))
            rows = [
                rsajax.bootstrap_groups(table, aggregate=aggregate, draws=999, interval=kind)
                for kind in ("t", "percentile")
            ]
            covered = [f"{np.mean((own['low'] <= 0) & (own['high'] >= 0)):.1%}" for own in rows]
            show(f"{aggregate} of {n}", *covered, *null_row(rows[0]["p"]))


if __name__ == "__main__":
    intervals()
    permutations(np.random.default_rng(0))
    groups(np.random.default_rng(0))
