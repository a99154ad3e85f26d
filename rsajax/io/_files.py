"""Reading and writing files: their faults, text in any encoding, checksums and atomic writes."""

import codecs
import hashlib
import json
import os
import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

MOST_TEXT_BYTES = 2**29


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


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = data[0:200:2].count(0), data[1:200:2].count(0)
    if max(even, odd) > len(data[:200]) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8-sig"


def read_text(path: Path) -> str:
    check_size(path, MOST_TEXT_BYTES)
    data = path.read_bytes()
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8-sig" or 0 in data:
            raise ValueError("it is not a text file, or it is cut short") from None
        warnings.warn(
            f"{path} is not Unicode, so it was read as Windows-1252; save it as UTF-8 if labels look wrong",
            stacklevel=2,
        )
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
