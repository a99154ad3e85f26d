"""Reading and writing files: their faults, text in any encoding, checksums and atomic writes."""

import codecs
import hashlib
import io
import json
import os
import re
import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

MOST_TEXT_BYTES = 2**29
SEAL = re.compile(rb"sha256=[0-9a-f]{64};")
TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")  # as `atomic` names a file until it is whole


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


def _sealed(content: bytes) -> bytes:
    """With the SHA-256 of all the rest in the place that is kept for it, if it has one."""
    digest = hashlib.sha256(SEAL.sub(b"", content)).hexdigest().encode()
    return SEAL.sub(b"sha256=" + digest + b";", content)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    """Parquet's own checksums leave out its headers and its footer."""
    from pyarrow import Table, parquet

    arrow, content = Table.from_pandas(table, preserve_index=False), io.BytesIO()
    attributes = {"PANDAS_ATTRS": json.dumps(table.attrs)} if table.attrs else {}
    arrow = arrow.replace_schema_metadata(arrow.schema.metadata | attributes)
    with parquet.ParquetWriter(content, arrow.schema, write_page_checksum=True) as writer:
        writer.write_table(arrow)
        writer.add_key_value_metadata({"rsajax": f"sha256={'0' * 64};"})
    with atomic(path) as file:
        file.write(_sealed(content.getvalue()))


def read_own_parquet(path: Path) -> pd.DataFrame | None:
    """A stored table, or None if it is missing or damaged."""
    with suppress(Exception):  # damaged metadata can raise anything
        if _sealed(content := path.read_bytes()) == content:
            return pd.read_parquet(io.BytesIO(content), page_checksum_verification=True)
    return None


def write_cached(path: Path, array: np.ndarray) -> None:
    """A .npy file, and then its SHA-256, which NumPy passes over."""
    np.save(content := io.BytesIO(), array, allow_pickle=False)
    with atomic(path) as file:
        file.write(content.getvalue() + hashlib.sha256(content.getvalue()).digest())


def read_cached(path: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    """None if it is missing or damaged. The first release wrote no checksum."""
    with suppress(Exception):
        array = np.load(content := io.BytesIO(path.read_bytes()))
        digest = hashlib.sha256(content.getvalue()[: content.tell()]).digest()
        if content.read() in (b"", digest) and (array.shape, array.dtype) == (shape, np.float64):
            return array
    return None


def read_array(path: Path, dtype: Any = np.float64) -> np.ndarray | None:
    """Memory-mapped, or None if it is missing or its layout is damaged. A dtype of None takes any."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
        is_whole = array.offset + array.nbytes == path.stat().st_size
    except PermissionError:
        raise
    except Exception:  # a damaged header can raise anything
        return None
    return (
        array if is_whole and (dtype is None or array.dtype == dtype) and array.flags.c_contiguous else None
    )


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
