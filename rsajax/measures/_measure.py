"""What every measure offers to a caller and to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import compiled, xp
from rsajax.arrays._pairs import both, pair_count, pairs_within, square
from rsajax.arrays._precision import evaluate, is_traced
from rsajax.inputs._matching import matched
from rsajax.inputs._mistakes import warn_of_bare_distances, warn_of_doubt, warn_of_mixed_squares
from rsajax.inputs._sides import NAN_POLICIES, may_be_squared
from rsajax.measures._side import STATIC, Distances, Side, map_batch, stand_ins

FEWEST_CONDITIONS = 3  # two conditions have one distance, and so no geometry
RANK_STATISTICS = "spearman", "rho-a", "tau-a", "tau-b"
KERNELS = "ranks", "cosines", "concordances", "alignment", "shapes", "neighbours"
CROSSED = {"crossnobis": "sqeuclidean", "poisson-cv": "poisson"}  # and what each is, without repeats


class Family(NamedTuple):
    """The kind of kernel that scores a measure, and the options that such a kernel reads."""

    # One of KERNELS. Or, for a definition that no kernel serves, what it keeps of a side: "features" or
    # "matrices" [n, n]. Or "" for a function that only JAX can run.
    name: str
    statistic: str = ""
    distances: tuple[str, str] = ("sqeuclidean", "sqeuclidean")  # that it reads of x and of y
    rank: int = 0  # components or neighbours; 0 for no limit
    scale: Any = 0.0  # a softness, a bandwidth or a share of variance
    debiased: bool = False
    rooted: bool = False  # whether the score is the root of the kernel's
    symmetric: bool = True  # whether the sides may change places

    @property
    def has_kernels(self) -> bool:
        return self.name in KERNELS

    @property
    def reads_order_alone(self) -> bool:
        return self.statistic in RANK_STATISTICS or "neighbours" in (self.name, self.statistic)

    @property
    def compares_pairs(self) -> bool:
        """If so, it can drop a missing pair, and drops a repeat's pair."""
        return self.name in ("ranks", "cosines", "concordances")


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure(ABC):
    """A way to score two sides, with its options. It is a pytree, whose leaves are its numeric options.

    A subclass gives `_family`, `_reduce` and `_compare`. Three names of options mean the same in all:
    `distance` and `precision` may be pairs, with one for each side, and `controls` follow the sides' rows.
    """

    nan_policy: str = field(default="raise", metadata=STATIC)

    def __init_subclass__(cls) -> None:
        def flatten(measure: Measure) -> tuple[list[Any], tuple[Any, ...]]:
            values = [(item.metadata, getattr(measure, item.name)) for item in fields(cls)]
            return [v for static, v in values if not static], tuple(v for static, v in values if static)

        def unflatten(static: tuple[Any, ...], leaves: Any) -> Measure:
            names = [item.name for item in sorted(fields(cls), key=lambda item: not item.metadata)]
            return object.__new__(cls)._with(**dict(zip(names, (*static, *leaves), strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        check_option("nan_policy", self.nan_policy, NAN_POLICIES)

    def _with(self, **options: Any) -> Self:
        """A copy with other options, unchecked: JAX puts placeholders in the leaves."""
        other = copy(self)
        vars(other).update(options)
        return other

    def __repr__(self) -> str:
        def brief(value: Any) -> str:
            return repr(jax.tree.map(lambda leaf: f"array{leaf.shape}" if np.ndim(leaf) else leaf, value))

        options = [(item.name, brief(getattr(self, item.name)), brief(item.default)) for item in fields(self)]
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v, default in options if v != default)})"

    @property
    def min_conditions(self) -> int:
        """The fewest distinct conditions that give a score."""
        return FEWEST_CONDITIONS

    @property
    def higher_is_better(self) -> bool:
        return True

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the greatest score, where they are known."""
        return -1.0, 1.0

    @property
    @abstractmethod
    def _family(self) -> Family: ...

    @abstractmethod
    def _compare(self, x: Side, y: Side, keep: Array) -> Array:
        """The definition. `keep` marks the pairs of two different conditions, neither of them masked."""

    @abstractmethod
    def _reduce(self, side: Side, index: int) -> Side:
        """A small stand-in for x (index 0) or y (index 1) that gives every subset the same score."""

    @property
    def _is_centred(self) -> bool:
        """Whether the mean score over all orders of the conditions is exactly 0, whatever the data."""
        family = self._family
        is_correlation = family.statistic in (
            *RANK_STATISTICS,
            "pearson",
            "whitened-pearson",
            "soft-spearman",
        )
        return (is_correlation or family.debiased) and self.nan_policy != "omit"

    def _check_counts(self, side: Side, index: int, name: str) -> None:
        are_counts = self._family.distances[index] == "poisson" and not isinstance(side, Distances)
        if are_counts and not is_traced(side) and (side.values < 0).any():
            raise ValueError(
                f"the Poisson distance is for counts, but {name.rstrip(',')} has a negative value; "
                'to use it on one side only, give distance=("poisson", "euclidean") or the reverse'
            )

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        """A copy that differs, as a pytree, whenever it would compute something else."""
        return self

    def _as_read(self, side: Side) -> Side:
        """An RDM, squared or not as this measure is told to read it."""
        squared = getattr(self, "squared", None)
        if not isinstance(side, Distances) or squared in (None, side.are_squared):
            return side
        module = jnp if is_traced(side) else np
        sizes = module.where(side.values == 0, 1, abs(side.values))  # cross-validated ones may be negative
        return replace(
            side, values=module.sign(side.values) * sizes ** (2 if squared else 0.5), are_squared=squared
        )

    def _warn_of_squares(self, sides: tuple[Mapping[str, Side | None], ...], doubted: list[str]) -> None:
        """Ranks are the same whether distances are squared or not."""
        if not self._family.reads_order_alone:
            if doubted:
                warn_of_doubt(doubted[0])
            elif self._family.compares_pairs and getattr(self, "squared", None) is None:
                warn_of_mixed_squares(sides, self._family.distances)

    @property
    def _controls(self) -> tuple[Any, ...]:
        return getattr(self, "controls", ())

    def _option(self, name: str, index: int) -> Any:
        value = getattr(self, name, None)
        return value[index] if isinstance(value, tuple) else value

    def _crosses(self, index: int) -> bool:
        return self._option("distance", index) in CROSSED

    def _check_crossed(self, has_tokens: tuple[bool, bool]) -> None:
        crosses = [own for index, own in enumerate(has_tokens) if self._crosses(index)]
        if crosses and not any(crosses):
            raise ValueError(
                "a cross-validated distance needs several tokens of a condition; give sweep or searchlight "
                "rsajax.Tokens(values, labels, runs), or make an RDM with rsajax.crossnobis"
            )

    def _reading(self, first: int, second: int) -> Self:
        """A copy that reads x as this one reads the side `first`, and y as it reads the side `second`."""
        own = [name for name in ("distance", "precision") if isinstance(getattr(self, name, None), tuple)]
        return self._with(**{name: (self._option(name, first), self._option(name, second)) for name in own})

    def _take(self, rows: Any) -> Self:
        """This measure for those rows. Its controls must have been matched."""
        return (
            self._with(controls=tuple(own.take(rows) for own in self._controls)) if self._controls else self
        )

    def _score(self, x: Side, y: Side, rows: Array | None = None) -> Array:
        """The definition, on the conditions that `y.keep` and `nan_policy` leave. `rows` shows repeats."""
        every = xp.broadcast_to(True, (pair_count(x.n),))  # which takes no memory
        different = every if rows is None else pairs_within(rows, x.n)[1]
        keep = y.keep
        if self.nan_policy == "omit":
            keep = x.defined(different) & y.defined(different) & (True if keep is None else keep)
        if keep is None:
            return self._compare(x, y, different)
        distinct = (
            keep if rows is None else keep & ~(square(~different) & np.tri(x.n, dtype=bool)).any(axis=1)
        )
        score = self._take(stand_ins(keep))._compare(x.masked(keep), y.masked(keep), different & both(keep))
        return xp.where(xp.sum(distinct) >= self.min_conditions, score, xp.nan)

    def _bind(self, x: Any, y: Any, where: Any = None) -> tuple[Self, Side, Side, np.ndarray | None]:
        """This measure with its controls matched to the sides, the checked sides, and their labels."""
        self._check_crossed((False, False))
        others = {f"control {number}": rdm for number, rdm in enumerate(self._controls)}
        sides, labels = matched(inputs := {"x": x, "y": y, **others}, self.nan_policy, where)
        warn_of_bare_distances(*(named := ({"x": sides[0]}, {"y": sides[1]})))
        self._warn_of_squares(named, [name for name, value in inputs.items() if may_be_squared(value)])
        for index, name in enumerate("xy"):
            self._check_counts(sides[index], index, name)
        first, second, *controls = map(self._as_read, sides)
        measure = self._with(controls=tuple(controls)) if controls else self
        widths = (1 if isinstance(side, Distances) else side.values.shape[-1] for side in (first, second))
        return measure._as_it_is_now(first.n, *widths), first, second, labels

    def __call__(self, x: Any, y: Any, *, where: Any = None) -> Any:
        measure, first, second, _ = self._bind(x, y, where)
        self._check_count(first.n)
        if self.nan_policy == "omit" and not self._family.compares_pairs:
            self._check_no_gaps(first, second)
        return measure._evaluate(score_batch, first, second)

    def _evaluate(self, function: Callable[..., Any], *sides: Any) -> Any:
        return evaluate(function, self, *sides, built_in=bool(self._family.name))

    def _check_count(self, n: int) -> None:
        if n < self.min_conditions:
            raise ValueError(f"{self!r} needs at least {self.min_conditions} conditions, not {n}")

    def _check_sides(self, x: Side, y: Side) -> None:  # noqa: B027
        """Refuse sides of a form that it cannot read."""

    def _check_no_gaps(self, *sides: Side) -> None:
        for side in sides:
            if isinstance(side, Distances) and not is_traced(sides) and sides[-1].keep is None:
                known = np.isfinite(side.values)
                conditions = evaluate(partial(map_batch, lambda item: both(item.defined())), side)
                if np.any(conditions & ~known):
                    raise ValueError(
                        f"{self!r} can omit whole conditions, but only RSA can omit single distances"
                    )


@compiled
def score_batch(measure: Measure, x: Side, y: Side) -> Array:
    return map_batch(measure._score, x, y)
