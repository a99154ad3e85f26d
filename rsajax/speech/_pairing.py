"""A corpus on disk: which alignment belongs to which recording."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from rsajax.data._audio import AUDIO_SUFFIXES
from rsajax.data._files import naming
from rsajax.data._skipped import Skipped
from rsajax.speech import _alignments
from rsajax.speech._alignments._intervals import Alignment, Unaligned

Stem = tuple[str, ...]  # a path's folders, and its name without a suffix
Source = tuple[str, Path | Alignment]  # as a message should call it; and a file, or part of one


def files_in(folder: Path) -> Iterator[Path]:
    """Within the folder, through links, and without hidden ones such as macOS leaves in archives."""
    seen = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(place))
        folders[:] = sorted(
            own
            for own in folders
            if not own.startswith(".") and os.path.realpath(Path(place, own)) not in seen
        )
        yield from (
            Path(place, name).relative_to(folder) for name in sorted(names) if not name.startswith(".")
        )


def stem_of(path: str | Path) -> Stem:
    own = PurePosixPath(unicodedata.normalize("NFC", str(path)).replace("\\", "/"))
    known = own.suffix.lower() in (*AUDIO_SUFFIXES, *_alignments.SUFFIXES, ".txt")
    return *own.parts[:-1], own.stem if known else own.name


class Recordings:
    """Audio files, found by a name that may come from a parallel tree or from a table."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.by_stem: dict[Stem, str] = {stem_of(path): path for path in paths}
        self._near, self._ending = defaultdict(set), defaultdict(set)
        for stem, path in self.by_stem.items():
            for key in self._shortened(stem):
                self._near[key].add(path)
            for start in range(len(stem)):
                self._ending[stem[start:]].add(path)

    @staticmethod
    def _shortened(stem: Stem) -> list[Stem]:
        return [stem, *(stem[:k] + stem[k + 1 :] for k in range(len(stem) - 1))]

    def parallel(self, stem: Stem) -> set[str]:
        """Those at the same path, but for one folder on either side, such as wav/ against lab/."""
        if stem in self.by_stem:
            return {self.by_stem[stem]}
        return set().union(*(self._near.get(key, ()) for key in self._shortened(stem))) or self._ending[stem]

    def named(self, name: str, within: Stem = ()) -> set[str]:
        """Those that a table's cell may mean: a path from the table's folder, or the end of any path."""
        stem = stem_of(name)
        if within + stem in self.by_stem:
            return {self.by_stem[within + stem]}
        ends = (self._ending.get(stem[start:]) for start in range(len(stem)))
        found: set[str] = next(filter(None, ends), set())
        return {path for path in found if stem_of(path)[: len(within)] == within} or found


def _preferred(paths: Iterable[Path], suffixes: tuple[str, ...]) -> dict[Stem, list[Path]]:
    found = defaultdict(list)
    for path in sorted(
        (own for own in paths if own.suffix.lower() in suffixes),
        key=lambda own: suffixes.index(own.suffix.lower()),
    ):
        found[stem_of(path)].append(path)
    return dict(sorted(found.items()))


def pair(corpus: Path, alignments: Path | None, skipped: Skipped) -> dict[str, Source]:
    """Each recording's path within the corpus, with its alignment."""
    files = list(files_in(corpus))
    audio = _preferred(files, AUDIO_SUFFIXES)
    if not audio:
        raise ValueError(f"{corpus} has no audio in {', '.join(AUDIO_SUFFIXES)} files")
    for first, *others in audio.values():
        for other in others:
            skipped.add(other.as_posix(), f"{first.name} has the same name, and is used instead")
    recordings, beside = (
        Recordings(own[0].as_posix() for own in audio.values()),
        {stem[:-1] for stem in audio},
    )
    claims: dict[str, list[Source]] = defaultdict(list)

    def claim(name: str, source: Path | Alignment, found: set[str]) -> None:
        if len(found) == 1:
            claims[min(found)].append((name, source))
        else:
            skipped.add(
                name, f"it may belong to {' or '.join(sorted(found)[:3])}" if found else "it has no audio"
            )

    def claim_listed(name: str, alignment: Alignment, within: Stem) -> None:
        by_file = defaultdict(list)
        for own in alignment.intervals:
            by_file[own.file].append(own)
        for file, intervals in by_file.items():
            claim(
                f"{name}, {file}" if file else name,
                Alignment(intervals),
                recordings.named(file or name, within),
            )

    if alignments is not None and not alignments.is_dir():
        with naming(alignments):
            listed = _alignments.read(alignments)
        claim_listed(alignments.name, listed, ())
    else:
        root, files = (corpus, files) if alignments is None else (alignments, list(files_in(alignments)))
        for stem, paths in _preferred(files, _alignments.SUFFIXES).items():
            # Beside other audio, it has lost its own: that of another folder is not the same recording.
            found = (
                set()
                if root == corpus and stem[:-1] in beside and stem not in audio
                else recordings.parallel(stem)
            )
            if found or paths[0].suffix.lower() in (".textgrid", ".phn", ".lab"):
                claim(paths[0].as_posix(), root / paths[0], found)
                continue
            try:
                listed = _alignments.read(root / paths[0])
            except Unaligned:
                pass  # a corpus has other tables too
            except (ValueError, OSError) as error:
                skipped.add(paths[0].as_posix(), error)
            else:
                claim_listed(paths[0].as_posix(), listed, stem[:-1])
    if not claims:
        raise ValueError(
            f"{corpus} is unaligned: none of its {len(audio)} recordings has an alignment of the same name; "
            "name their folder or table with --alignments, or make them with `rsajax align`"
        )
    return _settled(recordings.by_stem.values(), claims, skipped)


def _settled(
    recordings: Iterable[str], claims: dict[str, list[Source]], skipped: Skipped
) -> dict[str, Source]:
    """The format that comes first wins, since a .lab file is often only the aligner's input."""

    def rank(source: Source) -> int:
        return _alignments.SUFFIXES.index(source[1].suffix.lower() if isinstance(source[1], Path) else ".ctm")

    pairs = {}
    for path in recordings:
        best = [own for own in claims[path] if rank(own) == min(map(rank, claims[path]))]
        if len(best) == 1:
            pairs[path] = best[0]
        else:
            several = f"both {best[0][0]} and {best[1][0]} align it; choose with --alignments" if best else ""
            skipped.add(path, several or "it is unaligned: no alignment has its name")
    return pairs
