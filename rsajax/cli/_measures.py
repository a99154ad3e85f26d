"""Measures as the command line writes them: NAME:OPTION=VALUE,OPTION=VALUE."""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from rsajax.measures._checks import check_option
from rsajax.measures._measure import Measure

NOT_TEXT = ("precision", "controls")


def _value(text: str) -> Any:
    """A number, true or false, one word, or a word for each side with a slash between."""
    try:
        return json.loads(text.lower())
    except ValueError:
        return tuple(text.split("/")) if "/" in text else text


def parse_measures(items: tuple[str, ...], defaults: Mapping[str, Measure]) -> dict[str, Measure]:
    measures = {}
    for item in items:
        name, _, rest = item.partition(":")
        check_option("measure", name, defaults)
        options = dict(part.partition("=")[::2] for part in rest.split(",") if part)
        known = [field.name for field in fields(defaults[name]) if field.name not in NOT_TEXT]
        for option in options:
            check_option(f"option of {name}", option, known)
        measures[item] = replace(defaults[name], **{option: _value(text) for option, text in options.items()})
    return measures
