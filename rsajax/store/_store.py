"""The token store: a table of tokens, and each system's features for them, one file a recording."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.conditions._tokens import Tokens
from rsajax.io._files import read_own_parquet
from rsajax.io._folder import Folder
from rsajax.measures._checks import check_option, quote
from rsajax.store._domain import Domain, domain_of
from rsajax.store._features import Features

VERSION = 1
ALWAYS = "token", "label", "language", "checksum", "recording", "row"  # the columns of every domain


def _is_whole(manifest: dict[str, Any]) -> bool:
    entry, cap = (
        {"key": str, "layers": list, "width": int, "encoder": dict, "skipped": dict},
        manifest.get("cap"),
    )
    return (cap is None or {"seed", "max_tokens"} <= cap.keys()) and all(
        all(isinstance(own[name], kind) for name, kind in entry.items())
        and len({*own["layers"]}) == len(own["layers"])
        for own in manifest.get("systems", {}).values()
    )


def _has_its_columns(tokens: pd.DataFrame) -> bool:
    return {*ALWAYS} <= {*tokens} and {(own := domain_of(tokens)).file, own.cluster} <= {*tokens}


def store_folder(path: str | os.PathLike[str]) -> Folder:
    return Folder(path, "store", VERSION, _is_whole)


def tokens_path(folder: Folder) -> Path:
    return folder.path / "tokens.parquet"


def features_path(folder: Folder, system_key: str, recording: str) -> Path:
    return folder.path / "features" / system_key / f"{recording}.npz"


def check_same_corpus(folder: Folder, corpus: Path, domain: Domain, tokens: pd.DataFrame) -> None:
    """A corpus may move or change, but a slip of the hand must not replace it with another."""
    if (earlier := read_own_parquet(tokens_path(folder))) is None:
        return
    is_same = earlier.attrs.get("corpus") == str(corpus) and domain_of(earlier) is domain
    if not (is_same or earlier["checksum"].isin(tokens["checksum"]).any()):
        raise ValueError(
            f"{folder.path} holds another corpus, {earlier.attrs['corpus']}; choose another folder"
        )


def within_cap(tokens: pd.DataFrame, cap: dict[str, int] | None) -> pd.Series:
    """A mask of each category's first few measured tokens, in a random order; without a cap, of all.

    A token's place in that order is its own. So more recordings, or a lower cap, ask nothing new of the rest.
    """
    if cap is None:
        return pd.Series(True, tokens.index)
    measured = tokens[tokens[domain_of(tokens).columns(tokens)].notna().all(axis=1)]
    names = f"cap/{cap['seed']}/" + measured["recording"] + "/" + measured["row"].astype(str)
    order = names.map(lambda name: hashlib.sha256(name.encode()).hexdigest()).sort_values(kind="stable").index
    places = measured.loc[order].groupby(["language", "label"]).cumcount()
    return (places < cap["max_tokens"]).reindex(tokens.index, fill_value=False)


class Store:
    """Tokens with their reference and features, as `rsajax tokens` and `rsajax extract` wrote them.

    `systems()` and `reference()` hold the same tokens, which `admitted` lists: those that have every one of
    the `columns`, within the store's cap, in recordings that no system had to skip.

    language: which one, of a store that has several.
    columns: those of the reference, such as ("f1", "f2", "f3"). By default F1 and F2; of images, all factors.
    grouping: a mapping or function from labels to the categories that they join.
    diphthongs: whether to admit them.
    clusters: each token's "speaker" or its "recording"; of images, its cluster in the table or its file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        language: str | None = None,
        columns: Sequence[str] | None = None,
        grouping: Mapping[str, str] | Callable[[str], str] | None = None,
        diphthongs: bool = True,
        clusters: str = "speaker",
    ) -> None:
        check_option("value of clusters", clusters, ("speaker", "recording"))
        if not (grouping is None or callable(grouping) or isinstance(grouping, Mapping)):
            raise ValueError(
                f"grouping must be a mapping or a function, such as rsajax.speech.grouping({grouping!r})"
            )
        self._folder = store_folder(path)
        self._language, self._grouping, self._diphthongs = language, grouping, diphthongs
        manifest = self._folder.read()
        self._systems: dict[str, Any] = manifest.get("systems", {})
        self._cap = manifest.get("cap")
        tokens = read_own_parquet(path := tokens_path(self._folder))
        if tokens is None or not _has_its_columns(tokens) or "corpus" not in tokens.attrs:
            raise ValueError(f"{path} is missing or damaged; run `rsajax tokens` or `rsajax images` again")
        self._tokens: pd.DataFrame = tokens
        self._domain = domain_of(tokens)
        check_option("language", language, [None] if language is None else self.languages)
        self._clusters = self._domain.cluster if clusters == "speaker" else self._domain.file
        chosen = self._domain.columns(tokens) if columns is None else columns or [""]
        self._columns = [chosen] if isinstance(chosen, str) else list(chosen)
        for column in self._columns:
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
        tokens = self._domain.admit(tokens[within_cap(tokens, self._cap)], self._diphthongs)
        tokens = tokens[tokens[self._columns].notna().all(axis=1) & ~tokens["recording"].isin(skipped)]
        if tokens.empty:
            raise ValueError(f"no token of {self._folder.path} has all of {quote(self._columns)}")
        groups = self._grouping or {}
        join = groups if callable(groups) else lambda label: groups.get(label, label)
        return tokens.assign(label=tokens["label"].map({own: join(own) for own in tokens["label"].unique()}))

    def _as_tokens(self, values: Any, layers: list[int] | None = None) -> Tokens:
        return Tokens(values, self._admitted["label"], self._admitted[self._clusters], layers=layers)

    def reference(self, *, lobanov: bool = False) -> Tokens:
        """Each token's columns: by default F1 and F2, in Hz, or an image's factors.

        With `lobanov`, they are z-scores among their speaker's admitted tokens, and need no other scale.
        """
        domain, place = self._domain, self._folder.path
        if not self._columns:
            raise ValueError(
                f"the {domain.name} of {place} have no {domain.reference}; give a reference of your own"
            )
        values = self._admitted[self._columns]
        if not lobanov:
            return self._as_tokens(values)
        if domain.normalise is None:
            raise ValueError(f"lobanov normalises speakers, and {domain.name} have none")
        return self._as_tokens(domain.normalise(values, self._admitted))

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
            for _, group in self._admitted.groupby(self._domain.file, sort=False)
        ]
        return self._as_tokens(Features(name, parts, entry["layers"], entry["width"]), entry["layers"])
