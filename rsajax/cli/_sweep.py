"""The sweep command: its arguments as a call of `sweep`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rsajax.cli._files import read_files
from rsajax.cli._measures import parse_measures, warn_of_small_sizes
from rsajax.cli._sweep_output import show
from rsajax.conditions._protocol import Protocol
from rsajax.conditions._resampling import Bootstrap
from rsajax.conditions._sources import system_layers
from rsajax.engine._sweep import sweep
from rsajax.io._processes import is_leader
from rsajax.measures._checks import check_option
from rsajax.measures._inputs import RDM
from rsajax.measures._names import DEFAULT_MEASURES
from rsajax.results._scores import MOST_PAIRED_SYSTEMS
from rsajax.speech._grouping import grouping
from rsajax.speech._protocol import MEASURES, PROTOCOL, SCALES
from rsajax.store._store import Store, holds_images


@dataclass(frozen=True, kw_only=True)
class Request:
    out: Path
    store: Path | None = None
    systems: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    sizes: tuple[int, ...] = ()
    subsets: str = "10000"
    draws: int = 0
    over: str = "tokens"
    clusters: str = "speaker"
    language: str | None = None
    columns: str | None = None
    scale: str | None = None
    groups: tuple[str, ...] = ()
    diphthongs: bool = True
    permutations: int = 0
    nan_policy: str | None = None
    measures: tuple[str, ...] = ()
    min_tokens: int | None = None
    baseline: str | None = None
    layers: tuple[str, ...] = ()
    keep: bool | None = None
    seed: int = 0


def _from_files(request: Request) -> tuple[dict[str, Any], dict[str, Any], Protocol, Any, str]:
    given: dict[str, Any] = {"--language": request.language, "--columns": request.columns}
    given |= {"--scale": request.scale, "--group": request.groups, "--no-diphthongs": not request.diphthongs}
    if flags := [flag for flag, value in given.items() if value]:
        raise ValueError(f"{flags[0]} needs a STORE")
    if not (request.systems and request.references):
        raise ValueError("give a STORE, or both --system NAME=FILE and --reference FILE")
    files = read_files("--system", request.systems), read_files("--reference", request.references)
    notes = "\n".join(filter(None, (own[1] for own in files)))
    return (
        files[0][0],
        files[1][0],
        Protocol(),
        parse_measures(request.measures, DEFAULT_MEASURES) or None,
        notes,
    )


def _from_store(request: Request, path: Path) -> tuple[dict[str, Any], dict[str, Any], Protocol, Any, str]:
    store = Store(
        path,
        language=request.language,
        columns=request.columns.lower().split(",") if request.columns else None,
        grouping=grouping(*request.groups),
        diphthongs=request.diphthongs,
        clusters=request.clusters,
    )
    systems, lobanov = store.systems(request.systems or None), request.scale == "lobanov"
    references, notes = read_files("--reference", request.references)
    if holds_images(store.tokens):
        if request.scale or not request.diphthongs:
            raise ValueError("--scale and --no-diphthongs are for speech, and this STORE holds images")
        references = references or {"factors": store.reference()}
        return (
            systems,
            references,
            Protocol(),
            parse_measures(request.measures, DEFAULT_MEASURES) or None,
            notes,
        )
    for name, own in references.items():
        if lobanov or isinstance(own, RDM) or not (np.asarray(getattr(own, "values", own)) > 0).all():
            raise ValueError(
                f"with a STORE, --reference {name} is a table of formants in Hz, and is not normalised; "
                "if 0 marks a failed measurement, write FILE:missing=0"
            )
    middles = {own["middle"] for name, own in store.encoders.items() if name in systems and "middle" in own}
    parts = [f"systems pool the middle {share:.0%} of a token" for share in sorted(middles)]
    if (share := store.tokens.attrs["tracker"].get("middle")) is not None and not references:
        parts.append(
            "formants are " + (f"the median over its middle {share:.0%}" if share else "read at its midpoint")
        )
    protocol = replace(PROTOCOL, reference_transform=SCALES.get(request.scale or "bark"))
    references = references or {"formants": store.reference(lobanov=lobanov)}
    measures = parse_measures(request.measures, MEASURES) or MEASURES
    return (
        systems,
        references,
        protocol,
        measures,
        "\n".join(filter(None, [notes, "; ".join(parts).capitalize()])),
    )


def run_sweep(request: Request) -> None:
    if request.over != "tokens" and not request.draws:
        raise ValueError(f"--over {request.over} needs --draws N")
    inputs = _from_files(request) if request.store is None else _from_store(request, request.store)
    systems, references, protocol, measures, reading = inputs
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
        show(result, request.out, baseline, reading, len(known) > len(systems))
