"""A name for everything that determines a sweep's scores, so that changed inputs never meet old chunks."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from rsajax import __version__
from rsajax.engine._job import Job
from rsajax.engine._pooling import pooled
from rsajax.measures._function import Function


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
