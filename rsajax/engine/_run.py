"""Running a sweep: stage by stage, a chunk of rows at a time, on every device of every process.

Progress is a stage and a row. Neither depends on the devices, so a sweep can go on with any number.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import jax
import numpy as np

from rsajax._threads import in_threads, stop_if_abandoned
from rsajax.backends import backend_for
from rsajax.backends._digest import Digest, Followed, fold_draws, merge, stacked
from rsajax.engine._checkpoints import Workspace
from rsajax.engine._job import Job, Sides
from rsajax.io._processes import Message, exchange, from_leader, is_leader, process_count, process_index
from rsajax.io._progress import progress_bar
from rsajax.results._scores import Scores, digest_name
from rsajax.sampling._tables import PERMUTATIONS, SUBSETS, Table

ROUND_CHUNKS = 16  # for each worker, between two chances to exchange results and to checkpoint
SPAN_CHUNKS = 8  # that are folded into one digest, which is too large to make and merge for each


class Worker(NamedTuple):
    work: Callable[[tuple[int, int]], Message]  # from a span of rows to its scores or its digest
    length: int  # of a span
    threads: int


class Stage(NamedTuple):
    batch: int
    m: int
    r: int
    key: str  # of the table
    draws: list[int]


@dataclass(frozen=True)
class Run:
    job: Job
    tables: dict[str, Table]
    streams: bool  # whether subsets are folded into digests, rather than kept

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of every table's scores, kept or not."""
        job = self.job
        cells = len(job.layers), len(job.references), len(job.measures)
        return {
            key: (*cells, job.draws if table.title else 1, table.count) for key, table in self.tables.items()
        }

    def kept_shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: shape for key, shape in self.shapes().items() if not self._folds(key)}

    def _folds(self, key: str) -> bool:
        return self.streams and self.tables[key].title == SUBSETS

    def anchors(self) -> dict[str, np.ndarray]:
        """The observed scores of the full and the named inventories, which digests are relative to."""
        given = {key: table for key, table in self.tables.items() if table.title not in ("", SUBSETS)}
        run = Run(replace(self.job, draws=1, resampler=None), given, streams=False)
        workspace = Workspace(run.shapes())
        run.complete(workspace, None, progress=False)
        return workspace.scores

    def complete(self, workspace: Workspace, anchors: Scores | None, progress: bool) -> None:
        job, batches, shapes = self.job, self.job.batches(self.streams), self.shapes()
        sides = lru_cache(1)(lambda batch: job.sides(batches[batch]))
        stages = [
            Stage(batch, m, r, key, [draw for draw in draws if draw < shapes[key][3]])
            for batch, draws in enumerate(batches)
            for m, r, key in product(range(len(job.measures)), range(len(job.references)), self.tables)
            if batch == 0 or self.tables[key].title
        ]
        first, row = map(int, from_leader(position=workspace.position)["position"])
        with progress_bar(
            "sweep", sum(map(prod, shapes.values())), "scores", progress and is_leader()
        ) as bar:
            for number, stage in enumerate(stages):
                count = self.tables[stage.key].count
                weight = len(job.layers) * (len(stage.draws) - (stage.batch > 0 and stage.draws[0] == 0))
                done = count if number < first else row if number == first else 0
                bar.update(weight * done)
                if done == count:
                    continue
                worker = self._worker(stage, sides(stage.batch)[stage.m], anchors)
                for outcomes, stop in _rounds(worker, done, count):
                    for outcome in outcomes:
                        bar.update(weight * self._keep(stage, outcome, workspace))
                    workspace.reach(number, stop)

    def _keep(self, stage: Stage, outcome: Message, workspace: Workspace) -> int:
        """Returns the number of rows."""
        start, stop = map(int, outcome.pop("span"))
        if self._folds(stage.key):
            workspace.add(digest_name(stage.key, stage.r, stage.m), outcome)
        else:
            workspace.put(stage.key, stage.r, stage.m, stage.draws, slice(start, stop), outcome["scores"])
        return stop - start

    def _worker(self, stage: Stage, sides: Sides, anchors: Scores | None) -> Worker:
        job, table, (_, m, r, key, draws) = self.job, self.tables[stage.key], stage
        backend, scorers = backend_for(job.measures[m]), []
        for numbers, stack in sides.layers:
            layers, reference = jax.tree.map(
                lambda leaf: leaf if table.title else leaf[:1], (stack, sides.references[r])
            )
            scorer = backend.score(
                job.measures[m], layers, reference, table.count, table.size, key == PERMUTATIONS
            )
            scorers.append((numbers, scorer, len(layers.values)))
        length, workers = min(own[1].length for own in scorers), min(own[1].workers for own in scorers)

        def scored(rows: np.ndarray) -> np.ndarray:
            """[draws, layers, rows]"""
            found = [np.empty((depth, len(numbers), len(rows))) for numbers, _, depth in scorers]
            for (_, scorer, _), scores in zip(scorers, found, strict=True):
                scorer(rows, scores)
            if (order := [n for numbers, *_ in scorers for n in numbers]) == sorted(order) and len(
                found
            ) == 1:
                return found[0][: len(draws)]
            return np.concatenate(found, axis=1)[: len(draws), np.argsort(order)]

        if anchors is None or not self._folds(key):
            return Worker(lambda span: {"span": span, "scores": scored(table.rows(*span))}, length, workers)
        series = [
            Followed(a, b, anchors.folding(key, (a, r, m), None if b is None else (b, r, m)))
            for a, b in [*((layer, None) for layer in range(len(job.layers))), *anchors.pairs(r, m)]
        ]

        def digested(span: tuple[int, int]) -> Message:
            folder, changes = backend_for().fold(series), Digest()
            for start in range(*span, length):
                stop_if_abandoned()
                scores = scored(rows := table.rows(start, min(start + length, span[1])))
                if stage.batch == 0:
                    folder.add(scores[0], rows, start)
                if job.draws > 1:
                    changes = merge(
                        changes, stacked([fold_draws(own.of(scores), draws, job.draws) for own in series])
                    )
            return {"span": span} | (folder.digest if stage.batch == 0 else {}) | changes

        chunks = min(SPAN_CHUNKS, -(-table.count // (length * workers)))
        return Worker(digested, length * chunks, workers)


def _rounds(worker: Worker, start: int, count: int) -> Iterator[tuple[Iterable[Message], int]]:
    """Each round's outcomes, from all processes and in order, with the row at which it ends."""
    steps = worker.length, worker.length * ROUND_CHUNKS * worker.threads
    length, share = map(int, from_leader(steps=steps)["steps"])
    step = share * process_count()
    for first in range(start, count, step):
        own = first + share * process_index()
        spans = [(at, min(at + length, count)) for at in range(own, min(own + share, count), length)]
        outcomes = in_threads(worker.work, spans, worker.threads)
        yield outcomes if process_count() == 1 else exchange(list(outcomes)), min(first + step, count)
