"""What every analysis takes: systems and a reference, with the work that the analyses share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from math import comb
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsajax._threads import core_count, in_threads
from rsajax.arrays._checks import check_option
from rsajax.compare._cross_validation import SubjectData
from rsajax.compare._subset_merits import SubsetMerits
from rsajax.engine._chance import line_of, optimism_of, whole_above_chance
from rsajax.engine._request import Request, request_of
from rsajax.inputs._inputs import Inputs, make_inputs
from rsajax.inputs._labels import as_labels
from rsajax.inputs._pooling import transformed
from rsajax.inputs._resampling import Weights
from rsajax.inputs._sources import Source, Systems, by_name
from rsajax.inputs._strata import Strata
from rsajax.measures._measure import Measure
from rsajax.measures._side import Side
from rsajax.sampling._random import random_table, seed_words
from rsajax.sampling._subsets import enumerate_subsets, sample_subsets
from rsajax.statistics._choice import best_of, merit
from rsajax.study._design import Design, claims, sides_of

SPLITS = 4  # of the tokens into halves


class Unsupported(ValueError):
    """The data cannot support an analysis, for the reason given.

    >>> x, design = np.eye(6), rsajax.study.Design(gap=("a", "b"))
    >>> try:
    ...     rsajax.study.layers(rsajax.study.Comparison({"a": x, "b": x[:, :3]}, x[:, :2], design))
    ... except Unsupported as reason:
    ...     print(reason)
    no system has layers to choose from
    """


class Pooled(NamedTuple):
    """Tokens pooled into categories, once for each weighting of the tokens, such as a bootstrap draw.

    Each side is [weightings, n, ...]. One that no weighting changes has a first axis of length 1.
    """

    systems: list[Side]  # each at its chosen layer
    references: list[Side]  # before their transform

    def split(self, parts: int = 0) -> Iterator["Pooled"]:
        """Split the weightings into so many equal parts; by default, into single weightings."""
        count = max(map(len, jax.tree.leaves(self)))
        for run in np.split(np.arange(count), parts or count):
            yield jax.tree.map(
                lambda leaf, run=run: leaf[run[0] : run[-1] + 1] if len(leaf) > 1 else leaf, self
            )


def standardized(y: np.ndarray) -> np.ndarray:
    return (y - y.mean(axis=0)) / np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.inf)


class Merits(NamedTuple):
    """Scores, with a distance negated; and the same above chance, which is where systems are compared."""

    score: np.ndarray
    above_chance: np.ndarray

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Merits":
        return Merits(*map(change, self))

    def mean(self) -> "Merits":
        """Over the references."""
        return self.map(lambda values: values.mean(axis=1))


def merits(request: Request, distinct: int = 1) -> Merits:
    """[weightings, references, layers], on all conditions. The first few have chance levels of their own."""
    scores = request.scores(np.arange(request.n)[None])[..., 0]
    both = Merits(scores, whole_above_chance(request, scores, distinct))
    return both.map(partial(merit, higher_is_better=request.measure.higher_is_better))


class PreparedComparison:
    """The inside of a `Comparison`: matched inputs, pooled tokens, chosen layers and subsets."""

    def __init__(
        self,
        systems: Systems,
        reference: Systems,
        design: Design,
        durations: ArrayLike | None,
        layers: Mapping[str, int | str],
        speakers: ArrayLike | None,
    ) -> None:
        self.design, self.given, self._fixed = design, by_name(systems, "system"), dict(layers)
        self.inputs = make_inputs(systems, reference, design.measures, protocol=design.protocol)
        self.sources = dict(zip(self.inputs.layer_names, self.inputs.layers, strict=True))
        self.references = dict(zip(self.inputs.reference_names, self.inputs.references, strict=True))
        self.roles = {system: design.roles.get(system, "trained") for system, _ in self.sources}
        self.systems, self.seed = list(self.roles), seed_words(design.seed)
        self.sides = sides_of(self.roles, design.system_groups)
        self.claims = claims(self.roles, design.gap, design.system_groups)
        for name in design.gap:
            check_option("system or role", name, self.sides)
        for system, layer in self._fixed.items():
            check_option("system", system, self.systems)
            check_option(f"layer of {system}", layer, self.layer_sources(system))
        every = self.inputs.references + self.inputs.layers
        self.durations = None if durations is None else np.asarray(durations, float)
        if self.durations is not None and {source.rows for source in every} != {self.durations.size}:
            raise ValueError("durations must have one value for each token, and all sides the same tokens")
        self.remeasured: dict[str, Any] = {}  # values, or functions that make them
        self.strata: Strata = None
        self.replayed: dict[str, Callable[[str, Any], ArrayLike | None]] = {}
        self.speakers = None if speakers is None else as_labels(speakers, "speakers")
        if self.speakers is not None and {source.rows for source in self.inputs.layers} != {
            len(self.speakers)
        }:
            raise ValueError("speakers must have one label for each token of every system")
        counts = np.array(
            [self.inputs.inventory.counts(source) for source in every if source.has_tokens], int
        )
        self.can_split = bool(counts.size and counts.min() > 1)
        if counts.size and counts.max() > 1:
            self.inputs = self.inputs.resampled("tokens", self.seed, every)
        self.inventory, self.labels = self.inputs.inventory, self.inputs.inventory.labels.astype(str)
        self.standardize, self._omit = (
            design.protocol.standardize_reference,
            self.measure().nan_policy == "omit",
        )
        self.drawn, self.subset_merits = cache(self._drawn), cache(self._subset_merits)

    def measure(self, name: str | Measure | None = None) -> Measure:
        return name if isinstance(name, Measure) else self.inputs.measures[name or self.design.measure]

    @property
    def reference(self) -> Source:
        """The only reference, for the analyses that need its coordinates."""
        source, *others = self.inputs.references
        if others or source.width is None:
            raise Unsupported("it takes one reference, with coordinates for its categories")
        return source

    def plane(self, side: Side) -> np.ndarray:
        """That reference's coordinates after its transform, under the first weighting."""
        return transformed(side, self.design.protocol.reference_transform, self.reference.name).values[0]

    # Pooling

    def resampling(self, draws: int) -> Weights:
        """The tokens as observed, and then that many bootstrap draws, if there are tokens to draw."""
        return self.inputs.drawn(range(draws + 1)) if draws else lambda source: None

    def pool(self, weights: Weights, inputs: Inputs | None = None) -> Pooled:
        pooled = partial((inputs or self.inputs).pooled, omit=self._omit, weights=weights)
        systems = list(in_threads(partial(pooled, index=0), self.chosen, core_count()))
        return Pooled(systems, [pooled(source, 1) for source in self.inputs.references])

    def _drawn(self, draws: int) -> Pooled:
        return self.pool(self.resampling(draws))

    @property
    def observed(self) -> Pooled:
        return self.drawn(0)

    @cached_property
    def halves(self) -> list[Pooled]:
        return list(self.pool(self.inputs.halved(range(SPLITS))).split()) if self.can_split else []

    # Scores. With several references, each is the mean over them.

    def as_measured(self, measure: Measure, pooled: Pooled, inputs: Inputs | None = None) -> Pooled:
        seen = partial((inputs or self.inputs).as_measured, measure)
        return Pooled(
            [seen(side, source, 0) for side, source in zip(pooled.systems, self.chosen, strict=True)],
            [
                seen(side, source, 1)
                for side, source in zip(pooled.references, self.inputs.references, strict=True)
            ],
        )

    def request(self, pooled: Pooled, name: str | Measure | None = None) -> Request:
        measure = self.measure(name)
        return request_of(measure, *self.as_measured(measure, pooled), self.standardize)

    def score(self, pooled: Pooled, name: str | None = None, distinct: int = 1) -> Merits:
        """[weightings, systems], on the full inventory."""
        return merits(self.request(pooled, name), distinct).mean()

    def over(self, rows: np.ndarray, pooled: Pooled, name: str | Measure | None = None) -> Merits:
        """[subsets, systems], on the subsets in `rows`, under the first weighting."""
        request = self.request(pooled, name)
        scores = request.scores(rows)[0]
        both = Merits(scores, line_of(request, rows if len(rows) == 1 else rows.shape[1])(scores))
        return both.map(lambda values: merit(values.mean(axis=0).T, request.measure.higher_is_better))

    def subset_scores(self, size: int) -> np.ndarray:
        """[subsets, systems], above chance."""
        return self.subset_merits(size).above_chance

    def _subset_merits(self, size: int) -> Merits:
        return self.over(self.subsets(size), self.observed)

    def layer_scores(self, sources: list[Source], weights: Weights) -> tuple[Merits, float]:
        """[weightings, sources], and what choosing among them adds. Threads pool a few layers at a time."""

        def side(index: int, source: Source) -> Side:
            return self.inputs.as_measured(
                measure, self.inputs.pooled(source, index, self._omit, weights), source, index
            )

        measure = self.measure()
        references = [side(1, source) for source in self.inputs.references]
        layers = in_threads(partial(side, 0), sources, core_count())
        found = merits(request := request_of(measure, layers, references, self.standardize), 1 + 2 * SPLITS)
        return found.mean(), optimism_of(request, found.above_chance[0].T).mean()

    # Layers and systems

    def layer_sources(self, system: str) -> dict[Any, Source]:
        return {layer: source for (name, layer), source in self.sources.items() if name == system}

    @cached_property
    def _choices(self) -> dict[str, tuple[Any, float]]:
        """Each system's layer, and how much of its score is owed to that choice."""

        def best(sources: dict[Any, Source]) -> tuple[Any, float]:
            if len(sources) == 1:
                return next(iter(sources)), 0.0
            scores, optimism = self.layer_scores(list(sources.values()), self.resampling(0))
            return list(sources)[best_of(scores.above_chance[0])], optimism

        return {
            name: (self._fixed[name], 0.0) if name in self._fixed else best(self.layer_sources(name))
            for name in self.systems
        }

    @property
    def layers(self) -> dict[str, Any]:
        return {name: layer for name, (layer, _) in self._choices.items()}

    @property
    def optimism(self) -> np.ndarray:
        return np.array([optimism for _, optimism in self._choices.values()])

    @property
    def chosen(self) -> list[Source]:
        return [self.sources[key] for key in self.layers.items()]

    def stand_at(self, best: pd.DataFrame) -> None:
        """At each system's row of `layer_scores`, so that the best layer is not searched for again."""
        layers = {(system, str(layer)): layer for system, layer in self.sources}
        self._choices = {
            row.system: (layers[row.system, row.layer], row.optimism) for row in best.itertuples()
        }

    def group(self, scores: np.ndarray, name: str) -> np.ndarray:
        """From [..., systems], a system's score, or a role's median."""
        return np.median(scores[..., self.places(name)], axis=-1)

    def places(self, name: str) -> list[int]:
        return [self.systems.index(system) for system in self.sides[name]]

    @cached_property
    def subset_models(self) -> SubsetMerits:
        """The systems as `evaluate` searches among them, with each reference as a subject."""
        systems, references = jax.tree.map(
            lambda leaf: leaf[0], self.as_measured(self.measure(), self.observed)
        )
        data = SubjectData(self.measure(), references, np.arange(len(references)), self.standardize)
        return SubsetMerits(data, systems)

    def gap(self, scores: np.ndarray, measure: str | None = None) -> np.ndarray:
        """By the measure that chose the layers, it is less their luck. That is not known for another."""
        scores = scores - self.optimism if measure in (None, self.design.measure) else scores
        return self.group(scores, self.design.gap[0]) - self.group(scores, self.design.gap[1])

    def option(self, name: str, scores: Merits, measure: str | None = None, **more: Any) -> pd.DataFrame:
        """Scores [draws, systems] as a long table, for one option (such as 50 ms) of a choice."""
        draw, system = np.indices(scores.score.shape).reshape(2, -1)
        columns = {"option": name, "measure": measure or self.design.measure, "draw": draw}
        return pd.DataFrame(
            columns | {"system": np.array(self.systems)[system], **scores.map(np.ravel)._asdict(), **more}
        )

    # Subsets

    def sizes(self, wanted: Iterable[int] | None = None) -> list[int]:
        """Those of the design, or those wanted, that leave a choice of categories."""
        wanted = list(self.design.sizes if wanted is None else wanted)
        if not (sizes := [size for size in wanted if size < len(self.labels)]):
            raise Unsupported(f"its {len(self.labels)} categories leave no choice of {min(wanted)}")
        return sizes

    def is_exact(self, size: int) -> bool:
        return comb(len(self.labels), size) <= self.design.subsets

    def subsets(self, size: int) -> np.ndarray:
        """All of them if the budget allows, and otherwise a sample."""
        n = len(self.labels)
        if self.is_exact(size):
            return enumerate_subsets(n, size, 0, comb(n, size))
        return sample_subsets(n, size=size, count=self.design.subsets, seed=self.design.seed)

    def uniform(self, purpose: str, number: int, count: int) -> np.ndarray:
        """Uniform values in (0, 1), which depend only on the seed, the purpose, the labels and `number`."""
        words = random_table(self.seed, {f"{purpose}/{'/'.join(self.labels)}": count}, [number])
        return (words[0] + 0.5) / 2**32


class Comparison:
    """Systems and a reference, as `sweep` takes them, under a `Design`. Its analyses share their work.

    Each system stands at its best layer on the full inventory, unless `layers` names another.
    With several references, a system's score is its mean over them. Gaps are of scores above chance,
    less the luck of the best layer.
    `durations` gives each token's length in seconds, where both sides have the same tokens.
    `speakers` gives each token's speaker for ABX, if that is not its cluster.
    `remeasured` gives, by name, the values of the reference's rows under other settings of its tracker.
    `replayed` gives, by name, a function from a system and its layer to its tokens' features at another level
    of the audio, or to None if they stay the same.
    `strata` gives each category's kind, as in `sweep`.

    >>> rng, labels = np.random.default_rng(0), np.repeat(list("abcdefghi"), 12)
    >>> y = rng.normal(size=(9, 2)).repeat(12, axis=0) + 0.2 * rng.normal(size=(108, 2))
    >>> values = {"deep": y + rng.normal(size=(3, 108, 2)), "line": y[:, :1]}
    >>> values["twin"] = rng.normal(size=(108, 2))
    >>> systems = {name: rsajax.Tokens(array, labels) for name, array in values.items()}
    >>> design = rsajax.study.Design(
    ...     gap=("deep", "line"),
    ...     roles={"twin": "untrained"},
    ...     sizes=[5],
    ...     groupings={"a with b": lambda label: label.replace("b", "a")},
    ... )
    >>> more = {"durations": rng.uniform(0.04, 0.2, 108), "remeasured": {"cubed": y**3}}
    >>> more["replayed"] = {"doubled": lambda system, layer: 2 * y[:, :1] if system == "line" else None}
    >>> more["strata"] = list("xxxxyyyyy")
    >>> comparison = Comparison(systems, rsajax.Tokens(y, labels), design, **more)
    >>> len(comparison.conditions)
    9
    """

    def __init__(
        self,
        systems: Systems,
        reference: Systems,
        design: Design,
        *,
        durations: ArrayLike | None = None,
        layers: Mapping[str, int | str] | None = None,
        speakers: ArrayLike | None = None,
        remeasured: Mapping[str, ArrayLike | Callable[[], ArrayLike]] | None = None,
        replayed: Mapping[str, Callable[[str, Any], ArrayLike | None]] | None = None,
        strata: Strata = None,
    ) -> None:
        self._prepared = PreparedComparison(systems, reference, design, durations, layers or {}, speakers)
        self._prepared.remeasured = dict(remeasured or {})
        self._prepared.replayed = dict(replayed or {})
        self._prepared.strata = strata

    @property
    def conditions(self) -> list[str]:
        """The labels of the full inventory."""
        return self._prepared.labels.tolist()

    @property
    def layers(self) -> dict[str, int | str]:
        """The layer at which each system stands."""
        return dict(self._prepared.layers)
