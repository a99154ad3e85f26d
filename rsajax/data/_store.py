"""The token store: a table of tokens, and each system's features for them, one file a recording."""

import hashlib
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.data._features import Features
from rsajax.data._files import atomic
from rsajax.data._folder import Folder
from rsajax.data._tokens import Tokens
from rsajax.measures._checks import check_option

VERSION = 1
FORMANTS = ["f1", "f2"]
CLUSTERS = {"speaker": "speaker", "recording": "audio"}  # to columns


def store_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "store", VERSION)


def tokens_path(folder: Folder) -> Path:
    return folder.path / "tokens.parquet"


def features_path(folder: Folder, system_key: str, recording: str) -> Path:
    return folder.path / "features" / system_key / f"{recording}.npz"


def write_tokens(folder: Folder, tokens: pd.DataFrame) -> None:
    with atomic(tokens_path(folder)) as file:
        tokens.to_parquet(file, index=False)


def within_cap(tokens: pd.DataFrame, cap: dict[str, int] | None) -> pd.Series:
    """A mask of each category's first few measured tokens, in a random order; without a cap, of all.

    A token's place in that order is its own. So more recordings, or a lower cap, ask nothing new of the rest.
    """
    if cap is None:
        return pd.Series(True, tokens.index)
    measured = tokens[tokens[FORMANTS].notna().all(axis=1)]
    names = f"cap/{cap['seed']}/" + measured["recording"] + "/" + measured["row"].astype(str)
    order = names.map(lambda name: hashlib.sha256(name.encode()).hexdigest()).sort_values(kind="stable").index
    return (measured.loc[order].groupby("label").cumcount() < cap["max_tokens"]).reindex(
        tokens.index, fill_value=False
    )


class Store:
    """Tokens with their formants and features, as `rsajax tokens` and `rsajax extract` wrote them.

    `systems()` and `reference()` hold the same tokens: those with both formants, within the store's
    cap, in recordings that no system had to skip. Their `clusters` are each token's "speaker" or "recording".
    """

    def __init__(self, path: str | os.PathLike[str], *, clusters: str = "speaker") -> None:
        check_option("value of clusters", clusters, CLUSTERS)
        self._folder, self._clusters = store_folder(path), CLUSTERS[clusters]
        manifest = self._folder.read()
        self._systems: dict[str, Any] = manifest.get("systems", {})
        self._cap = manifest.get("cap")
        try:
            self._tokens = pd.read_parquet(tokens_path(self._folder))
        except (OSError, ValueError):
            raise ValueError(
                f"{tokens_path(self._folder)} is missing or damaged; run `rsajax tokens` again"
            ) from None

    def __repr__(self) -> str:
        return f"<Store at {self._folder.path}: {len(self._tokens)} tokens, systems {list(self._systems)}>"

    @property
    def tokens(self) -> pd.DataFrame:
        """One row a token, admitted or not: token, label, audio, start, end, speaker, f1, f2 and more."""
        return self._tokens.copy()

    @property
    def encoders(self) -> dict[str, dict[str, Any]]:
        """For each system, what produced it: the checkpoint, its revision, a checksum of its weights."""
        return {name: dict(entry["encoder"]) for name, entry in self._systems.items()}

    @cached_property
    def _admitted(self) -> pd.DataFrame:
        skipped = {recording for entry in self._systems.values() for recording in entry["skipped"]}
        tokens = self._tokens[within_cap(self._tokens, self._cap)]
        return tokens[tokens[FORMANTS].notna().all(axis=1) & ~tokens["recording"].isin(skipped)]

    def _as_tokens(self, values: Any, layers: list[int] | None = None) -> Tokens:
        return Tokens(values, self._admitted["label"], self._admitted[self._clusters], layers=layers)

    def reference(self) -> Tokens:
        """F1 and F2 of each token, in Hz."""
        return self._as_tokens(self._admitted[FORMANTS])

    def systems(self, names: Iterable[str] | None = None) -> dict[str, Tokens]:
        """Features [layers, tokens, d] of every system, or of those named. They are read when used."""
        if not self._systems:
            raise ValueError(f"{self._folder.path} has no features yet; run `rsajax extract` first")
        chosen = list(self._systems) if names is None else [names] if isinstance(names, str) else list(names)
        for name in chosen:
            check_option("system", name, self._systems)
        return {name: self._features(name) for name in chosen}

    def _features(self, name: str) -> Tokens:
        entry = self._systems[name]
        parts = [
            (features_path(self._folder, entry["key"], group["recording"].iloc[0]), group["row"].to_numpy())
            for _, group in self._admitted.groupby("audio", sort=False)
        ]
        return self._as_tokens(Features(name, parts, entry["layers"], entry["width"]), entry["layers"])
