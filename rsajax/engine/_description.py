"""What a result records about its sweep, and a name for all that determines its scores."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.engine._loop import Sweep
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._pooling import transformed
from rsajax.inputs._resampling import Bootstrap
from rsajax.measures._measure import Measure

STEPS = 2  # raise it when the loop orders its steps anew, so that it meets no older checkpoint


def describe_measure(measure: Measure) -> dict[str, Any]:
    bounds = measure.bounds and list(measure.bounds)
    return {
        "definition": repr(measure),
        "higher_is_better": measure.higher_is_better,
        "bounds": bounds,
        "repeats_bias_it": not measure._family.compares_pairs,
    }


def settings(
    inputs: Inputs, resample: Bootstrap | None, permutations: int, seed: np.ndarray
) -> dict[str, Any]:
    transform, inventory = inputs.protocol.reference_transform, inputs.inventory
    units = inputs.resampler.units if inputs.resampler else len(inventory.labels)
    counts = [inventory.counts(source) for source in inputs.layers + inputs.references if source.has_tokens]
    return {
        "protocol": {
            "aggregate": np.asarray(inputs.protocol.aggregate).tolist(),
            "reference_transform": None
            if transform is None
            else getattr(transform, "__name__", repr(transform)),
            "standardize_reference": inputs.protocol.standardize_reference,
            "min_tokens": int(inputs.protocol.min_tokens),
        },
        "resample": resample and {"draws": int(resample.draws), "over": resample.over, "units": units},
        "permutations": int(permutations),
        "seed": int(seed[0]) << 32 | int(seed[1]),
        "tokens": np.min(counts, axis=0).tolist() if counts else None,
        "left_out": inventory.left_out,
        "versions": {"rsajax": __version__, "jax": jax.__version__, "numpy": np.__version__},
    }


def fingerprint(sweep: Sweep) -> str:
    inputs, description = sweep.inputs, sweep.description
    settings = {key: value for key, value in description["settings"].items() if key != "versions"}
    settings["protocol"] = settings["protocol"] | {"reference_transform": None}
    request = description | {"settings": settings, "measures": list(description["measures"])}
    digest = hashlib.sha256(
        json.dumps([__version__, STEPS, request, sweep.streams, sweep.batches()]).encode()
    )

    def add(*items: Any) -> None:
        for item in items:
            array = np.ascontiguousarray(item)
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.reshape(-1).view(np.uint8).data)

    for measure in inputs.measures.values():
        add(measure.nan_policy, getattr(measure, "computation", "") or repr(measure))
        add(measure.min_conditions, measure.higher_is_better, measure.bounds or (), *jax.tree.leaves(measure))
    for source in inputs.layers + inputs.references:
        clusters = () if source.clusters is None else source.clusters
        add(
            source.read().values,
            source.squared,
            clusters,
            inputs.inventory.flat(source),
            inputs.inventory.counts(source),
        )
    for source in inputs.references if inputs.protocol.reference_transform else ():
        side = inputs.pooled(source, 1, True) if inputs.protocol.aggregate else inputs.unpooled(source)
        add(transformed(side, inputs.protocol.reference_transform, source.name).values)
    return digest.hexdigest()[:32]
