"""Measures as the command line writes them: NAME:OPTION=VALUE,OPTION=VALUE, or MODULE:FUNCTION."""

import warnings
from collections.abc import Mapping

from rsajax.cli._imports import imported
from rsajax.measures._checks import quote
from rsajax.measures._measure import FEWEST_CONDITIONS, Measure
from rsajax.measures._names import FURTHER_MEASURES, as_measure, measure_from_text


def _parse(item: str, defaults: Mapping[str, Measure]) -> Measure:
    name, _, rest = item.partition(":")
    if name in (*defaults, *FURTHER_MEASURES) or not rest or "=" in rest:
        return measure_from_text(item, defaults)
    if not callable(function := imported(item)):
        raise ValueError(f"{item} is not a function f(x, y), but a {type(function).__name__}")
    return as_measure(function)


def parse_measures(items: tuple[str, ...], defaults: Mapping[str, Measure]) -> dict[str, Measure]:
    return {item: _parse(item, defaults) for item in items}


def warn_of_small_sizes(measures: Mapping[str, Measure], sizes: tuple[int, ...]) -> None:
    for name, measure in measures.items():
        if small := [size for size in sizes if FEWEST_CONDITIONS <= size < measure.min_conditions]:
            needs = f"{name} needs {measure.min_conditions} conditions"
            warnings.warn(f"{needs}, so it scores no subset of size {quote(small)}", stacklevel=1)
