"""A user's files, code and measures, as the command line names them."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from rsajax.arrays._checks import quote
from rsajax.arrays._pairs import condition_count
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._rdm import RDM
from rsajax.inputs._resampling import Bootstrap
from rsajax.inputs._tokens import Tokens
from rsajax.io._folder import Folder
from rsajax.io._user_files import read_input
from rsajax.measures._measure import FEWEST_CONDITIONS, Measure
from rsajax.measures._names import measure_from_text
from rsajax.results._saved import check_replaceable

Options = SimpleNamespace  # a command's options, by name
OPTION = "(kind|part|label|pattern|columns|missing|squared)="


def _described(value: Any) -> str:
    if isinstance(value, dict):
        return f"{len(value)} parts, of which the first is {_described(next(iter(value.values())))}"
    if isinstance(value, RDM):
        count, labelled = condition_count(value.distances.shape[-1]), value.labels is not None
        kind = "squared distances" if value.squared else "distances"
        return f"{kind} between {count} conditions, matched by {'label' if labelled else 'position'}"
    if isinstance(value, Tokens):
        return f"{len(np.unique(value.labels))} categories, in rows of shape {list(value.values.shape)}"
    if hasattr(value, "columns"):
        return f"{len(value)} labelled conditions, with the columns {quote(value.columns, 6)}"
    return f"conditions matched by position, of shape {list(value.shape)}"


def read_files(
    flag: str, items: tuple[str, ...], out: Folder, flatten: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """[NAME=]FILE[:OPTION=VALUE,...] as inputs, and how each was read. Parts without a NAME stand alone.

    None may be a file that the command would replace in `out`.
    """
    inputs: dict[str, Any] = {}
    notes = []
    for item in items:
        place, *rest = [item] if Path(item).is_file() else re.split(f"[:,]{OPTION}", item)
        name, _, file = ("", "", place) if Path(place).is_file() or "=" not in place else place.partition("=")
        options: dict[str, Any] = dict(zip(rest[::2], rest[1::2], strict=True))
        if "columns" in options:
            options["columns"] = options["columns"].split("/")
        if "squared" in options:
            options["squared"] = {"true": True, "false": False}.get(
                options["squared"].lower(), options["squared"]
            )
        check_replaceable(out, (), [file])
        parts = value = read_input(file, flatten=flatten, **options)
        if name or not isinstance(value, dict):
            parts = {name or options.get("part") or Path(file).stem: value}
        if inputs.keys() & parts.keys():
            raise ValueError(f"{flag} {item}: each file needs a name of its own, given as NAME=FILE")
        inputs |= parts
        notes.append(f"{file}: {_described(value)}")
    return inputs, notes


def parse_measures(items: tuple[str, ...], defaults: Mapping[str, Measure]) -> dict[str, Measure]:
    return {item: measure_from_text(item, defaults) for item in items}


def warn_of_small_sizes(measures: Mapping[str, Measure], sizes: tuple[int, ...]) -> None:
    for name, measure in measures.items():
        if small := [size for size in sizes if FEWEST_CONDITIONS <= size < measure.min_conditions]:
            needs = f"{name} needs {measure.min_conditions} conditions"
            warnings.warn(f"{needs}, so it scores no subset of size {quote(small)}", stacklevel=1)


def protocol_of(options: Options, protocol: Protocol) -> Protocol:
    if options.aggregate:
        protocol = replace(protocol, aggregate=None if options.aggregate == "none" else options.aggregate)
    return protocol if options.min_tokens is None else replace(protocol, min_tokens=options.min_tokens)


def resample_of(options: Options) -> Bootstrap | None:
    if options.over not in (None, "tokens") and not options.draws:
        raise ValueError(f"--over {options.over} needs --draws N")
    return Bootstrap(options.draws, over=options.over) if options.draws else None


def subsets_of(options: Options) -> int | str:
    return int(options.subsets) if options.subsets.isdecimal() else options.subsets
