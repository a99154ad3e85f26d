"""Text files, however they were encoded."""

import codecs
import warnings
from pathlib import Path

from rsajax.io._files import check_size

MOST_BYTES = 2**29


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
    check_size(path, MOST_BYTES)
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
