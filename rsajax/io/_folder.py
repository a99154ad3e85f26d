"""A folder that rsajax owns: marked by a versioned manifest, and changed by one writer at a time."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rsajax.io._files import TEMPORARY, atomic, cache_key

Manifest = dict[str, Any]
STAGING = ".staging"


class Folder:
    """is_whole: whether a manifest has all that it needs. With that, a manifest also carries its checksum."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        kind: str,
        version: int,
        is_whole: Callable[[Manifest], bool] | None = None,
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.kind, self._is_whole = kind, is_whole
        self._header = {"format": f"rsajax-{kind}", "version": version}
        self._manifest = self.path / f"{kind}.json"

    def _parsed(self) -> Manifest:
        if not self._manifest.is_file():
            raise ValueError(f"{self.path} is not an rsajax {self.kind}: it has no {self._manifest.name}")
        try:
            manifest = json.loads(self._manifest.read_bytes())
            ours = manifest["format"] == self._header["format"]
            newer = manifest["version"] > self._header["version"]
        except (ValueError, KeyError, TypeError):
            ours = newer = False
        if not ours:
            raise ValueError(f"{self._manifest} is damaged, or was not written by rsajax")
        if newer:
            raise ValueError(
                f"{self.path} has format version {manifest['version']}, which is newer than "
                f"this rsajax reads ({self._header['version']}); upgrade rsajax"
            )
        return manifest

    def unchecked(self) -> Manifest:
        """As far as it can be read, for a writer that is about to replace it."""
        return self._parsed() if self._manifest.exists() else dict(self._header)

    def read(self) -> Manifest:
        manifest = self._parsed()
        # The checksum counts only in first place. The first release moves it down when it changes a store.
        is_first, digest = next(iter(manifest)) == "checksum", manifest.pop("checksum", None)
        with suppress(KeyError, TypeError, ValueError, AttributeError, IndexError):
            if (not is_first or digest == cache_key(manifest)) and (
                not self._is_whole or self._is_whole(manifest)
            ):
                return manifest
        raise ValueError(
            f"{self._manifest} is damaged or was edited; restore a copy, or make the {self.kind} again"
        )

    def write(self, manifest: Manifest, place: Path | None = None) -> None:
        manifest = json.loads(json.dumps(self._header | manifest))  # as it will be read
        first = {"checksum": cache_key(manifest)} if self._is_whole else {}
        with atomic((place or self.path) / self._manifest.name) as file:
            file.write(json.dumps(first | manifest, indent=1, ensure_ascii=False).encode())

    def check_writable(self) -> None:
        """Refuse, before any work, a place that is someone else's or that cannot be written."""
        nearest = next(place for place in (self.path, *self.path.parents) if place.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ValueError(f"cannot write to {self.path}: {nearest} is not a writable folder")
        if self._manifest.exists():
            self._parsed()
        elif nearest == self.path and any(not item.name.startswith(".") for item in self.path.iterdir()):
            raise ValueError(f"{self.path} is neither empty nor an rsajax {self.kind}; choose another folder")

    @contextmanager
    def writing(self) -> Iterator[None]:
        from filelock import FileLock, Timeout  # which `rsajax doctor` must do without

        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout:
            raise ValueError(f"another process is writing to {self.path}; wait for it to finish") from None
        with lock:
            if is_new := not self._manifest.exists():
                self.write({})  # first, so that a run which is cut short leaves a folder known as ours
            self._clear_temporaries()
            try:
                yield
            except BaseException:
                if is_new and {item.name for item in self.path.iterdir()} == {self._manifest.name, ".lock"}:
                    self._manifest.unlink()  # nothing was made, so the folder is free for any other use
                raise

    @contextmanager
    def replacing(self, manifest: Manifest, earlier: Iterable[str]) -> Iterator[Path]:
        """Gives a place to write files in. Once all are whole, they replace the `earlier` ones.

        Until then the folder is as it was. The switch only removes and renames, and the earlier files go
        first, so not even a kill leaves the files of two runs side by side.
        """
        staging = self.path / STAGING
        staging.mkdir()
        try:
            yield staging
            made = [path.relative_to(staging) for path in staging.rglob("*") if path.is_file()]
            self.write(manifest, staging)
            for name in earlier:
                (self.path / name).unlink(missing_ok=True)
            for path in (Path(self._manifest.name), *made):
                (self.path / path).parent.mkdir(exist_ok=True)
                (staging / path).replace(self.path / path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _clear_temporaries(self) -> None:
        """Those that a killed writer left. A folder with a lock of its own may have a writer now."""
        shutil.rmtree(self.path / STAGING, ignore_errors=True)
        for place, folders, names in os.walk(self.path):
            folders[:] = [name for name in folders if not Path(place, name, ".lock").exists()]
            for name in filter(TEMPORARY.fullmatch, names):
                Path(place, name).unlink(missing_ok=True)
