"""How tokens become conditions, and how the reference is prepared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from rsajax.arrays._checks import check_integer, check_option, per_side
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import CUSTOM, UNSCALABLE

Aggregate = Literal["mean", "median"]
Standardization = Literal["inventory", "subset"]
AGGREGATES, STANDARDIZATIONS = get_args(Aggregate), (None, *get_args(Standardization))


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The steps before a measure, in the order they are taken.

    min_tokens: a category with fewer tokens, on any side that has tokens, is left out.
    aggregate: "mean" or coordinate-wise "median" of a category's tokens; or a pair, (systems, reference).
        With None, a subset of categories keeps all their tokens, which every side must then share.
    reference_transform: a function applied to the reference's conditions, a NumPy array [n, p].
    standardize_reference: None, or z-score its columns over the "inventory" or over each "subset".

    >>> rng, labels = np.random.default_rng(0), np.repeat(list("abcde"), 8)
    >>> values = rng.normal(size=(5, 3)).repeat(8, axis=0) + 0.3 * rng.normal(size=(40, 3))
    >>> system, reference = rsajax.Tokens(values, labels), rsajax.Tokens(values[:, :2], labels)
    >>> medians = Protocol(aggregate="median", standardize_reference="inventory")
    >>> rsajax.sweep(system, reference, measures=["cka"], protocol=medians).scores()["mean"].round(2).tolist()
    [0.9]
    """

    aggregate: Aggregate | tuple[Aggregate, Aggregate] | None = "mean"
    reference_transform: Callable[[np.ndarray], np.ndarray] | None = None
    standardize_reference: Standardization | None = None
    min_tokens: int = 1

    def __post_init__(self) -> None:
        if self.aggregate is not None:
            per_side("aggregate", self.aggregate, AGGREGATES)
        check_option("standardize_reference", self.standardize_reference, STANDARDIZATIONS)
        check_integer("min_tokens", self.min_tokens, 1)
        if not (self.reference_transform is None or callable(self.reference_transform)):
            raise ValueError(
                "reference_transform must be a function, such as rsajax.speech.bark, "
                f"not {self.reference_transform!r}"
            )

    @property
    def _aggregates(self) -> tuple[str, str]:
        if self.aggregate is None:
            raise ValueError(
                'only sweep and pairwise leave tokens unpooled; give the aggregate "mean" or "median"'
            )
        return per_side("aggregate", self.aggregate, AGGREGATES)

    @property
    def _changes_references(self) -> bool:
        return bool(self.reference_transform or self.standardize_reference)

    def _check(self, references: list[Source], measures: list[Measure]) -> None:
        for distance in (measure._distances[1] for measure in measures if self.standardize_reference):
            if distance in UNSCALABLE:
                title = "your own" if distance == CUSTOM else f"the {distance.capitalize()}"
                raise ValueError(
                    f"{title} distance does its own scaling, so its reference cannot be standardised; "
                    'give a pair of distances with "euclidean" second, or drop standardize_reference'
                )
        for source in references:
            if source.width is None and self._changes_references:
                raise ValueError(
                    f"{source.name} is an RDM, which has no coordinates to transform or standardise"
                )
