"""The inventory that all sides share, and where each side holds its conditions."""

import warnings
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsajax.arrays._checks import quote
from rsajax.inputs._foreign import usable_labels
from rsajax.inputs._labels import category_order, rows_of
from rsajax.inputs._sources import Source
from rsajax.measures._measure import FEWEST_CONDITIONS


class Places(NamedTuple):
    flat: np.ndarray  # a source's rows, condition by condition
    counts: np.ndarray  # of each condition


@dataclass(frozen=True)
class Inventory:
    labels: np.ndarray  # sorted, so that no input's row order matters
    left_out: dict[str, str]  # label to reason
    places: dict[Source, Places]

    def counts(self, source: Source) -> np.ndarray:
        return self.places[source].counts

    def flat(self, source: Source) -> np.ndarray:
        return self.places[source].flat

    def rows(self, source: Source) -> list[np.ndarray]:
        """For each condition, the source's rows of it."""
        return self.split(source, self.flat(source))

    def split(self, source: Source, values: np.ndarray) -> list[np.ndarray]:
        """Values whose last axis runs as `flat` does, as one array for each condition."""
        return [values[..., a:b] for a, b in pairwise([0, *np.cumsum(self.counts(source)).tolist()])]

    def codes(self, source: Source) -> np.ndarray:
        """The condition of each row of `flat`."""
        return np.repeat(np.arange(len(self.labels)), self.counts(source))


def _order(source: Source) -> np.ndarray | None:
    """The order in which a labelled source lists its conditions, if that is beyond doubt."""
    assert source.labels is not None
    if source.has_tokens:
        return category_order(source.labels)
    return source.labels if source.is_ordered else None


def _labels_by_position(sources: list[Source]) -> np.ndarray:
    labelled = list({id(source.labels): source for source in sources if source.labels is not None}.values())
    other = (labelled or sources)[0]
    count = other.rows if other.labels is None else len(np.unique(other.labels))
    bare = [source for source in sources if source.labels is None]
    unlabelled = next((source for source in bare if source.rows != count), bare[0])
    if unlabelled.rows != count:
        raise ValueError(
            f"{other.name} has {count} conditions and {unlabelled.name} has {unlabelled.rows} rows; "
            "without labels on both sides rows are matched by position, so the counts must be equal"
        )
    orders = [_order(source) for source in labelled] or [np.arange(count)]
    if orders[0] is None or any(
        order is None or list(map(str, order)) != list(map(str, orders[0])) for order in orders
    ):
        raise ValueError(
            f"{unlabelled.name} has no labels, and the labelled inputs have no one order to match its rows "
            "to; label its rows"
        )
    return orders[0]


def match(sources: list[Source], min_tokens: int) -> Inventory:
    """Keep the labels that every source has, with enough tokens wherever it has tokens."""
    distinct = {id(source.labels): source for source in sources}  # layers share their labels
    given = {own.name: own.labels for own in distinct.values() if own.labels is not None}
    unusable = given.keys() - usable_labels(given, [own.name for own in distinct.values() if own.is_xarray])
    distinct = {k: replace(own, labels=None) if own.name in unusable else own for k, own in distinct.items()}
    every = [source if source.labels is None else distinct[id(source.labels)] for source in sources]
    labels = {k: _labels_by_position(every) if s.labels is None else s.labels for k, s in distinct.items()}
    if any(item.dtype.kind == "U" for item in labels.values()):
        labels = {key: item.astype(str, copy=False) for key, item in labels.items()}
    seen = np.unique(np.concatenate(list(labels.values())))
    codes = {key: rows_of(item, seen) for key, item in labels.items()}
    counts = {key: np.bincount(own, minlength=len(seen)) for key, own in codes.items()}

    rare, absent = {}, {}
    for key, source in distinct.items():
        for label, count in zip(seen.tolist(), counts[key].tolist(), strict=True):
            if count == 0:
                absent[str(label)] = f"not in {source.name.rstrip(',')}"
            elif source.has_tokens and count < min_tokens:
                rare[str(label)] = f"{count} tokens, under {min_tokens}"
    left_out = rare | absent
    kept = np.array([str(label) not in left_out for label in seen.tolist()])
    if kept.sum() < FEWEST_CONDITIONS:
        raise ValueError(
            f"a comparison needs {FEWEST_CONDITIONS} conditions on all sides, but there are {kept.sum()}"
            + (f"; left out: {_reasons(left_out)}" if left_out else "")
        )
    if absent:
        warnings.warn(f"left out conditions that some sides lack: {_reasons(absent)}", stacklevel=3)
    places = {
        key: Places(np.argsort(own, kind="stable")[kept[np.sort(own)]], counts[key][kept])
        for key, own in codes.items()
    }
    return Inventory(seen[kept], left_out, {source: places[id(source.labels)] for source in sources})


def _reasons(left_out: dict[str, str]) -> str:
    reasons = list(dict.fromkeys(left_out.values()))[:4]
    return "; ".join(
        f"{quote(k for k, v in left_out.items() if v == reason)} ({reason})" for reason in reasons
    )
