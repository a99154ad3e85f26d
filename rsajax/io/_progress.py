"""What work on many files tells its user: how far it is, and which files it left out."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from rsajax.io._files import naming


def progress_bar(description: str, total: int | None, unit: str, show: bool) -> tqdm:
    """A bar that appears only once the work has taken a second, and that is sparing with logs."""
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=(total or 0) >= 10_000,
        disable=not show,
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
        """A fault in reading ends the block, and skips the file."""
        try:
            with naming(""):
                yield
        except ValueError as error:
            self.add(file, error)
