"""Inputs that give a score, but almost surely not the one that was meant. Each gets a warning."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from rsajax.arrays._pairs import condition_count, is_triangular
from rsajax.arrays._precision import is_traced
from rsajax.inputs._rdm import square_fault
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, Points, Side

Sides = Mapping[str, Side]  # by their names in a message
WRAP = "; if they are distances, wrap them in rsajax.RDM(...)"
LOOKED_AT = 12  # rows, and conditions of each


def look_condensed(rows: np.ndarray) -> bool:
    """Whether each row holds distances, or their squares. Few features obey the triangle inequality."""
    if rows.shape[-1] < 6 or not is_triangular(rows.shape[-1]):
        return False
    n, first = condition_count(rows.shape[-1]), rows[(0,) * (rows.ndim - 2)][:LOOKED_AT]
    i, j = np.triu_indices(min(n, LOOKED_AT), 1)
    roots = np.zeros((len(first), j[-1] + 1, j[-1] + 1))
    if not (distances := first[:, i * (2 * n - i - 3) // 2 + j - 1]).any() or not (distances >= 0).all():
        return False
    roots[:, i, j] = roots[:, j, i] = np.sqrt(distances)
    return bool(np.all(roots[:, :, None] <= (roots[..., None] + roots[:, None]) * (1 + 1e-6)))


def _look_square(values: np.ndarray) -> bool:
    first = values[(0,) * (values.ndim - 2)]
    is_square = first.shape[0] == first.shape[1] > 2
    return (
        is_square
        and square_fault(first[:LOOKED_AT, :LOOKED_AT].astype(float)) is None
        and bool(np.any(first > 0))
    )


def bare_distances(layers: Sides, references: Sides) -> str | None:
    """A warning's text if distances were passed as features. Condensed ones count only if on both sides."""
    x, y = (
        {
            name: side.values
            for name, side in sides.items()
            if isinstance(side, Points) and not is_traced(side)
        }
        for sides in (layers, references)
    )
    for name, values in (x | y).items():
        if _look_square(values):
            return f"{name} is symmetric and 0 on its diagonal, but its rows are scored as features{WRAP}"
    widths = {values.shape[-1] for values in y.values() if look_condensed(values)}
    for name, values in x.items():
        if values.shape[-1] in widths and look_condensed(values):
            return (
                f"each row of {name} looks like an RDM of its own, but is scored as one condition's "
                f"features{WRAP}"
            )
    return None


def _is_plain(side: Side | None, distance: str) -> bool:
    """Distances that take one value beside 0 are their own squares, but for a scale."""
    if not isinstance(side, Distances):
        return distance in ("euclidean", "mahalanobis")
    if side.are_squared or is_traced(side):
        return not side.are_squared
    apart = side.values[side.values > 0]
    return apart.size > 0 and apart.min() < apart.max()


def _mixed_squares(sides: tuple[Mapping[str, Side | None], ...], distances: tuple[str, str]) -> str | None:
    """Of layers and references, where None stands for tokens."""
    for ours, others, distance in ((sides[0], sides[1], distances[1]), (sides[1], sides[0], distances[0])):
        squared = next((name for name, side in ours.items() if getattr(side, "are_squared", False)), None)
        if squared and (
            plain := next((name for name, side in others.items() if _is_plain(side, distance)), None)
        ):
            return (
                f"the distances of {squared} are squared and those of {plain} are not, which changes this "
                "statistic; give RSA squared=True to square both, or squared=False to square neither"
            )
    return None


def warn_of_mistakes(layers: list[Source], references: list[Source], measures: Iterable[Measure]) -> None:
    """Warn of likely mistakes. To stay cheap, it reads one layer of each stack, and no tokens."""

    def glance(source: Source) -> Side | None:
        return None if source.has_tokens else Points(source.stored()) if source.stored else source.read()

    firsts = ({source.name: source for source in side[::-1]} for side in (layers, references))
    sides = tuple({name: glance(source) for name, source in side.items()} for side in firsts)
    faults = [bare_distances(*({name: held for name, held in side.items() if held} for side in sides))]
    doubted = next((source.name for source in layers + references if source.may_be_squared), None)
    for measure in (measure for measure in measures if not measure._reads_order_alone):
        if doubted:
            faults.append(
                f"{doubted} comes from rsatoolbox, which has one name for distances and their squares, "
                "and is taken as not squared. Those of calc_rdm_movie and calc_rdm_unbalanced are squared. "
                "Say which with `squared`, an option of read_input, of rsajax.RDM(...) and of a file on the "
                "command line"
            )
        elif measure._compares_pairs and measure._squared is None:
            faults.append(_mixed_squares(sides, measure._distances))
    for fault in filter(None, dict.fromkeys(faults)):
        warnings.warn(fault, stacklevel=4)
