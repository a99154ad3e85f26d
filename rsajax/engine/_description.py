"""What scores record about their inputs, and a name for all that determines a sweep's."""

import hashlib
import json
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.inputs._inputs import Inputs
from rsajax.inputs._pooling import transformed
from rsajax.inputs._resampling import Bootstrap
from rsajax.measures._measure import Measure

if TYPE_CHECKING:
    from rsajax.engine._loop import Sweep

STAGES = 3  # raise it when the loop orders its stages anew, so that it meets no older checkpoint


def plain_key(key: Any) -> Any:
    """A layer's name as JSON can hold it."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, tuple):
        return tuple(map(plain_key, key))
    return key if isinstance(key, str | int | float | None) else str(key)


def traits(measure: Measure) -> dict[str, Any]:
    """What the statistics need to know of a measure."""
    return {
        "higher_is_better": bool(measure.higher_is_better),
        "bounds": measure.bounds and list(map(float, measure.bounds)),
        "repeats_bias_it": not measure._compares_pairs,
        "is_centred": measure._is_centred,
        "debiased_from": measure._debiased and measure._debiased.min_conditions,
        "perfect": measure._perfect,
        "is_own": not measure._is_built_in,
        "counts_dimensions": measure._counts_dimensions,
        "projects": measure._projects,
        "has_steps": measure._has_steps,
        "reads_tokens": measure._reads_tokens,
    }


def describe_sides(inputs: Inputs) -> dict[str, Any]:
    """For a methods section, of the layers and of the references: whether each is an RDM, without repeats;
    and the distance that the first measure takes of those that are not."""
    sides, measure = (inputs.layers, inputs.references), next(iter(inputs.given_measures.values()))
    distances = (measure._option("distance", index) for index in (0, 1))
    return {
        "are_rdms": [sorted({source.width is None for source in side}) for side in sides],
        "distances": [name if isinstance(name, str) else "custom" for name in distances],
    }


def describe(
    inputs: Inputs, seed: np.ndarray, resample: Bootstrap | None = None, permutations: int = 0
) -> dict[str, Any]:
    """The axes of the scores, and the settings that made them, as JSON values."""
    protocol, inventory, transform = inputs.protocol, inputs.inventory, inputs.protocol.reference_transform
    units = inputs.resampler.units if inputs.resampler else len(inventory.labels)
    counts = [inventory.counts(source) for source in inputs.layers + inputs.references if source.has_tokens]
    measures = {
        name: {"definition": repr(inputs.given_measures[name])} | traits(measure)
        for name, measure in inputs.measures.items()
    }
    settings = {
        "protocol": {
            "aggregate": np.asarray(protocol.aggregate).tolist(),
            "reference_transform": None
            if transform is None
            else getattr(transform, "__name__", repr(transform)),
            "standardize_reference": protocol.standardize_reference,
            "min_tokens": int(protocol.min_tokens),
        },
        "resample": resample and {"draws": int(resample.draws), "over": resample.over, "units": units},
        "permutations": int(permutations),
        "seed": int(seed[0]) << 32 | int(seed[1]),
        "tokens": np.min(counts, axis=0).tolist() if counts else None,
        "left_out": inventory.left_out,
        "versions": {"rsajax": __version__, "jax": jax.__version__, "numpy": np.__version__},
    }
    return {
        "layers": [list(name) for name in inputs.layer_names],
        "references": inputs.reference_names,
        "measures": measures,
        "conditions": inventory.labels.tolist(),
        "fixed_layers": {},
        "shares_layers": True,
        "bounds_luck": True,  # a stored result without it keeps the gaps that it was summarised with
        "baseline": None,
        "raw": False,
        "has_chance": True,
        "settings": settings,
    }


def fingerprint(sweep: "Sweep") -> str:
    inputs, description = sweep.inputs, sweep.empty.description
    settings = {key: value for key, value in description["settings"].items() if key != "versions"}
    settings["protocol"] = settings["protocol"] | {"reference_transform": None}
    request = description | {"settings": settings, "measures": list(description["measures"])}
    digest = hashlib.sha256(
        json.dumps([__version__, STAGES, request, sweep.streams, sweep.batches()]).encode()
    )

    def add(*items: Any) -> None:
        for item in items:
            array = np.ascontiguousarray(item)
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(array.reshape(-1).view(np.uint8).data)

    add(*sweep.empty.extras.values())
    for measure in inputs.measures.values():
        add(measure.nan_policy, measure._computation or repr(measure))
        add(measure.min_conditions, measure.higher_is_better, measure.bounds or (), *jax.tree.leaves(measure))
    for source in inputs.layers + inputs.references:
        clusters = () if source.clusters is None else source.clusters
        add(source.read().values, source.squared, clusters, *inputs.inventory.places[source])
    for source in inputs.references if inputs.protocol.reference_transform else ():
        side = inputs.pooled(source, 1, True) if inputs.protocol.aggregate else inputs.unpooled(source)
        add(transformed(side, inputs.protocol.reference_transform, source.name).values)
    return digest.hexdigest()[:32]
