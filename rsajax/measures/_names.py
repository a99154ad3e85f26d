"""The ways a caller may say which measure to use."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from rsajax.arrays._checks import check_option
from rsajax.inputs._sides import NAN_POLICIES
from rsajax.measures._cka import CKA
from rsajax.measures._distance_correlation import DistanceCorrelation
from rsajax.measures._function import Function
from rsajax.measures._measure import Measure
from rsajax.measures._metrics import GULP, Bures, Riemannian, ShapeMetric
from rsajax.measures._neighbours import CKNNA, Jaccard, MutualKNN, RankSimilarity, SecondOrderCosine
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._ridge import Ridge
from rsajax.measures._rsa import RSA
from rsajax.measures._subspaces import CCA, PWCCA, SVCCA, EigenspaceOverlap, LinearRegression
from rsajax.measures._units import PermutationMatching, SoftMatching

DEFAULT_MEASURES: dict[str, Measure] = {"rsa": RSA(), "cka": CKA(), "procrustes": Procrustes()}
FURTHER_MEASURES: dict[str, Callable[..., Measure]] = {
    "svcca": SVCCA,
    "mutual_knn": MutualKNN,
    "ridge": Ridge,
    "cca": CCA,
    "pwcca": PWCCA,
    "linear_regression": LinearRegression,
    "eigenspace_overlap": EigenspaceOverlap,
    "distance_correlation": DistanceCorrelation,
    "gulp": GULP,
    "bures": Bures,
    "riemannian": Riemannian,
    "shape_metric": ShapeMetric,
    "permutation_matching": PermutationMatching,
    "soft_matching": SoftMatching,
    "jaccard": Jaccard,
    "rank_similarity": RankSimilarity,
    "second_order_cosine": SecondOrderCosine,
    "cknna": CKNNA,
}
NO_MODULES = (*DEFAULT_MEASURES, "svcca", "mutual_knn")  # any other may name a file of a user's functions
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


def imported(name: str, *folders: Path) -> Any:
    """MODULE:NAME, where the module may lie in one of the folders, or in the working folder."""
    if ":" not in name:
        raise ValueError(f"{name!r} is not MODULE:NAME, such as mine:thing for `thing` in mine.py")
    sys.path += [own for own in map(str, (*folders, Path.cwd())) if own not in sys.path]
    try:
        return resolve_name(name.replace(".py:", ":"))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}") from None


def is_own_function(text: str) -> bool:
    name, _, rest = text.partition(":")
    return bool(rest) and "=" not in rest and name not in NO_MODULES


def measure_from_text(text: str, defaults: Mapping[str, Measure], *folders: Path) -> Measure:
    """NAME:OPTION=VALUE,OPTION=VALUE, or MODULE:FUNCTION."""
    if is_own_function(text):
        if not callable(function := imported(text, *folders)):
            raise ValueError(f"{text} is not a function f(x, y), but a {type(function).__name__}")
        return as_measure(function)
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
