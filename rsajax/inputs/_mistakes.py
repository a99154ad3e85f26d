"""Inputs that would give a score, but almost surely not the one that was meant. Each is refused."""

from collections.abc import Iterable, Mapping

import numpy as np

from rsajax.arrays._numbers import are_named
from rsajax.arrays._pairs import condition_count, is_triangular
from rsajax.arrays._precision import is_traced
from rsajax.inputs._rdm import square_fault
from rsajax.inputs._sources import Source
from rsajax.measures._measure import Measure
from rsajax.measures._side import Distances, Points, Side

Sides = Mapping[Source, Side | None]  # None stands for tokens
WRAP = (
    "if they are distances, wrap them in rsajax.RDM(...); "
    "if they are features, give rsajax.Tokens(values, range(n)), or the conditions' own labels"
)
SAY_WHICH = (
    "Say which with `squared`, an option of read_input, of rsajax.RDM(...) and of a file on the command line"
)
LEAST_SPREAD = (
    0.02  # of distances, over their mean. Features with a large offset obey any triangle inequality
)
LOOKED_AT = 12  # rows, and conditions of each


def look_condensed(rows: np.ndarray) -> bool:
    """Whether each row holds distances, or their squares. Few features obey the triangle inequality."""
    if rows.shape[-1] < 6 or not is_triangular(rows.shape[-1]):
        return False
    n, first = condition_count(rows.shape[-1]), np.asarray(rows[(0,) * (rows.ndim - 2)][:LOOKED_AT])
    i, j = np.triu_indices(min(n, LOOKED_AT), 1)
    roots = np.zeros((len(first), j[-1] + 1, j[-1] + 1))
    if not (distances := first[:, i * (2 * n - i - 3) // 2 + j - 1]).any() or not (distances >= 0).all():
        return False
    if distances.std(axis=1).mean() < LEAST_SPREAD * distances.mean():
        return False
    roots[:, i, j] = roots[:, j, i] = np.sqrt(distances)
    return bool(np.all(roots[:, :, None] <= (roots[..., None] + roots[:, None]) * (1 + 1e-6)))


def _is_rdm(matrix: np.ndarray) -> bool:
    """Whole, or with one triangle left at 0."""
    above = np.triu(np.ones(matrix.shape, bool), 1)
    for half in (matrix, matrix.T):
        if not half[~above].any() and (half[above] > 0).all() and np.ptp(half[above]):
            return True
    return square_fault(matrix) is None


def look_square(values: np.ndarray) -> bool:
    """Whether the first matrix is an RDM. Its corner rules out most features at little cost."""
    first = values[(0,) * (values.ndim - 2)]
    return (
        first.shape[0] == first.shape[1] > 2
        and all(_is_rdm(np.asarray(part, float)) for part in (first[:LOOKED_AT, :LOOKED_AT], first))
        and bool(np.any(first > 0))
    )


def _check_features(layers: Sides, references: Sides) -> None:
    """Refuse distances that were passed as features. Condensed ones count only if on both sides."""
    x, y = (
        {
            source: side.values
            for source, side in sides.items()
            if isinstance(side, Points) and not is_traced(side) and not source.is_declared
        }
        for sides in (layers, references)
    )
    for source, values in (x | y).items():
        if look_square(values):
            raise ValueError(
                f"the values of {source.name} look like a square of distances, with 0 on its diagonal; {WRAP}"
            )
    x, y = (
        {source: values for source, values in side.items() if not are_named(source.columns)}
        for side in (x, y)
    )
    widths = {values.shape[-1] for values in y.values() if look_condensed(values)}
    for source, values in x.items():
        if values.shape[-1] in widths and look_condensed(values):
            raise ValueError(f"the values in each row of {source.name} look like an RDM of their own; {WRAP}")


def _is_plain(side: Side | None, distance: str) -> bool:
    """Distances that take one value beside 0 are their own squares, but for a scale."""
    if not isinstance(side, Distances):
        return distance in ("euclidean", "mahalanobis")
    if side.are_squared or is_traced(side):
        return not side.are_squared
    apart = side.values[side.values > 0]
    return apart.size > 0 and apart.min() < apart.max()


def _in_doubt(source: Source) -> ValueError:
    return ValueError(
        f"{source.name} comes from rsatoolbox, which has one name for distances and their squares. Those of "
        f"calc_rdm_movie and calc_rdm_unbalanced are squared. {SAY_WHICH}"
    )


def _check_squares(ours: Sides, others: Sides, distance: str) -> None:
    """Refuse squared distances against plain ones. The distance is that of the others' features."""
    for source in (source for source in ours if source.squared or source.may_be_squared):
        for other, side in others.items():
            if other.name == source.name or not (_is_plain(side, distance) or other.squared):
                continue
            if doubted := next((item for item in (source, other) if item.may_be_squared), None):
                raise _in_doubt(doubted)
            if not other.squared:
                raise ValueError(
                    f"the distances of {source.name} are squared and those of {other.name} are not, which "
                    "changes this statistic; give RSA squared=True to square both, or squared=False to "
                    "square neither. To compare two RDMs as they are, mark both as squared"
                )


def check_for_mistakes(layers: list[Source], references: list[Source], measures: Iterable[Measure]) -> None:
    """To stay cheap, it reads one layer of each stack, and no tokens."""

    def glance(source: Source) -> Side | None:
        return None if source.has_tokens else Points(source.stored()) if source.stored else source.read()

    firsts = ({source.name: source for source in side[::-1]} for side in (layers, references))
    x, y = ({source: glance(source) for source in side.values()} for side in firsts)
    _check_features(x, y)
    for measure in (measure for measure in measures if not measure._reads_order_alone):
        if measure._compares_pairs and measure._squared is None:
            _check_squares(x, y, measure._distances[1])
            _check_squares(y, x, measure._distances[0])
        elif doubted := next((source for source in x | y if source.may_be_squared), None):
            raise _in_doubt(doubted)
