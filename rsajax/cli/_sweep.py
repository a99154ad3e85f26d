"""The sweep command: its arguments as a call of `sweep`."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from rsajax.cli._arguments import parse_measures, read_files, warn_of_small_sizes
from rsajax.cli._sweep_output import show
from rsajax.conditions._resampling import Bootstrap
from rsajax.conditions._sources import system_layers
from rsajax.engine._sweep import sweep
from rsajax.io._processes import is_leader
from rsajax.measures._checks import check_option
from rsajax.measures._inputs import RDM
from rsajax.measures._names import DEFAULT_MEASURES
from rsajax.results._scores import MOST_PAIRED_SYSTEMS
from rsajax.speech._grouping import grouping
from rsajax.store._domain import FILES, Domain
from rsajax.store._store import Store

Request = SimpleNamespace  # the command's options, by name


class Sides(NamedTuple):
    systems: dict[str, Any]
    references: dict[str, Any]
    domain: Domain
    notes: list[str]  # on how they were read


def _from_files(request: Request) -> Sides:
    given: dict[str, Any] = {"--language": request.language, "--columns": request.columns}
    given |= {"--scale": request.scale, "--group": request.groups, "--no-diphthongs": not request.diphthongs}
    if flags := [flag for flag, value in given.items() if value]:
        raise ValueError(f"{flags[0]} needs a STORE")
    if not (request.systems and request.references):
        raise ValueError("give a STORE, or both --system NAME=FILE and --reference FILE")
    systems, notes = read_files("--system", request.systems)
    references, more_notes = read_files("--reference", request.references)
    return Sides(systems, references, FILES, notes + more_notes)


def _from_store(request: Request) -> Sides:
    store = Store(
        request.store,
        language=request.language,
        columns=request.columns.lower().split(",") if request.columns else None,
        grouping=grouping(*request.groups),
        diphthongs=request.diphthongs,
        clusters=request.clusters,
    )
    systems, domain = store.systems(request.systems or None), store._domain
    references, notes = read_files("--reference", request.references)
    if not domain.scales and (request.scale or not request.diphthongs):
        raise ValueError(f"--scale and --no-diphthongs are for speech, and this STORE holds {domain.name}")
    lobanov = request.scale == "lobanov"
    for name, own in references.items() if domain.scales else ():
        if lobanov or isinstance(own, RDM) or not (np.asarray(getattr(own, "values", own)) > 0).all():
            raise ValueError(
                f"with a STORE, --reference {name} is a table of {domain.reference} in Hz, "
                "and is not normalised; if 0 marks a failed measurement, write FILE:missing=0"
            )
    middles = {own["middle"] for name, own in store.encoders.items() if name in systems and "middle" in own}
    parts = [f"systems pool the middle {share:.0%} of a token" for share in sorted(middles)]
    if (share := store.tokens.attrs.get("tracker", {}).get("middle")) is not None and not references:
        read = f"the median over its middle {share:.0%}" if share else "read at its midpoint"
        parts.append(f"{domain.reference} are {read}")
    references = references or {domain.reference: store.reference(lobanov=lobanov)}
    return Sides(systems, references, domain, [*notes, "; ".join(parts).capitalize()])


def run_sweep(request: Request) -> None:
    if request.over != "tokens" and not request.draws:
        raise ValueError(f"--over {request.over} needs --draws N")
    systems, references, domain, notes = _from_store(request) if request.store else _from_files(request)
    protocol = domain.protocol
    if request.scale:
        protocol = replace(protocol, reference_transform=domain.scales.get(request.scale))
    # Of the usual measures, `sweep` itself leaves out those that an RDM cannot take.
    usual = None if domain.measures is DEFAULT_MEASURES else domain.measures
    measures = parse_measures(request.measures, domain.measures) or usual
    baseline = request.baseline or next(
        name for name in ("logmel", "pixels", *reversed(systems)) if name in systems
    )
    check_option("--baseline", baseline, systems)
    known = [f"{system}={layer}" for system, layer in system_layers(systems, "propagate")]
    for item in request.layers:
        check_option("--layer", item, known)
    warn_of_small_sizes(measures or {}, request.sizes)
    result = sweep(
        systems,
        references,
        measures=measures,
        protocol=protocol if request.min_tokens is None else replace(protocol, min_tokens=request.min_tokens),
        sizes=request.sizes,
        subsets=int(request.subsets) if request.subsets.isdecimal() else request.subsets,
        resample=Bootstrap(request.draws, over=request.over) if request.draws else None,
        permutations=request.permutations,
        nan_policy=request.nan_policy,
        layers=dict(item.rpartition("=")[::2] for item in request.layers),
        keep=request.keep,
        baseline=baseline if len(systems) > MOST_PAIRED_SYSTEMS else None,
        seed=request.seed,
        out=request.out,
    )
    if is_leader():
        show(result, request.out, baseline, "\n".join(filter(None, notes)), len(known) > len(systems))
