"""The base of every measure. A subclass states the formula; masks, missing values and repeats are here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import in_numpy, xp
from rsajax.arrays._pairs import both, pairs_within, square
from rsajax.arrays._precision import is_traced
from rsajax.arrays._user_code import checked_scalar, fingerprint
from rsajax.measures._side import CROSSED, Distances, Points, Side, stand_ins

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from rsajax.inputs._sources import Layers

NanPolicy = Literal["raise", "propagate", "omit"]
NAN_POLICIES = get_args(NanPolicy)
Score = np.float64 | np.ndarray | Array  # NumPy from concrete inputs, and JAX from traced ones
FEWEST_CONDITIONS = 3  # two conditions have one distance, and so no geometry
MOST_UNDER_A_TRACED_MASK = 64  # conditions, for a formula that knows no mask. Each count is compiled


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure(ABC):
    """A way to score two sides, called as `measure(x, y, where=None, flatten=False)`.

    A subclass is a frozen dataclass whose fields are its options. It defines `compare`, in `jax.numpy`,
    and may override any of the other members. A measure is a pytree, whose leaves are its array options.

    nan_policy: "raise", "propagate", or "omit" to use the conditions that both sides have.

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class Error(Measure):
    ...     power: int = 2
    ...     higher_is_better = False
    ...     def compare(self, x, y):
    ...         return (abs(x - y) ** self.power).mean()
    >>> float(Error(power=1)([[0], [1], [2], [9]], [[0], [1], [5], [0]], where=np.arange(4) < 3))
    1.0
    """

    nan_policy: NanPolicy = field(default="raise", repr=False)

    _is_built_in: ClassVar[bool]
    _traced_options: ClassVar[tuple[str, ...]] = ()
    _per_side_options: ClassVar[tuple[str, ...]] = ()  # which may be a pair, for x and for y
    _compares_pairs: ClassVar[bool] = False  # so it can drop one missing distance, or a repeat's pair
    _holds_squares: ClassVar[bool] = False  # whether a prepared side is [n, n]
    _predicts: ClassVar[bool] = False  # y from x
    _has_gradient: ClassVar[bool] = True
    _has_steps: ClassVar[bool] = False  # so a slight change in the data may move the score by much
    _omits_defaults: ClassVar[bool] = False  # in its repr
    # Of a user's code: a hash of what it now computes, and the traced values that it closes over.
    _computation: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        cls._is_built_in = cls.__module__.startswith("rsajax.")
        jax.tree_util.register_pytree_node(cls, _flatten, partial(_unflatten, cls))

    def __post_init__(self) -> None:
        check_option("nan_policy", self.nan_policy, NAN_POLICIES)

    def __repr__(self) -> str:
        """Results and caches store it, so it must not change."""

        def brief(value: Any) -> str:
            if isinstance(value, str | int | float | None):  # most are, and each call makes a repr
                return repr(value)
            return repr(jax.tree.map(lambda leaf: f"array{leaf.shape}" if np.ndim(leaf) else leaf, value))

        shown = [
            f"{option.name}={brief(getattr(self, option.name))}"
            for option in fields(self)
            if (option.repr and not self._omits_defaults)
            or (
                (value := getattr(self, option.name)) is not option.default
                and brief(value) != brief(option.default)
            )
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __call__(
        self, x: Layers, y: Layers, *, where: ArrayLike | None = None, flatten: bool = False
    ) -> Score:
        # The one import that points up, so that a measure is callable.
        from rsajax.compare._single import score

        return score(self, x, y, where, flatten)

    # For subclasses to override

    @property
    def min_conditions(self) -> int:
        """The fewest distinct conditions that give a score."""
        return FEWEST_CONDITIONS

    @property
    def higher_is_better(self) -> bool:
        """False for a distance. It decides the best layer, and the side of a test."""
        return True

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the greatest score, where they are known."""
        return None

    @property
    def symmetric(self) -> bool:
        """Whether x and y may change places."""
        return False

    @property
    def takes_rdms(self) -> bool:
        """Whether a side may be an RDM. Its coordinates are then those of classical scaling."""
        return False

    @property
    def reads_mask(self) -> bool:
        """Whether the formula itself heeds the mask `side.keep`. If not, it gets only the kept rows."""
        return self._is_built_in

    @property
    def no_ceiling(self) -> str | None:
        """Why this measure has no noise ceiling, or None if it has one."""
        return "rsajax cannot know how to pool references under a measure of your own"

    def reduce(self, side: Side) -> Side:
        """A smaller stand-in for a whole side, which gives every subset of its rows the same score."""
        return Points(side.coordinates()) if isinstance(side, Points) else side

    def prepare(self, side: Side) -> Any:
        """What `compare` reads of one side. By default that is its features, [n, d].

        A side offers `coordinates()`, `centred()`, `gram()` and `distances(name)`, and its mask `keep`.
        """
        return side.coordinates()

    @abstractmethod
    def compare(self, x: Any, y: Any) -> Array:
        """The score of two prepared sides."""

    # Used by the engine

    @property
    def _runs_in_numpy(self) -> bool:
        return self._is_built_in  # and so written with `xp`

    @property
    def _distances(self) -> tuple[str, str]:
        """The names of the distances that it reads from x and from y."""
        return "sqeuclidean", "sqeuclidean"

    @property
    def _squared(self) -> bool | None:
        """Whether it squares an RDM's distances or takes their roots. With None they stay as given."""
        return None

    @property
    def _reads_tokens(self) -> bool:
        """Whether x's distances need more than its categories as points: their tokens, or rates above 0."""
        return self._distances[0] in ("mahalanobis", "poisson") or self._option("distance", 0) in CROSSED

    @property
    def _controls(self) -> tuple[Any, ...]:
        """Further sides, which follow the rows through labels and subsets."""
        return ()

    @property
    def _reads_order_alone(self) -> bool:
        """Whether the score stays the same when distances are squared."""
        return False

    @property
    def _reads_repeats(self) -> bool:
        """Whether its formula asks `side.counted` which rows are copies of one condition."""
        return False

    @property
    def _counts_dimensions(self) -> bool:
        """Whether it gives a weak direction about as much weight as a strong one."""
        return False

    @property
    def _projects(self) -> bool:
        """Whether it keeps only so many principal components of a side."""
        return self._is_built_in and getattr(self, "rank", None) is not None

    @property
    def _is_centred(self) -> bool:
        """Whether the mean score over all orders of the conditions is 0, whatever the data."""
        return False

    @property
    def _debiased(self) -> Self | None:
        """Its centred form, if it has one and needs one. That must reduce a side in the same way."""
        return None

    @property
    def _perfect(self) -> float | None:
        """The score of two equal sides, where it is known."""
        if self.bounds:
            return float(self.bounds[self.higher_is_better])
        return float(self.higher_is_better) if self._is_built_in else self._score_of_copies()

    def _score_of_copies(self) -> float | None:
        """By trial: the score that any side has against itself, if it has one that beats the others."""
        sides = np.random.default_rng(0).normal(size=(2, max(12, self.min_conditions), 5))
        try:
            first, second, apart = np.asarray(self(sides[[0, 1, 0]], sides[[0, 1, 1]]))
        except Exception:  # a user's code may take only the shapes of their own data
            return None
        lead = (first - apart) * (1 if self.higher_is_better else -1)
        return float(round(first, 9)) if abs(first - second) < 1e-6 * lead else None

    def _pool(self, sides: Distances, pairs: Array, members: Array) -> Array:
        """For a noise ceiling: the consensus of those RDMs [references, pairs] that `members` weighs 1."""
        raise NotImplementedError(self.no_ceiling)

    def _with(self, **options: Any) -> Self:
        """A copy with other options, unchecked: JAX puts placeholders in the leaves."""
        other = copy(self)
        vars(other).update(options)
        return other

    def _option(self, name: str, index: int) -> Any:
        """A per-side option's value for x (index 0) or for y (index 1)."""
        value = getattr(self, name) if name in self._per_side_options else None
        return value[index] if isinstance(value, tuple) else value

    def _reading(self, first: int, second: int) -> Self:
        """A copy that reads x as this one reads the side `first`, and y as it reads the side `second`."""
        paired = [name for name in self._per_side_options if isinstance(getattr(self, name), tuple)]
        options = {name: (self._option(name, first), self._option(name, second)) for name in paired}
        return self._with(**options) if options else self

    def _reduced(self, side: Side, index: int) -> Side:
        return self._reading(index, index).reduce(side)

    def _prepared(self, side: Side, index: int) -> Any:
        return self._reading(index, index).prepare(side)

    def _with_controls(self, controls: Any) -> Self:
        return self._with(controls=controls)

    def _take(self, rows: Any) -> Self:
        """This measure for those rows. Its controls must have been matched."""
        return (
            self._with_controls(tuple(side.take(rows) for side in self._controls)) if self._controls else self
        )

    def _as_read(self, side: Side) -> Side:
        """An RDM, squared or not as this measure is told to read it."""
        if not isinstance(side, Distances) or self._squared in (None, side.are_squared):
            return side
        module = jnp if is_traced(side) else np
        sizes = module.where(side.values == 0, 1, abs(side.values))  # cross-validated ones may be negative
        values = module.sign(side.values) * sizes ** (2 if self._squared else 0.5)
        return replace(side, values=values, are_squared=bool(self._squared))

    def _for_shapes(self, n: int, x_width: int, y_width: int) -> Measure:
        """The measure to run on such sides. JAX knows code by its identity alone, so a user's, which may read
        a variable that has changed, is marked with what it now computes."""
        if self._is_built_in:
            return self
        shapes = (n, x_width), (n, y_width)
        return self._with(**fingerprint(lambda x, y: self._formula(Points(x), Points(y)), shapes))

    def _check_count(self, n: int) -> None:
        if n < self.min_conditions:
            raise ValueError(f"{self!r} needs at least {self.min_conditions} conditions, not {n}")

    def _formula(self, x: Side, y: Side) -> Array:
        return self.compare(self._prepared(x, 0), self._prepared(y, 1))

    def _checked_formula(self, x: Side, y: Side) -> Array:
        if self._is_built_in and (self._has_gradient or in_numpy()):
            return self._formula(x, y)
        return checked_scalar(self._formula, repr(self), x, y, watch=not vars(self).get("_tracers"))

    def _score(
        self, x: Side, y: Side, rows: Array | None = None, formula: Callable[..., Array] | None = None
    ) -> Array:
        """The score on the conditions that `y.keep` and `nan_policy` leave. `rows` shows repeats.

        A `formula` of the measure and the two sides is a faster way to the measure's own.
        """
        formula = formula or Measure._checked_formula
        different = None if rows is None else pairs_within(rows, x.n)[1]
        keep, measure = y.keep, self
        if self.nan_policy == "omit":
            keep = x.defined(different) & y.defined(different) & (True if keep is None else keep)
        if keep is not None:
            x, y, measure = x.masked(keep), y.masked(keep), self._take(stand_ins(keep))
        if self._reads_repeats and different is not None:
            counted = different if keep is None else both(keep) & different
            x, y = replace(x, counted=counted), replace(y, counted=counted)
        if keep is None:
            return formula(measure, x, y)
        score = formula(measure, x, y) if self.reads_mask else measure._on_kept_rows(x, y, keep)
        if different is not None:
            keep &= ~(square(~different) & np.tri(x.n, dtype=bool)).any(axis=1)
        return xp.where(xp.sum(keep) >= self.min_conditions, score, xp.nan)

    def _on_kept_rows(self, x: Side, y: Side, keep: Array) -> Array:
        """A traced mask leaves an unknown number of rows, so the program has a branch for each number."""
        if x.n > MOST_UNDER_A_TRACED_MASK:
            raise ValueError(
                f"{self!r} takes a traced mask over {MOST_UNDER_A_TRACED_MASK} conditions at most, not "
                f"{x.n}; give a concrete one, or subclass rsajax.Measure with reads_mask = True"
            )
        kept_first = jnp.argsort(~keep, stable=True)

        def of_count(count: int) -> Array:
            return self._checked_formula(
                *(replace(side, keep=None).take(kept_first[:count]) for side in (x, y))
            )

        counts = range(min(self.min_conditions, x.n), x.n + 1)
        return jax.lax.switch(jnp.sum(keep) - counts[0], [partial(of_count, count) for count in counts])


def _flatten(measure: Measure) -> tuple[list[Any], Any]:
    def holds_arrays(value: Any) -> bool:
        return not callable(value) and any(
            isinstance(leaf, np.ndarray | Array) for leaf in jax.tree.leaves(value)
        )

    options = dict(sorted(vars(measure).items()))
    declared = *measure._traced_options, *options.pop("_leaves", ())
    traced = tuple(
        name
        for name, value in options.items()
        if name in declared or (not measure._is_built_in and holds_arrays(value))
    )
    return [options.pop(name) for name in traced], (traced, tuple(options.items()))


def _unflatten(kind: type[Measure], static: Any, leaves: Any) -> Measure:
    traced, options = static
    measure = object.__new__(kind)
    vars(measure).update(options, _leaves=traced, **dict(zip(traced, leaves, strict=True)))
    return measure
