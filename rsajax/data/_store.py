"""The token store: a table of tokens, and each system's features for them, one file a recording."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.data._features import Features
from rsajax.data._files import atomic
from rsajax.data._folder import Folder
from rsajax.data._tokens import Tokens
from rsajax.measures._checks import check_option, quote

VERSION = 1
FORMANTS = "f1", "f2"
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
    measured = tokens[tokens[list(FORMANTS)].notna().all(axis=1)]
    names = f"cap/{cap['seed']}/" + measured["recording"] + "/" + measured["row"].astype(str)
    order = names.map(lambda name: hashlib.sha256(name.encode()).hexdigest()).sort_values(kind="stable").index
    return (measured.loc[order].groupby(["language", "label"]).cumcount() < cap["max_tokens"]).reindex(
        tokens.index, fill_value=False
    )


class Store:
    """Tokens with their formants and features, as `rsajax tokens` and `rsajax extract` wrote them.

    `systems()` and `reference()` hold the same tokens, which `admitted` lists: those that have every one of
    the `columns`, within the store's cap, in recordings that no system had to skip.

    language: which one, of a store that has several.
    columns: those of the reference, such as ("f1", "f2", "f3").
    grouping: a mapping or function from labels to the categories that they join.
    diphthongs: whether to admit them.
    clusters: each token's "speaker" or its "recording".
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        language: str | None = None,
        columns: Sequence[str] = FORMANTS,
        grouping: Mapping[str, str] | Callable[[str], str] | None = None,
        diphthongs: bool = True,
        clusters: str = "speaker",
    ) -> None:
        check_option("value of clusters", clusters, CLUSTERS)
        if not (grouping is None or callable(grouping) or isinstance(grouping, Mapping)):
            raise ValueError(
                f"grouping must be a mapping or a function, such as rsajax.speech.grouping({grouping!r})"
            )
        self._folder, self._clusters = store_folder(path), CLUSTERS[clusters]
        self._language, self._grouping, self._diphthongs = language, grouping, diphthongs
        self._columns = [columns] if isinstance(columns, str) else list(columns)
        manifest = self._folder.read()
        self._systems: dict[str, Any] = manifest.get("systems", {})
        self._cap = manifest.get("cap")
        try:
            self._tokens = pd.read_parquet(tokens_path(self._folder))
        except (OSError, ValueError):
            raise ValueError(
                f"{tokens_path(self._folder)} is missing or damaged; run `rsajax tokens` again"
            ) from None
        check_option("language", language, [None] if language is None else self.languages)
        for column in self._columns or [""]:
            check_option("column", column, self._tokens.select_dtypes("float").columns)

    def __repr__(self) -> str:
        return f"<Store at {self._folder.path}: {len(self._tokens)} tokens, systems {list(self._systems)}>"

    @property
    def tokens(self) -> pd.DataFrame:
        """One row a token, admitted or not: token, label, audio, start, end, speaker, f1, f2 and more."""
        return self._tokens.copy()

    @property
    def languages(self) -> list[str]:
        return self._tokens["language"].unique().tolist()

    @property
    def admitted(self) -> pd.DataFrame:
        """The rows of `tokens` that are compared, with their labels after any grouping."""
        return self._admitted.copy()

    @property
    def encoders(self) -> dict[str, dict[str, Any]]:
        """For each system, what produced it: the checkpoint, its revision, a checksum of its weights."""
        return {name: dict(entry["encoder"]) for name, entry in self._systems.items()}

    @cached_property
    def _admitted(self) -> pd.DataFrame:
        skipped = {recording for entry in self._systems.values() for recording in entry["skipped"]}
        if self._language is None and len(self.languages) > 1:
            raise ValueError(
                f"{self._folder.path} has several languages; choose from {quote(self.languages, 30)}"
            )
        tokens = self._tokens[self._tokens["language"] == (self._language or self.languages[0])]
        tokens = tokens[within_cap(tokens, self._cap) & (self._diphthongs | ~tokens["diphthong"])]
        tokens = tokens[tokens[self._columns].notna().all(axis=1) & ~tokens["recording"].isin(skipped)]
        if tokens.empty:
            raise ValueError(f"no token of {self._folder.path} has all of {quote(self._columns)}")
        groups = self._grouping or {}
        join = groups if callable(groups) else lambda label: groups.get(label, label)
        return tokens.assign(label=tokens["label"].map({own: join(own) for own in tokens["label"].unique()}))

    def _as_tokens(self, values: Any, layers: list[int] | None = None) -> Tokens:
        return Tokens(values, self._admitted["label"], self._admitted[self._clusters], layers=layers)

    def reference(self, *, lobanov: bool = False) -> Tokens:
        """Each token's columns: by default F1 and F2, in Hz.

        With `lobanov`, they are z-scores among their speaker's admitted tokens, and need no other scale.
        """
        values = self._admitted[self._columns]
        if lobanov:
            if (self._admitted["speaker"] == "").any():
                warnings.warn("tokens of unknown speakers are normalised as one speaker's", stacklevel=2)
            speakers = values.groupby(self._admitted["speaker"])
            if len(flat := speakers.std().pipe(lambda own: own.index[~(own > 0).all(axis=1)])):
                raise ValueError(f"the speakers {quote(flat)} have too few tokens to be normalised")
            values = (values - speakers.transform("mean")) / speakers.transform("std")
        return self._as_tokens(values)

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
