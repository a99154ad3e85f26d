"""Running a sweep: stage by stage, a chunk of rows at a time, on every device of every process.

Progress is a stage and a row. Neither depends on the devices, so a sweep can go on with any number.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from rsajax._threads import even_step, in_threads
from rsajax.backends import held_values
from rsajax.backends._digest import CHANGES, Digest
from rsajax.backends._seam import Rows
from rsajax.engine._chance import sweep_levels
from rsajax.engine._checkpoints import Workspace
from rsajax.engine._limits import check_distances
from rsajax.engine._request import Request, is_mirrored, single
from rsajax.engine._stored import StoredRequest
from rsajax.inputs._inputs import Inputs
from rsajax.io._processes import Message, exchange, from_leader, is_leader, process_count, process_index
from rsajax.io._progress import progress_bar
from rsajax.measures._cka import CKA
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA
from rsajax.results._scores import Scores, digest_name
from rsajax.results._standings import Standings
from rsajax.sampling._tables import DEBIASED, PERMUTATIONS, SUBSETS, Table

BATCH_VALUES = 2**23  # float64 values in one batch of draws
MOST_BATCH_DRAWS = 256
MOST_BATCH_CELLS = 2**13  # draws × layers × references
MOST_FOLDED = 2**11  # scores and gaps that are digested together
ROUND_CHUNKS = 16  # for each worker, between two chances to exchange results and to checkpoint


class Worker(NamedTuple):
    work: Callable[[tuple[int, int]], Message]  # from a span of rows to its scores or its digest
    length: int  # of a span
    threads: int


class Stage(NamedTuple):
    batch: int
    draws: list[int]
    m: int
    key: str  # of the table
    references: range

    @property
    def digest(self) -> str:
        return digest_name(self.key, self.references.start, self.m)


@dataclass(frozen=True)
class Sweep:
    inputs: Inputs
    empty: Scores  # with the description, and no scores yet
    tables: dict[str, Table]
    draws: int = 1  # of tokens or clusters, counting draw 0
    streams: bool = False  # whether subsets are folded into digests, rather than kept

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of every table's scores, kept or not."""
        cells = len(self.inputs.layers), len(self.inputs.references), len(self.inputs.measures)
        return {
            key: (*cells, self.draws if table.title else 1, table.count) for key, table in self.tables.items()
        }

    def total(self) -> int:
        """The scores that were asked for."""
        return sum(prod(shape) for key, shape in self.shapes().items() if not key.startswith(DEBIASED))

    def kept_shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: shape for key, shape in self.shapes().items() if not self._folds(key)}

    def _folds(self, key: str) -> bool:
        return self.streams and self.tables[key].title == SUBSETS

    def batches(self) -> list[list[int]]:
        """Draws that are reduced together. Digests are relative to draw 0, so then it leads each batch.

        A last batch that is short runs past the end, so that an accelerator compiles its kernels once.
        """
        inputs, n = self.inputs, len(self.inputs.inventory.labels)
        sources = inputs.layers + inputs.references
        sizes = [n * max(n, source.width or 0) for source in sources]
        wide = any(not isinstance(measure, RSA | CKA | Procrustes) for measure in inputs.measures.values())
        heaviest = max(
            sum(sizes) if wide else n * n * len(sizes), *sizes, *(source.rows for source in sources)
        )
        cells = len(inputs.layers) * len(inputs.references)
        if inputs.protocol.aggregate is None:  # each draw has sums of its own
            heaviest = held_values(sources[0].rows, n, len(inputs.layers), len(inputs.references))
        most = min(MOST_BATCH_DRAWS, BATCH_VALUES // heaviest, MOST_BATCH_CELLS // cells)
        lead = [0] if self.streams and self.draws > 1 else []
        step = even_step(self.draws - len(lead), most)
        return [[*lead, *range(start, start + step)] for start in range(len(lead), self.draws, step)]

    def _requests(self, draws: list[int]) -> Sequence[Request | StoredRequest]:
        """One for each measure. Each source is pooled once for them all."""
        if not self.inputs.pools:
            made = [draw for draw in draws if draw < self.draws]
            return [StoredRequest(measure, self.inputs, made) for measure in self.inputs.measures.values()]
        inputs, weights = self.inputs, self.inputs.drawn(draws)
        sides, standardize = (inputs.layers, inputs.references), inputs.protocol.standardize_reference
        for measure in inputs.measures.values():
            widths = [source.width or 0 for side in sides for source in side]
            check_distances(measure, len(inputs.inventory.labels), widths)
        requests = [
            (
                measure,
                Request(
                    measure, standardize, is_mirrored(measure, len(sides[0]), len(sides[1]), standardize)
                ),
            )
            for measure in inputs.measures.values()
        ]
        for index, source in ((index, source) for index, side in enumerate(sides) for source in side):
            pooled = cache(partial(inputs.pooled, source, index, weights=weights))
            for measure, request in requests:
                if inputs.is_crossed(measure, source, index):
                    side = inputs.side(measure, source, index, weights)
                else:
                    side = inputs.as_measured(measure, pooled(measure.nan_policy == "omit"), source, index)
                request.add(index, single(side))
        return [request for _, request in requests]

    def _anchors(self, extras: dict[str, np.ndarray]) -> Standings:
        """The observed scores of the full and the named inventories, which digests are relative to."""
        given = {key: table for key, table in self.tables.items() if table.title not in ("", SUBSETS)}
        sweep = Sweep(replace(self.inputs, resampler=None), self.empty, given)
        return Standings(sweep.complete(Workspace(sweep.shapes()), progress=False, extras=extras))

    def _stages(self, anchors: Standings | None) -> Iterator[Stage]:
        every, shapes = range(len(self.inputs.references)), self.shapes()
        followed = len(self.inputs.layers) + len(anchors.pairs(0, 0) if anchors else ())
        for (batch, draws), m, key in product(
            enumerate(self.batches()), range(len(self.inputs.measures)), self.tables
        ):
            if key.startswith(DEBIASED) and not self.empty.measures[m]["debiased_from"]:
                continue
            together = max(1, MOST_FOLDED // followed) if self._folds(key) else len(every)
            made = [draw for draw in draws if draw < shapes[key][3]]
            for first in every[::together] if batch == 0 or self.tables[key].title else ():
                yield Stage(batch, made, m, key, every[first : first + together])

    def complete(
        self, workspace: Workspace, progress: bool, extras: dict[str, np.ndarray] | None = None
    ) -> Scores:
        """`extras` are the chance levels, if they are known."""
        batches = self.batches()
        requests = lru_cache(1)(lambda k: self._requests(batches[k]))
        if extras is None:
            levels = sweep_levels(requests(0), self.empty) if self.empty.description["has_chance"] else {}
            extras = self.empty.extras | levels
        anchors = self._anchors(extras) if self.streams else None
        stages = list(self._stages(anchors))
        tested = self.inputs.exchangeable(self.empty.seed) if PERMUTATIONS in self.tables else self.inputs
        shuffled = cache(lambda: replace(self, inputs=tested)._requests([0]))
        workspace.check(
            (
                stage.key,
                stage.m,
                stage.draws,
                slice(workspace.position[1] if number == workspace.position[0] else None),
            )
            for number, stage in enumerate(stages[: workspace.position[0] + 1])
            if not self._folds(stage.key)
        )
        first, row = map(int, from_leader(position=workspace.position)["position"])
        total, depth = self.total(), len(self.inputs.layers)
        with progress_bar("sweep", total, "scores", progress and is_leader()) as bar:
            for number, stage in enumerate(stages):
                count = self.tables[stage.key].count
                weight = (
                    depth
                    * len(stage.references)
                    * (len(stage.draws) - (stage.batch > 0 and stage.draws[0] == 0))
                    * (not stage.key.startswith(DEBIASED))
                )
                done = count if number < first else row if number == first else 0
                bar.update(weight * done)
                if done == count:
                    continue
                is_apart = stage.key == PERMUTATIONS and tested is not self.inputs
                worker = self._worker(
                    stage, (shuffled() if is_apart else requests(stage.batch))[stage.m], anchors
                )
                for outcomes, reached in _rounds(worker, done, count):
                    for outcome in outcomes:
                        start, stop = map(int, outcome.pop("span"))
                        if self._folds(stage.key):
                            workspace.add(stage.digest, outcome)
                        else:
                            workspace.put(
                                stage.key, stage.m, stage.draws, slice(start, stop), outcome["scores"]
                            )
                        bar.update(weight * (stop - start))
                    workspace.reach(number, reached)
        digests: dict[str, Digest] = {}
        for stage in (stage for stage in stages if stage.batch == 0 and stage.digest in workspace.digests):
            digests |= _by_reference(stage, workspace.digests[stage.digest], depth)
        return Scores(self.empty.description, workspace.scores, digests, extras)

    def _worker(self, stage: Stage, request: Request | StoredRequest, anchors: Standings | None) -> Worker:
        table, (_, draws, m, key, references) = self.tables[stage.key], stage
        rows = Rows(table.size, table.count, table.rows, table.recipe, key == PERMUTATIONS)
        rows = rows._replace(one_off=table.count == 1 and self.empty.description["has_chance"])
        if key.startswith(DEBIASED):
            request = request.under(request.measure._debiased or request.measure)
        if anchors is None or not self._folds(key):
            scorer = request.scorer(rows, int(not table.title), references)
            return Worker(
                lambda span: {"span": span, "scores": scorer.scores(*span)[: len(draws)]},
                scorer.backend.length,
                scorer.backend.workers,
            )
        followed = anchors.series(key, references, m)
        digester = request.scorer(rows, 0, references, followed, observed=stage.batch == 0).backend

        def digested(span: tuple[int, int]) -> Message:
            digest = digester.digest(*span)
            for name in digest.keys() & CHANGES:  # from this batch's draws to all
                changes, digest[name] = (
                    digest[name],
                    np.zeros((len(followed), self.draws), digest[name].dtype),
                )
                digest[name][:, draws[1:]] = changes[:, 1 : len(draws)]
            return {"span": span} | digest

        return Worker(digested, digester.length, digester.workers)


def _by_reference(stage: Stage, digest: Digest, depth: int) -> dict[str, Digest]:
    """As a result keeps them: each reference's layers, and then its gaps."""
    count = len(stage.references)
    layers, gaps = np.split(np.arange(len(digest["count"])), [count * depth])
    places = np.hstack([layers.reshape(count, -1), gaps.reshape(count, -1)])
    return {
        digest_name(stage.key, r, stage.m): {name: array[series] for name, array in digest.items()}
        for r, series in zip(stage.references, places, strict=True)
    }


def _rounds(worker: Worker, start: int, count: int) -> Iterator[tuple[Iterable[Message], int]]:
    """Each round's outcomes, from all processes and in order, with the row at which it ends."""
    steps = worker.length, worker.length * ROUND_CHUNKS * worker.threads
    length, share = map(int, from_leader(steps=steps)["steps"])
    step = share * process_count()
    for first in range(start, count, step):
        ours = first + share * process_index()
        spans = [(at, min(at + length, count)) for at in range(ours, min(ours + share, count), length)]
        outcomes = in_threads(worker.work, spans, worker.threads)
        yield outcomes if process_count() == 1 else exchange(list(outcomes)), min(first + step, count)
