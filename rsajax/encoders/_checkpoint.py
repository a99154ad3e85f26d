"""A checkpoint's files, from a folder or from the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

import numpy as np


class Checkpoint:
    """The caller names the checkpoint in any error."""

    def __init__(self, name: str) -> None:
        folder = Path(name).expanduser()
        self._folder = folder if folder.is_dir() else None
        self._repository, _, pinned = name.partition("@")
        self.revision: str | None = None
        if self._folder is None:
            # The hub's cache names a folder by its commit. Later files then come from that same commit.
            self.revision = pinned or None
            self.revision = self._required("config.json").parent.name

    def _find(self, file: str) -> Path | None:
        if self._folder is not None:
            return self._folder / file if (self._folder / file).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self._repository, file, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            raise ValueError(
                'it is not "logmel", a folder, or a checkpoint that the hub lets you read'
            ) from None
        except Exception as error:  # the hub's client passes on whatever its transport raises
            reason = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"it is not a folder, and {file} could not be downloaded from the hub ({reason})"
            ) from None

    def _required(self, file: str) -> Path:
        path = self._find(file)
        if path is None:
            raise ValueError(f"it has no {file}")
        return path

    def settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._required(file).read_bytes()))
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
            raise ValueError(f"its {file} is not a JSON object") from None

    def tensors(self) -> dict[str, np.ndarray]:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = self._required("model.safetensors")
        try:
            return load_file(path)
        except SafetensorError as error:
            raise ValueError(f"{path} is damaged or cut short ({error})") from None
