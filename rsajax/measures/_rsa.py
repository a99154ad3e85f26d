"""Representational similarity analysis: a statistic of two sides' distances."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from jax import Array

from rsajax.arrays._checks import check_option
from rsajax.arrays._namespace import compiled, in_numpy, xp
from rsajax.arrays._numbers import as_positive
from rsajax.arrays._pairs import COMPARISON_BYTES, check_memory
from rsajax.arrays._precision import evaluate
from rsajax.inputs._sides import RDM, as_side
from rsajax.measures._correlations import COSINES, STATISTICS, compare
from rsajax.measures._measure import CROSSED, FEWEST_CONDITIONS, Family, Measure
from rsajax.measures._options import as_precision
from rsajax.measures._side import DISTANCES, STATIC, Distances, Points, Side, map_batch, over_defined
from rsajax.measures._user_distance import UserDistance


def _distance_pair(distance: Any, squared: bool | None) -> tuple[Any, ...]:
    pair: list[Any] = []
    for own in distance if isinstance(distance, tuple | list) and len(distance) == 2 else [distance] * 2:
        if callable(own):
            pair.append(own if isinstance(own, UserDistance) else UserDistance(own))
            continue
        check_option("distance", own, [*DISTANCES, *CROSSED])
        if squared and own == "mahalanobis":
            raise ValueError("Mahalanobis distances cannot be squared; give squared=False")
        if squared is not None and "poisson" in own:
            raise ValueError("the Poisson distance has one form, so drop `squared`")
        pair.append(
            ("sqeuclidean" if squared else "euclidean")
            if squared is not None and "euclidean" in own
            else str(own)
        )
    return tuple(pair)


@dataclass(frozen=True, kw_only=True, repr=False)
class RSA(Measure):
    """`rsa` with its options as a value, called as `measure(x, y, where=None)`.

    >>> x = np.random.default_rng(0).normal(size=(12, 4))
    >>> float(RSA(distance="cosine", statistic="tau-a")(x, x[:, :2]).round(2))
    0.22
    """

    distance: Any = field(default="euclidean", metadata=STATIC)
    statistic: str = field(default="spearman", metadata=STATIC)
    precision: Any = None
    controls: Any = ()
    softness: Any = 0.1
    squared: bool | None = field(default=None, metadata=STATIC)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("statistic", self.statistic, STATISTICS)
        check_option("value of squared", self.squared, (None, False, True))
        pair = _distance_pair(self.distance, self.squared)
        if self.precision is not None and not {"mahalanobis", "crossnobis"} & {*pair}:
            raise ValueError('a precision is for distance="mahalanobis" or "crossnobis"')
        checked = partial(as_precision, by_folds="mahalanobis" not in pair)
        is_pair = isinstance(self.precision, tuple) and len(self.precision) == 2
        controls = tuple(self.controls) if isinstance(self.controls, Sequence) else (self.controls,)
        if not all(isinstance(control, RDM) for control in controls):
            raise ValueError("controls must be RDMs, such as rsajax.RDM(rsajax.rdm(features))")
        if controls and self.statistic not in COSINES:
            check_option("statistic for controls", self.statistic, COSINES)
        vars(self).update(
            distance=pair[0] if pair[0] == pair[1] else pair,
            precision=tuple(map(checked, self.precision)) if is_pair else checked(self.precision),
            controls=tuple(single for control in controls for single in control._singles()),
            softness=as_positive("softness", self.softness),
        )

    @property
    def _distances(self) -> tuple[Any, Any]:
        return self._option("distance", 0), self._option("distance", 1)

    def _as_it_is_now(self, n: int, *widths: int) -> Self:
        if "own" not in self._family.distances:
            return self
        sides = zip(self._distances, widths, strict=True)
        return self._with(distance=tuple(own.as_it_is_now(d) if callable(own) else own for own, d in sides))

    @property
    def _family(self) -> Family:
        ranked = self.statistic in ("spearman", "rho-a") and not self.controls
        name = "ranks" if ranked else "concordances" if self.statistic in ("tau-a", "tau-b") else "cosines"
        # A side with one row for each condition has no noise to cross-validate.
        x, y = ("own" if callable(own) else CROSSED.get(own, own) for own in self._distances)
        return Family(name, self.statistic, (x, y), scale=self.softness)

    def _reduce(self, side: Side, index: int) -> Distances:
        if callable(own := self._distances[index]) and isinstance(side, Points):
            return Distances(own(side.values))
        return Distances(side.distances(self._family.distances[index], self._option("precision", index)))

    def _compare(self, x: Side, y: Side, keep: Array) -> Array:
        if in_numpy():
            check_memory(x.n, COMPARISON_BYTES)
        vectors = [side.values for side in (self._reduce(x, 0), self._reduce(y, 1), *self.controls)]
        known = xp.stack([xp.isfinite(vector) for vector in vectors]).all(axis=0)
        if self.nan_policy == "omit":
            keep = keep & known
        a, b, *controls = (xp.where(keep & known, vector, 0) for vector in vectors)
        score = compare(self.statistic, a, b, controls, keep, self.softness)
        defined = (known | ~keep).all() & (xp.sum(keep) >= FEWEST_CONDITIONS)
        return xp.where(defined, xp.clip(score, -1, 1), xp.nan)


def rsa(
    x: Any,
    y: Any,
    *,
    distance: Any = "euclidean",
    statistic: str = "spearman",
    precision: Any = None,
    controls: RDM | Sequence[RDM] = (),
    softness: Any = 0.1,
    squared: bool | None = None,
    where: Any = None,
    nan_policy: str = "raise",
) -> Any:
    """Compare the distances within x [..., n, d] with those within y [..., n, p].

    distance, precision: as in `rdm`, or a tuple with one for each side. An `RDM` brings its own distances.
        Where `Tokens` are taken, as in `sweep`, the distance may also be "crossnobis" or "poisson-cv".
    statistic: "spearman", "pearson", "cosine", "whitened-cosine", "whitened-pearson", "tau-a", "tau-b",
        "rho-a" or "soft-spearman". Rank statistics have zero gradient; the soft one is there for training.
    controls: RDMs to partial out of both sides.
    softness: the width of a soft rank's step, in standard deviations of the distances.
    squared: whether Euclidean distances and RDMs are all squared, or none is. By default, each is as given.
    where: a boolean mask [..., n] of the conditions to compare.
    nan_policy: "raise", "propagate", or "omit" to use the pairs that both sides have.

    >>> float(rsa([[0], [1], [3], [7]], [[0], [2], [5], [20]]).round(6))
    1.0
    """
    return RSA(
        distance=distance,
        statistic=statistic,
        precision=precision,
        controls=controls,
        softness=softness,
        squared=squared,
        nan_policy=nan_policy,
    )(x, y, where=where)


def rdm(x: Any, *, distance: Any = "euclidean", precision: Any = None, nan_policy: str = "raise") -> Any:
    """The distances between the rows of x [..., n, d], as [..., n(n−1)/2] in the order of SciPy's `pdist`.

    distance: "euclidean", "sqeuclidean", "cosine", "correlation", "cityblock", "mahalanobis", "poisson",
        or your own function of two rows.
    precision: [d, d], for "mahalanobis". Without one, a shrinkage estimate is made from the rows of x.
    nan_policy: unless it is "raise", a row with a non-finite value has NaN distances.

    >>> rdm([[0, 0], [3, 4], [6, 8]]).tolist()
    [5.0, 10.0, 5.0]
    """
    if not callable(distance):
        check_option("distance", distance, DISTANCES)
    measure = RSA(distance=distance, precision=precision, nan_policy=nan_policy)
    measure._check_counts(side := as_side(x, "x", nan_policy)[0], 0, "x")
    return evaluate(_distances, measure._as_it_is_now(side.n, *side.values.shape[-1:] * 2), side)


@compiled
def _distances(measure: RSA, x: Side) -> Array:
    def reduce(side: Side) -> Side:
        return measure._reduce(side, 0)

    return map_batch(
        reduce if measure.nan_policy == "raise" else lambda side: over_defined(reduce, side), x
    ).values
