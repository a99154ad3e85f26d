"""One bad file in a corpus is reported by name, and the rest is kept."""

import warnings


class Skipped(dict[str, str]):
    """Files left out, each with its reason."""

    def __init__(self, strict: bool) -> None:
        super().__init__()
        self._strict = strict

    def add(self, file: str, reason: object) -> None:
        if self._strict:
            raise ValueError(f"{file}: {reason}")
        self[file] = str(reason)
        warnings.warn(f"skipped {file}: {reason}", stacklevel=3)
