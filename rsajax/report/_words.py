"""Numbers, lists and names, as a report's sentences give them."""

from collections.abc import Iterable
from math import floor, log10
from typing import Any, NamedTuple

import pandas as pd

TITLES = {"rsa": "RSA", "cka": "CKA", "procrustes": "Procrustes"}


class Claim(NamedTuple):
    claim: str
    grounds: str
    evidence: str  # the id of the table or figure that it is read from


def number(value: Any, spec: str = ".3f") -> str:
    """A number as text: empty if undefined, and without a sign if it rounds to 0."""
    return "" if pd.isna(value) else format(value, spec.replace(".", "z.")).replace("-", "−")


def lead(value: float) -> str:
    """A difference, with as many decimals as it takes not to read as 0."""
    return number(value, f".{-floor(log10(abs(value)))}f" if 0 < abs(value) <= 5e-4 else ".3f")


def share(value: float) -> str:
    """A percentage, rounded down so that it never seems to reach a threshold that it misses."""
    if 0.99 < value < 1 or 0 < value < 0.01:
        return "over 99%" if value > 0.5 else "under 1%"
    return f"{int(100 * value + 1e-9)}%"


def listed(items: Iterable[Any], word: str = "and") -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} {word} {last}" if first else last


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def span(values: Iterable[float]) -> str:
    low, high = min(values := list(values)), max(values)
    return f"{low:,g}" if low == high else f"{low:,g} to {high:,g}"


def titled(measure: str) -> str:
    """A measure's name as the field writes it, with any options in brackets."""
    name, _, options = measure.partition(":")
    return TITLES[name] + f" ({options})" * bool(options) if name in TITLES else measure
