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

from rsajax.data._processes import Message, exchange, from_leader, in_threads, is_leader, worker_count
from rsajax.data._progress import progress_bar
from rsajax.engine._digest import fold_draws, membership
from rsajax.engine._job import Job, Sides
from rsajax.engine._plan import PERMUTATIONS, SUBSETS, Table
from rsajax.engine._scorer import Scorer
from rsajax.engine._series import Series, digest_name
from rsajax.engine._workspace import Workspace

ROUND_CHUNKS = 16  # for each worker, between two chances to exchange results and to checkpoint
Work = Callable[[tuple[int, int]], Message]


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

    def complete(self, workspace: Workspace, anchors: Series | None, progress: bool) -> None:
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
                work, length = self._worker(stage, sides(stage.batch)[stage.m], anchors)
                for outcomes, stop in _rounds(work, length, done, count):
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

    def _worker(self, stage: Stage, sides: Sides, anchors: Series | None) -> tuple[Work, int]:
        """A function from a span of rows to its scores or its digest, and the best length for a span."""
        job, table, (_, m, r, key, draws) = self.job, self.tables[stage.key], stage
        scorers = []
        for numbers, stack in sides.layers:
            layers, reference = jax.tree.map(
                lambda leaf: leaf if table.title else leaf[:1], (stack, sides.references[r])
            )
            scorer = Scorer(job.measures[m], layers, reference, table.count, table.size, key == PERMUTATIONS)
            scorers.append((numbers, scorer))
        series = []
        if anchors is not None and self._folds(key):
            for a, b in [*((layer, None) for layer in range(len(job.layers))), *anchors.pairs(r, m)]:
                series.append((a, b, anchors.folding(key, (a, r, m), None if b is None else (b, r, m))))

        def work(span: tuple[int, int]) -> Message:
            rows = table.rows(*span)
            scores = np.empty((len(draws), len(job.layers), len(rows)))
            for numbers, scorer in scorers:
                scores[:, numbers] = scorer(rows)[: len(draws)]
            if not series:
                return {"span": span, "scores": scores}
            digests, members = [], membership(rows, len(job.inventory.labels))
            for a, b, folding in series:
                values = scores[:, a] if b is None else scores[:, a] - scores[:, b]
                digest = folding.fold(values[0], span[0], members) if stage.batch == 0 else {}
                digests.append(digest | (fold_draws(values, draws, job.draws) if job.draws > 1 else {}))
            return {"span": span} | {name: np.stack([own[name] for own in digests]) for name in digests[0]}

        return work, min(scorer.length for _, scorer in scorers)


def _rounds(work: Work, length: int, start: int, count: int) -> Iterator[tuple[Iterable[Message], int]]:
    """Each round's outcomes, from all processes and in order, with the row at which it ends."""
    length, share = map(int, from_leader(steps=(length, length * ROUND_CHUNKS * worker_count()))["steps"])
    step = share * jax.process_count()
    for first in range(start, count, step):
        own = first + share * jax.process_index()
        spans = [(at, min(at + length, count)) for at in range(own, min(own + share, count), length)]
        outcomes = in_threads(work, spans, worker_count())
        yield outcomes if jax.process_count() == 1 else exchange(list(outcomes)), min(first + step, count)
