"""Do monkey IT and people's judgements match human IT, also within categories? data.py lists the files."""

import argparse
from pathlib import Path

import pandas as pd

import rsajax
from experiments.audits import data

SHUFFLES, PEARSON = 9999, rsajax.RSA(statistic="pearson")


def audit(side, human, others, measure, images):
    strata = images[["animacy", "category"]]
    found = rsajax.evaluate(side, human, measure, over="conditions", strata=strata, progress=False)
    within = found.by_stratum().query("inventory == 'within'")
    again = rsajax.evaluate(side, others, measure, progress=False).scores()
    rows = found.scores().assign(stratum="all"), within, again.assign(stratum="all, in 15 other people")
    print(pd.concat(rows).set_index("stratum")[["score", "low", "high", "p"]].round(4))
    for name, kinds in strata.items():
        test = rsajax.permutation_test(side, human, measure, permutations=SHUFFLES, strata=kinds.to_numpy())
        print(f"shuffled within each {name}: {test.null.mean():.3f}, p = {test.p:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    (monkey, human), people, images = data.monkey_and_human(folder), data.people(folder), data.stimuli(folder)
    sides = {"monkey IT": monkey, "judgements": rsajax.RDM(people["judgements"].distances.mean(axis=0))}
    for name, measure in {"monkey IT": PEARSON, "judgements": rsajax.RSA()}.items():
        print(f"\n{name} against human IT, by {measure}")
        audit(sides[name], human, people["IT"], measure, images)
    nearer = {
        "the mean of 4": rsajax.evaluate(sides, human, over="conditions", progress=False),
        "15 other people": rsajax.evaluate(sides, people["IT"], progress=False),
    }
    print("\nWhich is nearer to human IT?")
    print(pd.concat({name: found.gaps() for name, found in nearer.items()}).round(3).to_string())


if __name__ == "__main__":
    main()
