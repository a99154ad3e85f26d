"""A store's folder: its manifest, the paths of its files, and the cap on its categories."""

import hashlib
import os
from pathlib import Path
from typing import Any

import pandas as pd

from rsajax.io._files import read_own_parquet
from rsajax.io._folder import Folder
from rsajax.store._domain import Domain, domain_of

VERSION = 1
ALWAYS = "token", "label", "language", "checksum", "recording", "row"  # the columns of every domain


def _is_whole(manifest: dict[str, Any]) -> bool:
    entry = {"key": str, "layers": list, "width": int, "encoder": dict, "skipped": dict}
    cap = manifest.get("cap")
    return (cap is None or {"seed", "max_tokens"} <= cap.keys()) and all(
        all(isinstance(system[name], kind) for name, kind in entry.items())
        and len({*system["layers"]}) == len(system["layers"]) == len(system.get("widths", system["layers"]))
        for system in manifest.get("systems", {}).values()
    )


def has_its_columns(tokens: pd.DataFrame) -> bool:
    return {*ALWAYS} <= {*tokens} and {(domain := domain_of(tokens)).file, domain.cluster} <= {*tokens}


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

    The order comes from a hash of each token. So after adding recordings or lowering the cap, no old
    recording needs new features.
    """
    if cap is None:
        return pd.Series(True, tokens.index)
    measured = tokens[tokens[domain_of(tokens).columns(tokens)].notna().all(axis=1)]
    names = f"cap/{cap['seed']}/" + measured["recording"] + "/" + measured["row"].astype(str)
    order = names.map(lambda name: hashlib.sha256(name.encode()).hexdigest()).sort_values(kind="stable").index
    places = measured.loc[order].groupby(["language", "label"]).cumcount()
    return (places < cap["max_tokens"]).reindex(tokens.index, fill_value=False)
