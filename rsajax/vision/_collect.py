"""From a folder of images, and a table of their labels or factors, to a store's tokens."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from rsajax._threads import in_threads
from rsajax.arrays._platform import worker_count
from rsajax.io._files import checksum, naming, write_parquet
from rsajax.io._images import IMAGE_SUFFIXES, read_image
from rsajax.io._progress import Skipped, progress_bar
from rsajax.store._domain import Domain
from rsajax.store._folder import check_same_corpus, store_folder, tokens_path
from rsajax.store._listing import listed_items

IMAGE = "image", "file", "filename", "file_name", "file name", "path", "stimulus"
IMAGES = Domain(
    name="images",
    medium="images",
    command="images",
    file="image",
    cluster="cluster",
    reference="factors",
    baseline="pixels",
    columns=lambda tokens: list(tokens.attrs["factors"]),
)


@dataclass(frozen=True)
class CollectedImages:
    """What `collect_images` did."""

    tokens: pd.DataFrame
    factors: list[str]  # the columns of the reference
    skipped: dict[str, str]  # file to reason


def collect_images(
    folder: str | os.PathLike[str],
    store: str | os.PathLike[str],
    *,
    table: str | os.PathLike[str],
    label: str | None = None,
    factors: Sequence[str] | None = None,
    strict: bool = False,
    progress: bool = True,
) -> CollectedImages:
    """Write the images that a table lists to a store, each as one token, or update the store.

    table: a row for each image, whose path within the folder is in a column headed image, file or path.
    label: the column of categories. By default one headed label; without one, each image is its own.
    factors: the columns of numbers that make the reference. By default, all.
    strict: stop at a bad file, instead of skipping it with a warning.

    >>> len(collect_images("sprites", "pictures", table="sprites/factors.csv").tokens)
    12
    """
    corpus, home = Path(folder).expanduser().resolve(), store_folder(store)
    if not corpus.is_dir():
        raise ValueError(f"{corpus} is not a folder")
    home.check_writable()
    with naming(table):
        listed, chosen = listed_items(Path(table).expanduser(), "image", IMAGE, label, factors)
    skipped, found = Skipped(strict), {}
    with progress_bar("images", len(listed), "files", progress) as bar:
        outcomes = in_threads(lambda name: _checked(corpus, name), listed["image"], worker_count())
        for (line, name), outcome in zip(listed["image"].items(), outcomes, strict=True):
            if isinstance(outcome, ValueError):
                skipped.add(name, outcome)
            else:
                found[line] = outcome
            bar.update()
    if not found:
        raise ValueError(f"none of the images that {table} lists could be read from {corpus}")
    images, digests = (list(column) for column in zip(*found.values(), strict=True))
    tokens = listed.loc[list(found)].assign(image=images)
    if len(again := tokens["image"][tokens["image"].duplicated()]):
        raise ValueError(f"{table}: line {again.index[0]} lists {again.iloc[0]} a second time")
    tokens.insert(0, "token", images)
    tokens = tokens.assign(language=corpus.name, checksum=digests, recording=digests, row=0)
    tokens = tokens.reset_index(drop=True)
    tokens.attrs = {"corpus": str(corpus), "factors": chosen}
    with home.writing():
        check_same_corpus(home, corpus, IMAGES, tokens)
        write_parquet(tokens_path(home), tokens)
    return CollectedImages(tokens, chosen, dict(skipped))


def _checked(corpus: Path, name: str) -> tuple[str, str] | ValueError:
    """An image's path within the folder, and its checksum. Its name may lack the suffix."""
    path = Path(corpus, PurePosixPath(name.replace("\\", "/")))
    try:
        with naming(""):
            path = path if path.is_relative_to(corpus) else path.resolve()  # it may come through a link
            if ".." in path.parts or not path.is_relative_to(corpus):
                raise ValueError(f"it lies outside {corpus}")
            candidates = (Path(f"{path}{suffix}") for suffix in ("", *IMAGE_SUFFIXES))
            path = next(filter(Path.is_file, candidates), path)
            read_image(path)
            return path.relative_to(corpus).as_posix(), checksum(path)
    except ValueError as error:
        return error
