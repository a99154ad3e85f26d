"""A corpus on disk: which alignment belongs to which recording."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath

from rsajax.io._audio import AUDIO_SUFFIXES
from rsajax.io._files import naming
from rsajax.io._progress import Skipped
from rsajax.speech import _alignments
from rsajax.speech._alignments._intervals import Alignment, Unaligned

Stem = tuple[str, ...]  # a path's folders, and its name without a suffix
Source = tuple[str, Path | Alignment]  # a name for messages; and an alignment file, or one part of it


def files_in(folder: Path) -> Iterator[Path]:
    """All files below the folder, following links. Hidden ones, which macOS adds, are left out."""
    seen = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(place))
        folders[:] = [name for name in _visible(folders) if os.path.realpath(Path(place, name)) not in seen]
        yield from (Path(place, name).relative_to(folder) for name in _visible(names))


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def stem_of(path: str | Path) -> Stem:
    posix = PurePosixPath(unicodedata.normalize("NFC", str(path)).replace("\\", "/"))
    known = posix.suffix.lower() in (*AUDIO_SUFFIXES, *_alignments.SUFFIXES, ".txt")
    return *posix.parts[:-1], posix.stem if known else posix.name


class Recordings:
    """Audio files, found by a name that may come from a parallel tree or from a table."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.by_stem: dict[Stem, str] = {stem_of(path): path for path in paths}
        self._folders = {path: set(stem[:-1]) for stem, path in self.by_stem.items()}
        self._all_folders = set().union(*self._folders.values())
        self._caseless = {stem[-1].casefold(): path for stem, path in self.by_stem.items()}
        self._near, self._ending = defaultdict(set), defaultdict(set)
        for stem, path in self.by_stem.items():
            for key in self._shortened(stem):
                self._near[key].add(path)
            for start in range(len(stem)):
                self._ending[stem[start:]].add(path)

    @staticmethod
    def _shortened(stem: Stem) -> list[Stem]:
        return [stem, *(stem[:k] + stem[k + 1 :] for k in range(len(stem) - 1))]

    def _agreeing(self, found: set[str], folders: Stem, theirs: Collection[str]) -> set[str]:
        """Keep the paths whose folders fit. wav/ may stand for lab/, but a speaker's folder must match.

        theirs: the folders of all the names that are being looked up.
        """

        def agrees(path: str) -> bool:
            extra, lacking = set(folders) - self._folders[path], self._folders[path] - set(folders)
            return not extra or (extra.isdisjoint(self._all_folders) and lacking.isdisjoint(theirs))

        return set(filter(agrees, found))

    def parallel(self, stem: Stem, theirs: Collection[str] = ()) -> set[str]:
        """The recordings whose path is the same, or differs by at most one folder on each side."""
        if stem in self.by_stem:
            return {self.by_stem[stem]}
        found = set().union(*(self._near.get(key, ()) for key in self._shortened(stem))) or self._ending[stem]
        return self._agreeing(found, stem[:-1], theirs)

    def but_for_case(self, name: str) -> str:
        """A hint for an error message, if a recording's name differs from this one only in case."""
        path = self._caseless.get(stem_of(name)[-1].casefold())
        differs = path is not None and stem_of(path)[-1] != stem_of(name)[-1]
        return f"; {path} differs from it in case, and names must match exactly" if differs else ""

    def named(self, rows: Iterable[tuple[str, str]], within: Stem = ()) -> dict[tuple[str, str], set[str]]:
        """The recordings that each (file, speaker) of a table may mean, by relative path or by its end."""
        stems = {}
        for file, speaker in dict.fromkeys(rows):
            stem = stem_of(file)
            is_in_folder = len(stem) == 1 and speaker in self._all_folders
            stems[file, speaker] = (speaker, *stem) if is_in_folder else stem
        theirs = {folder for stem in stems.values() for folder in stem[:-1]}
        return {row: self._named(stem, within, theirs) for row, stem in stems.items()}

    def _named(self, stem: Stem, within: Stem, theirs: Collection[str]) -> set[str]:
        if (whole := tuple(posixpath.normpath("/".join(within + stem)).split("/"))) in self.by_stem:
            return {self.by_stem[whole]}
        ends = (self._ending.get(stem[start:]) for start in range(len(stem)))
        found = self._agreeing(next(filter(None, ends), set()), whole[:-1], theirs)
        return {path for path in found if stem_of(path)[: len(within)] == within} or found


def _has_times(source: Path | Alignment) -> bool:
    """A .lab file is often only the aligner's input, and a .json file only metadata."""
    try:
        if isinstance(source, Path) and source.suffix.lower() != ".textgrid":
            _alignments.read(source)
    except (ValueError, OSError) as error:
        return not isinstance(error, Unaligned)  # any other fault is reported when it is used
    return True


def _by_recording(
    name: str, alignment: Alignment, recordings: Recordings, within: Stem
) -> Iterator[tuple[str, Alignment, set[str]]]:
    """Split an alignment of several recordings. Yields each part's name, the part, and its candidates."""
    rows = [(interval.file or name, interval.tier.rpartition(" - ")[0]) for interval in alignment.intervals]
    faulty = [(file, "") for file in alignment.faults if file]
    found, parts = recordings.named(rows + faulty, within), defaultdict(list)
    for row, interval in zip(rows, alignment.intervals, strict=True):
        parts[interval.file, frozenset(found[row])].append(interval)
    for file in alignment.faults.keys() - {file for file, _ in parts}:
        parts[file, frozenset(found.get((file, ""), ()))] = []
    for (file, paths), intervals in parts.items():
        faults = {file: alignment.faults[file]} if file in alignment.faults else {}
        part = alignment._replace(intervals=intervals, faults=faults)
        yield f"{name}, {file}" if file else name, part, set(paths)


def _preferred(paths: Iterable[Path], suffixes: tuple[str, ...]) -> dict[Stem, list[Path]]:
    found = defaultdict(list)
    known = [path for path in paths if path.suffix.lower() in suffixes]
    for path in sorted(known, key=lambda file: suffixes.index(file.suffix.lower())):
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
    recordings = Recordings(same_stem[0].as_posix() for same_stem in audio.values())
    beside = {stem[:-1] for stem in audio}
    claims: dict[str, list[tuple[int, Source]]] = defaultdict(list)
    miscased: list[str] = []

    def claim(path: Path, name: str, source: Path | Alignment, found: set[str]) -> None:
        if len(found) == 1:
            suffix = path.suffix.lower()
            rank = _alignments.SUFFIXES.index(suffix) if suffix in _alignments.SUFFIXES else 0
            claims[min(found)].append((2 * rank + isinstance(source, Alignment), (name, source)))
        elif isinstance(source, Alignment) and source.faults:
            skipped.add(name, min(source.faults.values()))
        else:
            doubt = f"it may belong to {' or '.join(sorted(found)[:3])}"
            file = name.removeprefix(f"{path.name}, ").removeprefix(f"{path.as_posix()}, ")
            if hint := "" if found else recordings.but_for_case(file):
                miscased.append(f"{name} has no audio{hint}")
            skipped.add(name, doubt if found else f"it has no audio{hint}")

    if alignments is not None and not alignments.is_dir():
        with naming(alignments):
            listed = _alignments.read(alignments)
        for part in _by_recording(alignments.name, listed, recordings, ()):
            claim(alignments, *part)
    else:
        root, files = (corpus, files) if alignments is None else (alignments, list(files_in(alignments)))
        paths = [path for same_stem in _preferred(files, _alignments.SUFFIXES).values() for path in same_stem]
        theirs = _aligned_folders(root, paths, recordings)
        for path in paths:
            stem, name, suffix = stem_of(path), path.as_posix(), path.suffix.lower()
            # Its folder has audio, but none of its name. A namesake elsewhere is another recording.
            lost = root == corpus and stem[:-1] in beside and stem not in audio
            found = set() if lost else recordings.parallel(stem, theirs[suffix])
            if found or suffix in (".textgrid", ".phn", ".lab"):
                claim(path, name, root / path, found)
                continue
            try:
                listed = _alignments.read(root / path)
            except Unaligned:
                continue  # a corpus has other tables too
            except (ValueError, OSError) as error:
                skipped.add(name, error)
                continue
            if any(listed.faults) or any(interval.file for interval in listed.intervals):
                for part in _by_recording(name, listed, recordings, stem[:-1]):
                    claim(path, *part)
            else:
                claim(path, name, listed, set())
    if miscased and not claims:
        raise ValueError(f"no alignment of {corpus} has the name of a recording: {miscased[0]}")
    if not claims:
        raise ValueError(
            f"{corpus} is unaligned: none of its {len(audio)} recordings has an alignment of the same name; "
            "name their folder or table with --alignments, or make them with `rsajax align`"
        )
    return _settled(recordings.by_stem.values(), claims, skipped)


def _aligned_folders(root: Path, paths: Sequence[Path], recordings: Recordings) -> dict[str, set[str]]:
    """For each suffix, the names of the folders in which it aligns a recording."""
    folders: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        stem, aligned = stem_of(path), folders[path.suffix.lower()]
        if not aligned.issuperset(stem[:-1]) and recordings.parallel(stem) and _has_times(root / path):
            aligned.update(stem[:-1])
    return folders


def _settled(
    recordings: Iterable[str], claims: dict[str, list[tuple[int, Source]]], skipped: Skipped
) -> dict[str, Source]:
    """Choose each recording's alignment: the first in the order of formats that has times."""
    pairs = {}
    for path in recordings:
        ranked = sorted(claims[path], key=lambda claim: claim[0])
        best = [source for _, source in ranked[:1]]
        if len(ranked) > 1:
            ranks = groupby(ranked, lambda claim: claim[0])
            timed = ([source for _, source in equal if _has_times(source[1])] for _, equal in ranks)
            best = next(filter(None, timed), best)
        if len(best) == 1:
            pairs[path] = best[0]
        else:
            several = f"both {best[0][0]} and {best[1][0]} align it; choose with --alignments" if best else ""
            skipped.add(path, several or "it is unaligned: no alignment has its name")
    return pairs
