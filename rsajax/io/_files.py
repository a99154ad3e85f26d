"""Checksums, cache keys and atomic writes."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Any fault in reading becomes a ValueError, which begins with the file unless that is empty."""
    try:
        yield
    except (ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"{file}: {reason}" if file else str(reason)) from None


@contextmanager
def unreadable(what: str) -> Iterator[None]:
    """For another library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {what} ({' '.join(str(error).split())[:200]})") from None


def check_size(path: Path, most: int) -> None:
    if (size := path.stat().st_size) > most:
        raise ValueError(f"it has {size:,} bytes, and the limit for such a file is {most:,}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_key(*parts: Any) -> str:
    """A name for whatever these JSON values determine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that appears whole, or leaves the one before it untouched."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        temporary.unlink(missing_ok=True)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as file:
        table.to_parquet(file, index=False, write_page_checksum=True)


def read_own_parquet(path: Path) -> pd.DataFrame | None:
    """A stored table, or None if it is missing or damaged."""
    try:
        return pd.read_parquet(path, page_checksum_verification=True)
    except Exception:  # damaged metadata can raise anything
        return None


def write_array(path: Path, array: np.ndarray) -> None:
    with atomic(path) as file:
        np.save(file, array, allow_pickle=False)


def read_array(path: Path) -> np.ndarray | None:
    """A stored array, memory-mapped, or None if it is missing or cut short."""
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (FileNotFoundError, ValueError, EOFError):
        return None
