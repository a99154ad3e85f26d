"""The ways a caller may say which measures to use."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from rsajax.arrays._checks import check_option
from rsajax.measures._cka import CKA
from rsajax.measures._distance_correlation import DistanceCorrelation
from rsajax.measures._function import Function
from rsajax.measures._measure import NAN_POLICIES, Measure, NanPolicy
from rsajax.measures._metrics import GULP, Bures, Riemannian, ShapeMetric
from rsajax.measures._neighbours import CKNNA, Jaccard, MutualKNN, RankSimilarity, SecondOrderCosine
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._ridge import Ridge
from rsajax.measures._rsa import RSA
from rsajax.measures._subspaces import CCA, PWCCA, SVCCA, EigenspaceOverlap, LinearRegression
from rsajax.measures._units import PermutationMatching, SoftMatching

MeasureLike = Measure | str | Callable[..., Any]
Measures = MeasureLike | Sequence[MeasureLike] | Mapping[str, MeasureLike]

DEFAULT_MEASURES: dict[str, Measure] = {"rsa": RSA(), "cka": CKA(), "procrustes": Procrustes()}
MEASURES: dict[str, Measure] = DEFAULT_MEASURES | {
    "svcca": SVCCA(),
    "mutual_knn": MutualKNN(),
    "ridge": Ridge(),
    "cca": CCA(),
    "pwcca": PWCCA(),
    "linear_regression": LinearRegression(),
    "eigenspace_overlap": EigenspaceOverlap(),
    "distance_correlation": DistanceCorrelation(),
    "gulp": GULP(),
    "bures": Bures(),
    "riemannian": Riemannian(),
    "shape_metric": ShapeMetric(),
    "permutation_matching": PermutationMatching(),
    "soft_matching": SoftMatching(),
    "jaccard": Jaccard(),
    "rank_similarity": RankSimilarity(),
    "second_order_cosine": SecondOrderCosine(),
    "cknna": CKNNA(),
}
NOT_TEXT = ("precision", "controls")


def as_measure(measure: MeasureLike, nan_policy: NanPolicy | None = None) -> Measure:
    """From a measure, a built-in name, or a traceable f(x, y) -> scalar. A policy overrides its own."""
    if isinstance(measure, type):
        raise ValueError(f"the measure {measure.__name__} is not made yet; pass {measure.__name__}()")
    if isinstance(measure, list | tuple | Mapping):
        raise ValueError("this takes one measure; make a call for each, or use rsajax.sweep")
    if not callable(measure):
        check_option("measure", measure, MEASURES)
        measure = MEASURES[measure]
    made = measure if isinstance(measure, Measure) else Function(function=measure)
    if nan_policy is None:
        return made
    check_option("nan_policy", nan_policy, NAN_POLICIES)
    return made._with(nan_policy=nan_policy)


def named_measures(measures: Measures, nan_policy: NanPolicy | None = None) -> dict[str, Measure]:
    """Measures by name. An unnamed one takes its built-in name, or its repr if it has options."""

    def name_of(item: MeasureLike) -> str:
        measure = as_measure(item)
        alike = (
            name
            for name, known in MEASURES.items()
            if type(known) is type(measure) and repr(known) == repr(measure)
        )
        return next(alike, repr(measure))

    listed: Any = measures if isinstance(measures, list | tuple | Mapping) else [measures]
    pairs = listed.items() if isinstance(listed, Mapping) else [(name_of(item), item) for item in listed]
    named: dict[str, Any] = {}
    for name, item in pairs:
        if named.setdefault(str(name), item) is not item and not (
            isinstance(item, str) and named[str(name)] == item
        ):
            raise ValueError(
                f'two measures are named {str(name)!r}; name them, as in {{"a": first, "b": second}}'
            )
    if not named:
        raise ValueError("give at least one measure")
    return {name: as_measure(item, nan_policy) for name, item in named.items()}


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
    sys.path += [folder for folder in map(str, (*folders, Path.cwd())) if folder not in sys.path]
    try:
        return resolve_name(name.replace(".py:", ":"))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}") from None


def names_a_function(text: str) -> bool:
    """Options have an equals sign, so what follows a colon without one is a name in a module."""
    return bool(rest := text.partition(":")[2]) and "=" not in rest


def measure_from_text(text: str, defaults: Mapping[str, Measure] = MEASURES, *folders: Path) -> Measure:
    """NAME:OPTION=VALUE,OPTION=VALUE, or MODULE:FUNCTION."""
    name, _, rest = text.partition(":")
    if names_a_function(text):
        try:
            function = imported(text, *folders)
        except ValueError as error:
            raise ValueError(
                f"{error}; an option is written {name}:{rest}=VALUE" if name in MEASURES else error
            ) from None
        if not callable(function):
            raise ValueError(f"{text} is not a function f(x, y), but a {type(function).__name__}")
        return as_measure(function)
    check_option("measure", name, known := {**MEASURES, **defaults})
    options = dict(part.partition("=")[::2] for part in rest.split(",") if part)
    for option in options:
        check_option(
            f"option of {name}",
            option,
            [item.name for item in fields(known[name]) if item.name not in NOT_TEXT],
        )
    return replace(known[name], **{option: _value(value) for option, value in options.items()})
