"""The ways a caller may say which measure to use."""

from typing import Any

from rsajax.measures._checks import check_option
from rsajax.measures._cka import CKA
from rsajax.measures._measure import Function, Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA

DEFAULT_MEASURES: dict[str, Measure] = {"rsa": RSA(), "cka": CKA(), "procrustes": Procrustes()}


def as_measure(measure: Any) -> Measure:
    """A measure from itself, a built-in name, or a traceable function f(x, y) -> scalar."""
    if isinstance(measure, Measure):
        return measure
    if isinstance(measure, type):
        raise ValueError(f"the measure {measure.__name__} is a class; pass {measure.__name__}()")
    if callable(measure):
        return Function(measure)
    check_option("measure", measure, DEFAULT_MEASURES)
    return DEFAULT_MEASURES[measure]
