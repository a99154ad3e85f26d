"""The inventory that all sides share, and where each side holds its conditions."""

import warnings
from dataclasses import dataclass

import numpy as np

from rsajax.conditions._sources import Source
from rsajax.measures._checks import quote
from rsajax.measures._labels import category_order, rows_of
from rsajax.measures._measure import FEWEST_CONDITIONS


@dataclass(frozen=True)
class Inventory:
    labels: np.ndarray  # sorted, so that no input's row order matters
    left_out: dict[str, str]  # label to reason
    rows: dict[Source, list[np.ndarray]]  # for each condition, the source's rows of it

    def counts(self, source: Source) -> np.ndarray:
        return np.array([len(rows) for rows in self.rows[source]])

    def flat(self, source: Source) -> np.ndarray:
        """The source's rows, condition by condition."""
        return np.concatenate(self.rows[source])

    def split(self, source: Source, values: np.ndarray) -> list[np.ndarray]:
        """Values whose last axis runs as `flat` does, as one array for each condition."""
        return np.split(values, np.cumsum(self.counts(source))[:-1], axis=-1)

    def codes(self, source: Source) -> np.ndarray:
        """The condition of each row of `flat`."""
        return np.repeat(np.arange(len(self.labels)), self.counts(source))


def _order(source: Source) -> np.ndarray | None:
    """The order in which a labelled source lists its conditions, if that is beyond doubt."""
    assert source.labels is not None
    if source.has_tokens:
        return category_order(source.labels)
    return source.labels if source.is_ordered else None


def _labels_by_position(unlabelled: Source, sources: list[Source]) -> np.ndarray:
    labelled = [source for source in sources if source.labels is not None]
    other = (labelled or sources)[0]
    count = other.rows if other.labels is None else len(np.unique(other.labels))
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
    labels = {s: _labels_by_position(s, sources) if s.labels is None else s.labels for s in sources}
    if any(item.dtype.kind == "U" for item in labels.values()):
        labels = {source: item.astype(str, copy=False) for source, item in labels.items()}
    distinct = {id(item): source for source, item in labels.items()}.values()  # layers share their labels
    seen = np.unique(np.concatenate([labels[source] for source in distinct]))
    groups = {id(labels[source]): _group(labels[source], seen) for source in distinct}

    rare, absent = {}, {}
    for source in distinct:
        for label, rows in zip(seen.tolist(), groups[id(labels[source])], strict=True):
            if len(rows) == 0:
                absent[str(label)] = f"not in {source.name.rstrip(',')}"
            elif source.has_tokens and len(rows) < min_tokens:
                rare[str(label)] = f"{len(rows)} tokens, under {min_tokens}"
    left_out = rare | absent
    kept = np.flatnonzero([str(label) not in left_out for label in seen.tolist()])
    if len(kept) < FEWEST_CONDITIONS:
        raise ValueError(
            f"a sweep needs {FEWEST_CONDITIONS} conditions on all sides, but there are {len(kept)}"
            + (f"; left out: {_reasons(left_out)}" if left_out else "")
        )
    if absent:
        warnings.warn(f"left out conditions that some sides lack: {_reasons(absent)}", stacklevel=3)
    own = {source: [groups[id(item)][index] for index in kept] for source, item in labels.items()}
    return Inventory(seen[kept], left_out, own)


def _reasons(left_out: dict[str, str]) -> str:
    reasons = list(dict.fromkeys(left_out.values()))[:4]
    return "; ".join(
        f"{quote(k for k, v in left_out.items() if v == reason)} ({reason})" for reason in reasons
    )


def _group(labels: np.ndarray, categories: np.ndarray) -> list[np.ndarray]:
    codes = rows_of(labels, categories)
    return np.split(
        np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=len(categories)))[:-1]
    )
