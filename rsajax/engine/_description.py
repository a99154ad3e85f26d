"""What a result records about the sweep that made it, as JSON values."""

from typing import Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.engine._job import Job
from rsajax.engine._resampling import Bootstrap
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
