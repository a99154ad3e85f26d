"""A user's own code, named on the command line."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any


def imported(name: str) -> Any:
    """MODULE:NAME, where the module may lie in the working folder."""
    if ":" not in name:
        raise ValueError(f"{name!r} is not MODULE:NAME, such as mine:thing for `thing` in mine.py")
    sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(name.replace(".py:", ":"))
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}") from None
