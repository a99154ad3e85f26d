"""Which model is most like IT, early visual cortex and people's judgements? data.py lists the files.

It downloads three networks, and needs PyTorch for ResNet-50. Their features are kept in the folder `out`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import zscore

import rsajax
from experiments.audits import data

TRAINED = {
    "ResNet-50": "microsoft/resnet-50",
    "ViT": "google/vit-base-patch16-224",
    "DINOv2": "facebook/dinov2-small",
}
NETWORKS = TRAINED | {f"untrained {name}": f"{model}:untrained-0" for name, model in TRAINED.items()}
DISTANCES = {
    "correlation": lambda x: rsajax.rdm(x, distance="correlation"),
    "Euclidean": rsajax.rdm,
    "z-scored": lambda x: rsajax.rdm(zscore(x[:, x.std(axis=0) > 0]), distance="correlation"),
}
OPTIONS, GAP = {"draws": 200, "progress": False}, 0.05


def candidates(name, images, out):
    """A network's RDMs, by distance and by layer."""
    if not (file := out / f"{name}.npz").exists():
        np.savez(file, *rsajax.activations(NETWORKS[name], images).values())
    layers = [x.astype(float) for x in np.load(file).values()]
    return {
        way: {f"{way} {k}": rsajax.RDM(distances(x)) for k, x in enumerate(layers)}
        for way, distances in DISTANCES.items()
    }


def show(title, table):
    print(f"\n{title}", table.round(3).to_string(), sep="\n")


def ranking(found):
    table = found.scores().merge(found.ranks(), on="system", suffixes=("", "_rank")).set_index("system")
    table["layer"] = pd.Series({name: found.weights(name).idxmax() for name in found.fitted})
    table = table.sort_values("score", ascending=False)
    show(
        found.ceiling,
        table[["score", "low", "high", "p_ceiling", "low_rank", "high_rank", "may_be_best", "layer"]],
    )
    gaps = found.gaps()
    show("Gaps to the twins", gaps[gaps["baseline"] == "untrained " + gaps["system"]].iloc[:, :8])
    print(f"{(gaps['p_adjusted'] < 0.05).sum()} of {len(gaps)} pairs differ, after Holm's correction")
    return table.index


def contest(found):
    """What the order of a few models rests on, and what study would settle it."""
    by_kind = found.by_stratum().pivot(index="system", columns=["inventory", "stratum"], values="score")
    show("By kind of image", by_kind.sort_index(axis=1))
    show("Gaps", found.gaps().iloc[:, :8])
    show("Gaps by kind", found.by_stratum(found.systems[-1]).drop(columns=["se", "raw", "percentile"]))
    columns = ["system", "baseline", "gap", "holds", "at_least", "removed", "removed_if_stable"]
    show("Removals", found.orders(progress=False)[columns])
    power = found.power(subjects=[15, 60], conditions=[92, 200, 400], gap=GAP)
    table = power.set_index(["system", "baseline", "n_conditions", "n_subjects"])
    show(f"Power for a gap of {GAP}", table[["power", "power_low", "power_high"]].unstack())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--reference", choices=["IT", "EVC", "judgements"], default="IT")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    images, people = data.stimuli(options.data), data.people(options.data)[options.reference]
    rdms = {name: candidates(name, images["image"], options.out) for name in NETWORKS}
    # Cross-validation chooses the distance with the layer, so that neither is chosen by looking.
    networks = {name: {key: rdm for way in rdms[name].values() for key, rdm in way.items()} for name in rdms}
    models = networks | rsajax.read_input(options.data / "92_modelRDMs.mat")
    classic = next(
        name for name in ranking(rsajax.evaluate(models, people, **OPTIONS)) if name not in networks
    )
    alone = {
        way: rsajax.evaluate({name: rdms[name][way] for name in rdms}, people, **OPTIONS) for way in DISTANCES
    }
    show("By each distance alone", pd.DataFrame({way: alone[way].by_subject().mean() for way in alone}))
    few = {name: models[name] for name in (*TRAINED, classic)}
    contest(rsajax.evaluate(few, people, strata=images["kind"].to_numpy(), **OPTIONS))


if __name__ == "__main__":
    main()
