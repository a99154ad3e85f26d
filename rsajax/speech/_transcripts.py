"""Unaligned speech with its transcripts: FLEURS in both editions, Common Voice, or a plain folder."""

import csv
import io
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rsajax.io._audio import AUDIO_SUFFIXES
from rsajax.io._cells import TextRow
from rsajax.io._files import naming, read_text, unreadable
from rsajax.io._header import FILE, SPEAKER, records
from rsajax.io._progress import Skipped
from rsajax.speech._languages import name_languages
from rsajax.speech._pairing import Recordings, files_in, stem_of

FLEURS = "google/fleurs"
TEXT = "sentence", "transcription", "transcript", "text"
SPLITS = "train", "dev", "test"


class Utterance(NamedTuple):
    language: str
    name: Path  # within its language, under its speaker's folder if that is known
    text: str
    audio: Path | bytes


def downloaded(languages: Sequence[str], splits: Sequence[str]) -> Path:
    """Those parts of FLEURS, in the hub's cache."""
    from huggingface_hub import snapshot_download

    if not languages:
        raise ValueError("name the languages of FLEURS to download, such as --language en_us")
    parts = [(language, split.replace("dev", "validation")) for language in languages for split in splits]
    patterns = [f"parquet-data/{language}/{split}-*" for language, split in parts]
    try:
        return Path(snapshot_download(FLEURS, repo_type="dataset", allow_patterns=patterns))
    except Exception as error:  # the hub's client passes on whatever its transport raises
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"{FLEURS} could not be downloaded ({reason}); give a folder with a copy") from None


def _rows(path: Path) -> list[TextRow]:
    """Transcripts are full of quotation marks, and the corpora's TSV files do not escape them."""
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    with unreadable("a table"):
        lines = [cells for cells in csv.reader(io.StringIO(read_text(path)), **dialect) if any(cells)]  # type: ignore[arg-type]
    width = max([4, *map(len, lines)])
    return [TextRow(line, cells + [""] * (width - len(cells))) for line, cells in enumerate(lines, 1)]


def _is_native_fleurs(table: Path) -> bool:
    audio = (table.parent / "audio" / (table.stem + end) for end in ("", ".tar.gz"))
    return table.suffix == ".tsv" and any(map(Path.exists, audio))


def _native_fleurs(table: Path, skipped: Skipped) -> Iterator[Utterance]:
    texts = {Path(row.cells[1]).name: row.cells[3] for row in _rows(table)}
    folder, language = table.parent / "audio" / table.stem, table.parent.name
    if folder.is_dir():
        for path in (file for file in sorted(folder.rglob("*")) if file.name in texts):
            yield Utterance(language, Path(path.name), texts.pop(path.name), path)
    else:
        with unreadable("a whole archive"), tarfile.open(folder.with_suffix(".tar.gz"), "r|*") as archive:
            for member in archive:
                name = Path(member.name).name
                if member.isfile() and name in texts and (file := archive.extractfile(member)):
                    yield Utterance(language, Path(name), texts.pop(name), file.read())
    for name in texts:
        skipped.add(f"{language}/{name}", f"{table.name} lists it, but it has no audio")


def _parquet_fleurs(path: Path) -> Iterator[Utterance]:
    from pyarrow.parquet import ParquetFile

    with unreadable("a Parquet file with audio and transcription"), ParquetFile(path) as file:
        for batch in file.iter_batches(16, columns=["audio", "transcription"]):
            for row in batch.to_pylist():
                name = Path(Path(row["audio"]["path"]).name)
                yield Utterance(path.parent.name, name, row["transcription"], row["audio"]["bytes"])


def _loose(
    source: Path, files: list[Path], tables: list[Path], language: str, skipped: Skipped
) -> Iterator[Utterance]:
    """Audio with a .lab or .txt beside it, or listed in a table with a header."""
    recordings = Recordings(path.as_posix() for path in files if path.suffix.lower() in AUDIO_SUFFIXES)
    tops = {stem[0] if len(stem) > 1 else "" for stem in recordings.by_stem}
    several = name_languages(tops)
    beside = {
        stem_of(path): path for suffix in (".txt", ".lab") for path in files if path.suffix.lower() == suffix
    }
    listed: dict[str, dict[str, str]] = {}
    for table in tables:
        with naming(source / table):
            rows = records(_rows(source / table), {"file": FILE, "text": TEXT}, {"speaker": SPEAKER})
        found = recordings.named(((file, "") for file in rows["file"]), table.parts[:-1])
        for row in rows.to_dict("records"):
            if len(paths := sorted(found[row["file"], ""])) > 1:
                doubt = f"it may belong to {' or '.join(paths[:3])}"
                skipped.add(f"{table.as_posix()}, {row['file']}", doubt)
            elif paths:
                listed[paths[0]] = row
    for stem, audio in recordings.by_stem.items():
        spoken_in, name = (stem[0], Path(*Path(audio).parts[1:])) if several else (language, Path(audio))
        with skipped.trying(audio):
            if audio in listed:
                speaker = "".join(sign for sign in listed[audio].get("speaker", "")[:16] if sign.isalnum())
                name = Path(speaker, name.name) if speaker else name
                yield Utterance(spoken_in, name, listed[audio]["text"], source / audio)
            elif stem in beside:
                yield Utterance(spoken_in, name, read_text(source / beside[stem]), source / audio)
            elif not tables:  # with a table, unlisted recordings are left out on purpose
                raise ValueError("it has no transcript in a .lab or .txt file beside it")


def utterances(
    source: Path, languages: Sequence[str], splits: Sequence[str], skipped: Skipped
) -> Iterator[Utterance]:
    """In a plain folder of one language, `languages` names it. Elsewhere it chooses among them."""
    files = list(files_in(source))
    wanted = [file for file in files if file.stem.replace("validation", "dev").split("-")[0] in splits]
    native = [file for file in wanted if _is_native_fleurs(source / file)]
    if not (fleurs := native or [file for file in wanted if file.suffix == ".parquet"]):
        tables = [file for file in files if file.name in ("metadata.csv", "metadata.tsv")]
        tables += [file for file in wanted if file.suffix == ".tsv"]
        found = _loose(source, files, tables, languages[0] if len(languages) == 1 else source.name, skipped)
        yield from (utterance for utterance in found if not languages or utterance.language in languages)
    for path in (source / file for file in fleurs):
        if not languages or path.parent.name in languages:
            with skipped.trying(path.relative_to(source).as_posix()):
                yield from _native_fleurs(path, skipped) if native else _parquet_fleurs(path)
