"""Images to feature files. As with recordings, threads decode a little ahead, and devices take turns."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import jax
import numpy as np

from rsajax._threads import in_threads
from rsajax.encoders._image_encoder import ImageEncoder
from rsajax.encoders._pipeline import BATCHES_AT_ONCE, Task, all_failures
from rsajax.io._files import checksum
from rsajax.io._images import read_image
from rsajax.io._processes import is_leader
from rsajax.io._progress import progress_bar
from rsajax.measures._platform import worker_count
from rsajax.store._features import write_features

Batch = list[tuple[int, np.ndarray]]  # each image's task, and its pixels or its features


def see_all(
    encoder: ImageEncoder, corpus: Path, tasks: list[Task], strict: bool, progress: bool
) -> list[tuple[int, str]]:
    """Processes take the tasks in turn. Returns the failures of them all, as a task's number and a reason."""
    own, devices = range(jax.process_index(), len(tasks), jax.process_count()), jax.local_devices()
    failures: dict[int, str] = {}
    size, bar = encoder._batch_size(), progress_bar(encoder.name, len(own), "files", progress and is_leader())

    def decoded(number: int) -> Batch:
        try:
            image = read_image(path := corpus / tasks[number].file)
            if checksum(path) != tasks[number].checksum:
                raise ValueError("the image has changed since it was listed; run `rsajax images` again")
        except ValueError as error:
            failures[number] = str(error)
            bar.update()
            return []
        return [(number, encoder._prepared(image))]

    def batches() -> Iterator[Batch]:
        images = (item for items in in_threads(decoded, own, worker_count()) for item in items)
        while batch := list(islice(images, size)):
            yield batch

    def seen(turn: tuple[int, Batch]) -> Batch:
        numbers, pixels = zip(*turn[1], strict=True)
        layers = sorted({layer for number in numbers for layer in tasks[number].layers})
        with jax.default_device(devices[turn[0] % len(devices)]):
            features = encoder._seen(pixels, layers, size)
        return [(k, own[np.isin(layers, tasks[k].layers)]) for k, own in zip(numbers, features, strict=True)]

    outcomes = in_threads(seen, enumerate(batches()), BATCHES_AT_ONCE * len(devices))
    with bar:
        for number, values in (item for outcome in outcomes for item in outcome):
            if np.isfinite(values).all():
                write_features(tasks[number].path, np.array([0]), tasks[number].layers, values[:, None])
            else:
                failures[number] = f"{encoder.name} gave non-finite features"
            bar.update()
            if failures and strict:
                break
    return all_failures(failures)
