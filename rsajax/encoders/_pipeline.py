"""Recordings to feature files. Threads decode ahead, windows gather into batches, and devices take turns.

Each step runs only a little ahead of the next, so memory does not grow with the corpus.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from rsajax._threads import in_threads
from rsajax.encoders._encoder import Encoder
from rsajax.io._audio import duration, read_resampled
from rsajax.io._files import checksum
from rsajax.io._processes import exchange, is_leader
from rsajax.io._progress import progress_bar
from rsajax.measures._platform import worker_count
from rsajax.store._features import write_features

MOST_DECODERS = 4
BATCHES_AT_ONCE = 2  # for each device, so that one's host work and single-core steps hide behind the other


class Task(NamedTuple):
    file: str
    checksum: str
    path: Path  # of its features
    rows: list[int]
    spans: np.ndarray  # of those rows, if they are in time
    layers: list[int]
    added: int  # how many of its rows × layers are not stored yet


class Piece(NamedTuple):
    """One window of a task, with the tokens whose middles it answers for."""

    task: int
    samples: np.ndarray
    spans: np.ndarray  # within the window
    owned: np.ndarray  # a mask of the task's tokens
    is_last: bool


def _pieces(encoder: Encoder, audio: Path, number: int, task: Task) -> list[Piece]:
    samples = read_resampled(audio, encoder.rate)
    if checksum(audio) != task.checksum:
        raise ValueError("the audio has changed since its tokens were read; run `rsajax tokens` again")
    pieces, within_audio = [], np.clip(task.spans, 0, len(samples) / encoder.rate)
    for window in encoder._windows(samples):
        if (owned := window.owns(task.spans.mean(axis=1))).any():
            middle = window.start + len(window.samples) / encoder.rate / 2
            if np.abs(within_audio[owned] - middle).max() > middle - window.start + 1e-6:
                raise ValueError("a token is too long to lie within one of the recording's windows")
            pieces.append(Piece(number, window.samples, task.spans[owned] - window.start, owned, False))
    return [*pieces[:-1], pieces[-1]._replace(is_last=True)]


def _batches(encoder: Encoder, pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    for (_, size), alike in groupby(pieces, lambda piece: encoder._batching(len(piece.samples))):
        while batch := list(islice(alike, size)):
            yield batch


def hear_all(
    encoder: Encoder, corpus: Path, tasks: list[Task], strict: bool, progress: bool
) -> list[tuple[int, str]]:
    """Processes take the tasks in turn. Returns the failures of them all, as a task's number and a reason."""
    own, devices = range(jax.process_index(), len(tasks), jax.process_count()), jax.local_devices()
    failures: dict[int, str] = {}
    bar = progress_bar(encoder.name, len(own), "files", progress and is_leader())

    def decoded(number: int) -> list[Piece]:
        try:
            return _pieces(encoder, corpus / tasks[number].file, number, tasks[number])
        except ValueError as error:
            failures[number] = str(error)
            bar.update()
            return []

    def heard(turn: tuple[int, list[Piece]]) -> list[tuple[Piece, np.ndarray | None]]:
        batch, layers = turn[1], sorted({layer for piece in turn[1] for layer in tasks[piece.task].layers})
        try:
            with jax.default_device(devices[turn[0] % len(devices)]):
                pooled = encoder._pooled([(piece.samples, piece.spans) for piece in batch], layers)
        except ValueError as error:
            failures.update({piece.task: str(error) for piece in batch})
            return [(piece, None) for piece in batch]
        return [
            (p, values[np.isin(layers, tasks[p.task].layers)])
            for p, values in zip(batch, pooled, strict=True)
        ]

    by_length = sorted(own, key=lambda number: -duration(corpus / tasks[number].file))
    recordings = in_threads(decoded, by_length, min(MOST_DECODERS, worker_count()))
    batches = _batches(encoder, (piece for pieces in recordings for piece in pieces))
    outcomes = in_threads(heard, enumerate(batches), BATCHES_AT_ONCE * len(devices))
    features = None
    with bar:
        for piece, values in (item for outcome in outcomes for item in outcome):
            task = tasks[piece.task]
            if features is None:
                features = np.empty((len(task.layers), len(task.rows), encoder.width), np.float32)
            if values is None or not np.isfinite(values).all():
                failures.setdefault(piece.task, f"{encoder.name} gave non-finite features")
            else:
                features[:, piece.owned] = values
            if piece.is_last:
                if piece.task not in failures:
                    write_features(task.path, np.array(task.rows), task.layers, features)
                features = None
                bar.update()
            if failures and strict:
                break
    return all_failures(failures)


def all_failures(failures: dict[int, str]) -> list[tuple[int, str]]:
    messages = exchange([{"number": number, "reason": reason} for number, reason in failures.copy().items()])
    return sorted((int(message["number"]), str(message["reason"])) for message in messages)
