"""How well a pilot foretells power, how well rank intervals cover, and whether chosen conditions help.

The parts "power", "tokens" and "ranks" are synthetic worlds with a known truth. "pilots" and "selection" take
the real data of the 92 images.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import rankdata, zscore

import rsajax
from experiments.worlds import embedded, matching_distortion, scatter

MEASURES = {"RSA": rsajax.RSA(), "CKA": rsajax.CKA(), "Procrustes": rsajax.Procrustes()}
QUIET, WIDTH, ALL = {"progress": False}, 12, np.s_[:]
# The first of each list is the pilot: subjects and conditions; or speakers and tokens.
DESIGNS = [(6, 20), (18, 20), (6, 60), (18, 60)]
TOKEN_DESIGNS = {"speakers": [(6, 3), (6, 9), (18, 3), (18, 9)], "tokens alone": [(1, 10), (1, 30)]}
WORLDS = "distortion", "subjects differ", "narrow leads", "wide leads"
RANKED = {"nearly tied": 0.8 + 1e-3 * np.arange(5), "spread out": np.geomspace(0.4, 2, 5)}  # distortions


def evaluate(*arguments, **options):
    """Without the noise ceiling, which no gap uses and which would take most of the time."""
    with patch("rsajax.compare._cross_validation.no_ceiling", return_value="it is not needed"):
        return rsajax.evaluate(*arguments, **options, **QUIET)


def evaluated(rng, measure, models, m, n, habits=0):
    """A model is its distortion, its width, and the dimensions of the truth that it has.

    With `habits`, each subject stretches those dimensions in a way of their own.
    """
    truth = scatter(rng, 1, n, 4)
    models = {k: embedded(rng, truth[:, part], size, width) for k, (size, width, part) in enumerate(models)}
    people = embedded(rng, truth * np.exp(habits * rng.normal(size=(m, 1, 4))), 1, WIDTH)
    return evaluate(models, people, measure)


def study(world, rng, measure, m, n):
    if world == "subjects differ":
        return evaluated(rng, measure, [(0.3, 4, np.s_[:3]), (0.3, 4, np.s_[2:])], m, n, habits=0.5)
    models = [(0.55, 4, ALL), (0.8, 4, ALL)]
    if world != "distortion":
        equal = matching_distortion(measure, 1, WIDTH)  # of a wide model, to the second of those
        models = (
            [models[0], (equal, 60, ALL)] if world == "narrow leads" else [(0.75 * equal, 60, ALL), models[1]]
        )
    return evaluated(rng, measure, models, m, n)


def spoken(world, rng, measure, speakers, tokens):
    """Twelve categories, which are the same in every study."""
    plane, has_speakers = scatter(fixed := np.random.default_rng(3), 1, 12, 2), world == "speakers"
    labels, who, _ = np.indices((12, speakers, tokens)).reshape(3, -1)

    def said(means):
        habits = scatter(rng, 0.35 * has_speakers, 12, speakers, width := means.shape[1])
        values = means[labels] + habits[labels, who] + scatter(rng, 0.7, len(who), width)
        return rsajax.Tokens(values, labels, who if has_speakers else None)

    systems = {k: said(embedded(fixed, plane, size, 30)) for k, size in enumerate((0.7, 0.85))}
    options = {"resample": rsajax.Bootstrap(100), "seed": rng.integers(2**31), **QUIET}
    return rsajax.sweep(systems, said(plane), measures=measure, **options)


def foretold(run, designs, studies, pilots):
    """For each design: how often its studies find the gap, and what the pilots forecast for that gap."""
    found, rows = [run(*designs[0]) for _ in range(pilots)], []
    for design in designs[1:]:
        gaps = pd.concat(run(*design).gaps() for _ in range(studies))
        true = np.mean((gaps["p"] <= 0.05) & (gaps["gap"] > 0))
        table = pd.concat(pilot.power(*design, gaps["gap"].mean()) for pilot in found)
        covers = (table["power_low"] <= true + 0.5 / studies) & (true - 0.5 / studies <= table["power_high"])
        rows.append(
            {"design": design, "true": true, "forecast": table["power"].median()}
            | {"error of one": (table["power"] - true).abs().median(), "covered": covers.mean()}
        )
    return pd.DataFrame(rows)


def rank_coverage(rng, measure, distortions, studies):
    """The least distorted model is truly the best."""
    models = [(size, 4, ALL) for size in distortions]
    ranks = pd.concat(evaluated(rng, measure, models, *DESIGNS[0]).ranks() for _ in range(studies))
    true = ranks["system"].astype(int) + 1
    return {
        "least coverage": ((ranks["low"] <= true) & (true <= ranks["high"]))
        .groupby(ranks["system"])
        .mean()
        .min(),
        "best in the set": ranks["may_be_best"][true == 1].mean(),
        "size of the set": ranks["may_be_best"].sum() / studies,
    }


def real_pilots(rng, models, people, measure, pilots):
    """Pilots of 6 subjects and 40 images, against the standard errors of all."""
    whole = evaluate(models, rsajax.RDM(people), measure).gaps()["se"]
    tables = []
    for _ in range(pilots):
        few, images = rsajax.RDM(rng.permutation(people)[:6]), rng.permutation(92)[:40]
        pilot = evaluate(models, few, measure, conditions=images)
        tables.append(pilot.power(len(people), 92).assign(whole=whole))
    table = pd.concat(tables)
    return {
        "median ratio": (table["se"] / table["whole"]).median(),
        "median error": (table["se"] / table["whole"] - 1).abs().median(),
        "covered": table["whole"].between(table["se_low"], table["se_high"]).mean(),
    }


def on_subjects(models, people, sets, signal):
    """As means over the sets of images."""
    tested = partial(evaluate, models, rsajax.RDM(people), over="subjects")
    whole = np.sign(tested().gaps()["gap"])
    gaps = pd.concat(tested(conditions=images).gaps().assign(whole=whole) for images in sets)
    # Each model in turn is made true, with each subject's own departure from the others as the noise.
    vectors = np.array([model.distances for model in models.values()])
    truths, ranks = (zscore(rankdata(rdms, axis=1), axis=1) for rdms in (vectors, people))
    noise = (signal**-2 - 1) ** 0.5 * zscore(ranks - ranks.mean(axis=0), axis=1)
    data = truths[:, None, None] + np.vstack([noise, -noise])[:, None]
    scores = rsajax.score_subsets(rsajax.RDM(vectors), rsajax.RDM(data - data.min()), sets, "rsa")
    return {
        "recovered in real noise": np.mean(np.arange(len(models)) == scores.argmax(axis=2).T),
        "gap in standard errors": (gaps["gap"].abs() / gaps["se"]).mean(),
        "order of all images": (np.sign(gaps["gap"]) == gaps["whole"]).mean(),
    }


def real_selection(rng, models, regions, seeds=5):
    """Twenty images by each goal, and at random."""
    select = partial(rsajax.select_conditions, models, 20, **QUIET)
    vectors = np.array([model.distances for model in models.values()])
    for way in ("recovery", "correlation", "random"):
        if way != "random":
            chosen = [select(seed=seed, goal=way) for seed in range(seeds)]
            sets, column = np.array([found.labels for found in chosen]), "recovered"
        else:
            sets, column = np.array([rng.permutation(92)[:20] for _ in range(100)]), "recovered_random"
        alike = rsajax.score_subsets(rsajax.RDM(vectors[:, None]), rsajax.RDM(vectors), sets, "rsa")
        row = {"set": way, "most alike": alike[np.triu_indices(len(models), 1)].max(axis=0).mean()}
        row["recovered"] = np.mean([found.recovery[column] for found in chosen])
        signal = np.mean([found.signal for found in chosen])
        for region, people in regions.items():
            yield row | {"region": region} | on_subjects(models, people, sets, signal)


def tables(part, rng, measures, studies, folder, networks):
    if part in ("power", "tokens"):
        worlds, run = (dict.fromkeys(WORLDS, DESIGNS), study) if part == "power" else (TOKEN_DESIGNS, spoken)
        for (world, designs), name in product(worlds.items(), measures):
            found = foretold(partial(run, world, rng, MEASURES[name]), designs, studies, studies // 2)
            yield f"{world}, by {name}", found
    elif part == "ranks":
        for world, distortions in RANKED.items():
            rows = {name: rank_coverage(rng, MEASURES[name], distortions, studies) for name in measures}
            yield world, pd.DataFrame(rows).T
    else:
        models = rsajax.read_input(folder / "92_modelRDMs.mat")
        files = {region: folder / f"algonauts/fmri_{region}_RDMs.npz" for region in ("IT", "EVC")}
        regions = {region: rsajax.read_input(file).distances for region, file in files.items()}
        for region, people in regions.items() if part == "pilots" else ():
            rows = {name: real_pilots(rng, models, people, MEASURES[name], studies // 5) for name in measures}
            yield region, pd.DataFrame(rows).T
        if part == "selection":
            four = {name: models[name] for name in ("monkeyIT", "EVA", "HMAX", "V1")}
            models = rsajax.read_input(networks) if networks else four
            yield ", ".join(models), pd.DataFrame(real_selection(rng, models, regions))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "tokens", "ranks", "pilots", "selection"])
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--measures", nargs="+", default=list(MEASURES), choices=list(MEASURES))
    parser.add_argument("--rdm92", type=Path, help="the folder of 92_modelRDMs.mat and algonauts/")
    parser.add_argument("--networks", type=Path, help="a file of other models' RDMs, to select for")
    given = parser.parse_args()
    if given.part in ("pilots", "selection") and not given.rdm92:
        parser.error(f"{given.part} needs --rdm92")
    rng = np.random.default_rng(0)
    for title, table in tables(given.part, rng, given.measures, given.studies, given.rdm92, given.networks):
        print(f"{title}\n{table.round(3).to_string()}\n", flush=True)
