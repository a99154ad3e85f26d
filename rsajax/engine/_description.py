"""What a result records about its sweep, and a name for all that determines its scores."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.conditions._pooling import pooled
from rsajax.conditions._resampling import Bootstrap
from rsajax.engine._job import Job
from rsajax.measures._function import Function
from rsajax.measures._measure import Measure


def describe_measure(measure: Measure) -> dict[str, Any]:
    bounds = measure.bounds and list(measure.bounds)
    return {
        "definition": repr(measure),
        "higher_is_better": measure.higher_is_better,
        "bounds": bounds,
        "repeats_bias_it": not measure._compares_pairs,
    }


def settings(
    job: Job,
    resample: Bootstrap | None,
    permutations: int,
    seed: np.ndarray,
) -> dict[str, Any]:
    transform, inventory = job.protocol.reference_transform, job.inventory
    units = job.resampler.units if job.resampler else len(inventory.labels)
    counts = [inventory.counts(source) for source in job.layers + job.references if source.has_tokens]
    return {
        "protocol": {
            "aggregate": np.asarray(job.protocol.aggregate).tolist(),
            "reference_transform": None
            if transform is None
            else getattr(transform, "__name__", repr(transform)),
            "standardize_reference": job.protocol.standardize_reference,
            "min_tokens": int(job.protocol.min_tokens),
        },
        "resample": resample and {"draws": int(resample.draws), "over": resample.over, "units": units},
        "permutations": int(permutations),
        "seed": int(seed[0]) << 32 | int(seed[1]),
        "tokens": np.min(counts, axis=0).tolist() if counts else None,
        "left_out": inventory.left_out,
        "versions": {"rsajax": __version__, "jax": jax.__version__, "numpy": np.__version__},
    }


def fingerprint(job: Job, description: dict[str, Any], streams: bool) -> str:
    settings = {key: value for key, value in description["settings"].items() if key != "versions"}
    settings["protocol"] = settings["protocol"] | {"reference_transform": None}
    request = description | {"settings": settings, "measures": list(description["measures"])}
    digest = hashlib.sha256(json.dumps([__version__, request, streams, job.batches(streams)]).encode())

    def add(*items: Any) -> None:
        for item in items:
            array = np.ascontiguousarray(item)
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.reshape(-1).view(np.uint8).data)

    for measure in job.measures:
        add(measure.nan_policy, measure.computation if isinstance(measure, Function) else repr(measure))
        add(measure.min_conditions, measure.higher_is_better, measure.bounds or (), *jax.tree.leaves(measure))
    for source in job.layers + job.references:
        clusters = () if source.clusters is None else source.clusters
        add(
            source.read().values,
            source.squared,
            clusters,
            job.inventory.flat(source),
            job.inventory.counts(source),
        )
    for source in job.references if job.protocol.reference_transform else ():
        add(pooled(source, job.inventory, job.protocol, 1, True).values)
    return digest.hexdigest()[:32]
