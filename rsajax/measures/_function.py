"""A function of two sides as a measure: a caller's own, or one that rsajax declares."""

import hashlib
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rsajax.arrays._checks import check_integer, check_option, per_side
from rsajax.arrays._namespace import in_numpy, on_host, using_numpy
from rsajax.arrays._numbers import as_numbers
from rsajax.arrays._pairs import square
from rsajax.arrays._precision import is_traced
from rsajax.arrays._tracing import scalar_of, warning_if_flat
from rsajax.measures._measure import FEWEST_CONDITIONS, Family, Measure
from rsajax.measures._side import DISTANCES, STATIC, UNSCALABLE, Distances, Points, Side

PROBED_CONDITIONS = 24


@dataclass(frozen=True, kw_only=True, repr=False)
class Function(Measure):
    """A caller's traceable f(x, y) -> scalar. It sees a repeat as duplicated rows."""

    function: Callable[..., Array] = field(metadata=STATIC)
    name: str | None = field(default=None, metadata=STATIC)
    fewest: int = field(default=FEWEST_CONDITIONS, metadata=STATIC)
    limits: tuple[float, float] | None = field(default=None, metadata=STATIC)
    rises: bool = field(default=True, metadata=STATIC)  # with similarity
    computation: str = field(default="", metadata=STATIC)  # a hash of what the function now does
    tracers: Any = ()  # that it closes over, which make a call a traced one
    distance: tuple[str, str] | None = field(default=None, metadata=STATIC)  # None if it reads features
    family: Family = field(default=Family("", symmetric=False), metadata=STATIC)

    def __repr__(self) -> str:
        return self.name or getattr(self.function, "__qualname__", repr(self.function))

    @property
    def min_conditions(self) -> int:
        return self.fewest

    @property
    def higher_is_better(self) -> bool:
        return self.rises

    @property
    def bounds(self) -> tuple[float, float] | None:
        return self.limits

    @property
    def _family(self) -> Family:
        return self.family._replace(distances=self.distance) if self.distance else self.family

    @property
    def _takes_rdms(self) -> bool:
        return bool(self.distance)

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        """JAX knows a function by its identity alone, so one that reads a changed variable would go stale."""
        self._check_count(n)
        unknown = self._with(computation=secrets.token_hex())
        try:
            with jax.enable_x64(True), using_numpy(False):
                shapes = [jax.ShapeDtypeStruct((n, n if self.distance else d), np.float64) for d in widths]
                traced = jax.make_jaxpr(lambda x, y: self.function(x, y))(*shapes)
        except Exception:  # it may take only a subset's shape; any real fault shows when it is scored
            return unknown
        if is_traced(traced.consts):
            return unknown._with(tracers=[const for const in traced.consts if is_traced(const)])
        digest = hashlib.sha256(re.sub("0x[0-9a-f]+", "", str(traced)).encode())
        digest.update("".join(self.distance or ()).encode())
        for const in traced.consts:
            is_key = jnp.issubdtype(const.dtype, jax.dtypes.prng_key)
            digest.update(np.asarray(jax.random.key_data(const) if is_key else const).tobytes())
        return self._with(computation=digest.hexdigest())

    def _check_sides(self, x: Side, y: Side) -> None:
        if not self._takes_rdms and (isinstance(x, Distances) or isinstance(y, Distances)):
            remedy = '; if it reads distances, use make_measure(function, distance="euclidean")'
            raise ValueError(
                f"the measure {self!r} is a function of features, so it cannot take an RDM"
                + remedy * (not isinstance(self, Declared))
            )
        if y.keep is not None or self.nan_policy == "omit":
            raise ValueError(f'the measure {self!r} is a plain function, so it cannot take `where` or "omit"')

    def _compare(self, x: Any, y: Any, keep: Array) -> Array:
        self._check_sides(x, y)
        if not (in_numpy() or self.tracers):
            x, y = warning_if_flat(self._apply, repr(self), x, y)
        return self._apply(x, y)

    def _matrices(self, x: Side, y: Side) -> list[Array]:
        sides = [self._reduce(x, 0).values, self._reduce(y, 1).values]
        return list(map(square, sides)) if self.distance else sides

    def _apply(self, x: Side, y: Side) -> Array:
        return scalar_of(self.function, repr(self), *self._matrices(x, y))

    def _reduce(self, side: Side, index: int) -> Side:
        if self.distance:
            return Distances(side.distances(self.distance[index]))
        return Points(side.coordinates()) if isinstance(side, Points) else side


@dataclass(frozen=True, kw_only=True, repr=False)
class Declared(Function):
    """One of rsajax's own, written with `xp`. Its function compares what `prepare` makes of each side.

    Both get the family, which holds their options, and `prepare` gets that side's distance too.
    A layer map prepares each layer only once.
    """

    prepare: Callable[[Any, Family, str], Any] = field(metadata=STATIC)

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        self._check_count(n)
        return self

    def _apply(self, x: Side, y: Side) -> Array:
        family = self._family
        return self.function(*map(self.prepare, (x, y), (family, family), family.distances), family)


@dataclass(frozen=True, kw_only=True, repr=False)
class NumPyFunction(Function):
    """A caller's f(x, y) -> number that JAX cannot trace."""

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        """It is known by a few of its values, so that a changed function meets nothing stale."""
        self._check_count(n)
        rng, n = np.random.default_rng(0), min(n, max(self.fewest, PROBED_CONDITIONS))
        try:
            with using_numpy():
                sides = [
                    [Points(rng.normal(size=(n, n if self.distance else d))) for d in widths]
                    for _ in range(2)
                ]
                values = np.array([self._apply(*own) for own in sides])
        except Exception:  # any real fault shows when it is scored
            values = np.zeros(1)
        known = hashlib.sha256(f"{self!r}{self.distance}{values.tolist()}".encode()).hexdigest()
        return self._with(computation=known if np.ptp(values) > 0 else secrets.token_hex())

    def _checked(self, x: np.ndarray, y: np.ndarray) -> float:
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            return np.nan
        try:
            return float(self.function(x.copy(), y.copy()))
        except Exception as error:
            raise ValueError(
                f"the measure {self!r} must give one number for x {list(x.shape)} and y {list(y.shape)}. "
                f"{type(error).__name__}: {error}"
            ) from error

    def _apply(self, x: Side, y: Side) -> Array:
        return on_host(self._checked, (), *self._matrices(x, y))


def distance_pair(distance: str | tuple[str, str]) -> tuple[str, str]:
    return per_side("distance", distance, [name for name in DISTANCES if name not in UNSCALABLE])


def make_measure(
    function: Callable[..., Any],
    *,
    min_conditions: int = FEWEST_CONDITIONS,
    bounds: tuple[float, float] | None = None,
    higher_is_better: bool = True,
    name: str | None = None,
    distance: str | tuple[str, str] | None = None,
    numpy: bool = False,
) -> Measure:
    """A function f(x [n, d], y [n, p]) -> scalar as a measure, with what rsajax cannot see in its code.

    min_conditions: the fewest that give a score. Fewer in all are refused, and a smaller subset is NaN.
    bounds: the least and the greatest score. Summaries of large sweeps are finer with them.
    higher_is_better: false for a distance. It decides the best layer, and the side of a test.
    name: what messages and results call it.
    distance: as in `MutualKNN`. The function then gets two [n, n] matrices of distances, and takes RDMs.
    numpy: true if it is written in NumPy or SciPy, rather than `jax.numpy`. It is then called once for
        each score, on the CPU, and has no gradient.

    >>> error = make_measure(lambda x, y: abs(x - y).mean(), higher_is_better=False)
    >>> float(error([[0], [1], [2]], [[0], [1], [5]]))
    1.0
    """
    if not callable(function) or isinstance(function, Measure | type):
        raise ValueError(f"make_measure takes a function f(x, y), not {function!r}")
    check_integer("min_conditions", min_conditions, FEWEST_CONDITIONS)
    check_option("value of higher_is_better", higher_is_better, (False, True))
    if bounds is not None:
        pair = as_numbers(bounds, "bounds")
        if pair.shape != (2,) or not -np.inf < pair[0] < pair[1] < np.inf:
            raise ValueError(f"bounds must be two finite numbers, the lesser first, or None; not {bounds!r}")
        bounds = float(pair[0]), float(pair[1])
    check_option("value of numpy", numpy, (False, True))
    return (NumPyFunction if numpy else Function)(
        family=Family("features" if numpy else "", symmetric=False),
        function=function,
        name=name,
        fewest=int(min_conditions),
        limits=bounds,
        rises=bool(higher_is_better),
        distance=None if distance is None else distance_pair(distance),
    )
