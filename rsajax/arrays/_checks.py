"""Checks of arguments, worded the same way everywhere."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np


def quote(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not isinstance(value, str | Integral | np.bool_ | None) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; choose from {quote(options, 30)}")


def check_integer(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a share from 0 to 1, not {value!r}")


def per_side(name: str, value: str | Sequence[str], options: Collection[str]) -> tuple[str, str]:
    """One option for both sides, or one for each, as a pair."""
    first, second = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    check_option(name, first, options)
    check_option(name, second, options)
    return str(first), str(second)
