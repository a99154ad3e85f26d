"""What work on many files tells its user: how far it is, and which files it left out."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rsajax.io._files import naming


class _NoBar(nullcontext):
    def __enter__(self) -> "_NoBar":
        return self

    def update(self, count: int = 1) -> None:
        pass


def progress_bar(description: str, total: int | None, unit: str, show: bool) -> Any:
    """A bar that appears only once the work has taken a second, and that is sparing with logs."""
    if not show:
        return _NoBar()
    from tqdm import tqdm  # here, so that `rsajax doctor` runs without it

    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=(total or 0) >= 10_000,
        delay=1,
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )


class Skipped(dict[str, str]):
    """Files left out, each with its reason. One bad file is reported by name, and the rest is kept."""

    def __init__(self, strict: bool) -> None:
        super().__init__()
        self._strict = strict

    def add(self, file: str, reason: object) -> None:
        if self._strict:
            raise ValueError(f"{file}: {reason}")
        self[file] = str(reason)
        warnings.warn(f"skipped {file}: {reason}", stacklevel=3)

    @contextmanager
    def trying(self, file: str) -> Iterator[None]:
        """If the block fails to read the file, record it as skipped and go on."""
        try:
            with naming(""):
                yield
        except ValueError as error:
            self.add(file, error)
