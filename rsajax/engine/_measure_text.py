"""Measures as commands and study files write them: NAME:OPTION=VALUE,OPTION=VALUE."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from inspect import signature
from typing import Any

from rsajax.engine._named_measures import FURTHER_MEASURES
from rsajax.measures._checks import check_option
from rsajax.measures._measure import Measure

NOT_TEXT = ("precision", "controls")


def _value(text: str) -> Any:
    """A number, true, false or none, one word, or a word for each side with a slash between."""
    try:
        return None if text.lower() == "none" else json.loads(text.lower())
    except ValueError:
        return tuple(text.split("/")) if "/" in text else text


def measure_from_text(text: str, defaults: Mapping[str, Measure]) -> Measure:
    name, _, rest = text.partition(":")
    check_option("measure", name, [*defaults, *FURTHER_MEASURES])
    make: Callable[..., Measure]
    if name in defaults:
        make = partial(replace, defaults[name])
        known = [field.name for field in fields(defaults[name]) if field.name not in NOT_TEXT]
    else:
        make = FURTHER_MEASURES[name]
        known = list(signature(make).parameters)
    options = dict(part.partition("=")[::2] for part in rest.split(",") if part)
    for option in options:
        check_option(f"option of {name}", option, known)
    return make(**{option: _value(value) for option, value in options.items()})
