"""The ways a caller may say which measure to use."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from inspect import signature
from typing import Any

from rsajax.measures._checks import check_option
from rsajax.measures._cka import CKA
from rsajax.measures._function import Function
from rsajax.measures._inputs import NAN_POLICIES
from rsajax.measures._measure import Measure
from rsajax.measures._neighbours import MutualKNN
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.measures._svcca import SVCCA

DEFAULT_MEASURES: dict[str, Measure] = {"rsa": RSA(), "cka": CKA(), "procrustes": Procrustes()}
FURTHER_MEASURES: dict[str, Callable[..., Measure]] = {"svcca": SVCCA, "mutual_knn": MutualKNN}
NOT_TEXT = ("precision", "controls")


def as_measure(measure: Any, nan_policy: str | None = None) -> Measure:
    """From a measure, a built-in name, or a traceable f(x, y) -> scalar. A policy overrides its own."""
    if isinstance(measure, type) or any(measure is maker for maker in FURTHER_MEASURES.values()):
        raise ValueError(f"the measure {measure.__name__} is not made yet; pass {measure.__name__}()")
    if not callable(measure):
        check_option("measure", measure, [*DEFAULT_MEASURES, *FURTHER_MEASURES])
        measure = DEFAULT_MEASURES.get(measure) or FURTHER_MEASURES[measure]()
    elif not isinstance(measure, Measure):
        measure = Function(function=measure)
    if nan_policy is None:
        return measure
    check_option("nan_policy", nan_policy, NAN_POLICIES)
    return measure._with(nan_policy=nan_policy)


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
