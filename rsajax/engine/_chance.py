"""Finding chance levels, and the luck of layers, from a request's own sides."""

from collections.abc import Sequence

import numpy as np

from rsajax.arrays._precision import module_of
from rsajax.backends._seam import Rows
from rsajax.engine._request import Request
from rsajax.engine._stored import StoredRequest
from rsajax.measures._measure import Measure
from rsajax.results._scores import LUCK, Scores, level_name
from rsajax.sampling._pilots import chance_orders, order_count, pilot_subsets
from rsajax.sampling._tables import SUBSETS
from rsajax.statistics._chance import UNCHANGED, Levels, Line, chance_line, debiased_or_zero
from rsajax.statistics._choice import optimism
from rsajax.statistics._intervals import known_mean

AnyRequest = Request | StoredRequest
REPEATS = 8  # parts of each estimate, whose spread gives its error
MOST_PILOTED, PILOTED_ROWS = 1024, 2**12  # subsets, and rows in all of them: larger ones vary less
FEWEST_HALVES = 8


def debiased_at(measure: Measure, size: int) -> Measure | None:
    debiased = measure._debiased
    return debiased if debiased and size >= debiased.min_conditions else None


def observed_scores(request: AnyRequest, rows: Rows) -> np.ndarray:
    """[references, layers, rows], of draw 0."""
    return request.scorer(rows, 1).scores(0, rows.count)[0]


def in_repeats(values: np.ndarray) -> np.ndarray:
    xp = module_of(values)
    parts = xp.array_split(values, min(REPEATS, values.shape[-1]), axis=-1)
    means = [known_mean(part, axis=-1) for part in parts]
    return xp.stack(means + [np.nan * means[0]] * (REPEATS - len(means)), axis=-1)


def _pilot_count(request: AnyRequest, size: int) -> int:
    rows = size * request.rows // request.n
    return int(np.clip(2 * PILOTED_ROWS // 2 ** (rows - 1).bit_length(), 2 * REPEATS, MOST_PILOTED))


def levels_of(request: AnyRequest, subsets: int | np.ndarray, with_pilot: bool = True) -> Levels:
    """For random subsets of a size, or for listed ones. Those are shuffled among their own conditions."""
    measure, shuffled = request.measure, request
    size = subsets if isinstance(subsets, int) else subsets.shape[1]
    count, debiased = _pilot_count(request, size), debiased_at(measure, size)
    if isinstance(subsets, int):
        pilot = pilot_subsets(request.n, size, count // 2)
    else:
        shuffled, pilot = (
            request.within(np.unique(subsets)),
            Rows.listed(subsets[:: -(-2 * len(subsets) // count)], one_off=True),
        )
    chance = in_repeats(shuffled.chance(size, count)[0])
    if debiased is None or not with_pilot:
        return Levels(chance)
    scores, centred = (observed_scores(either, pilot) for either in (request, request.under(debiased)))
    return Levels(chance, in_repeats(scores), in_repeats(debiased_or_zero(centred, scores)))


def line_of(request: AnyRequest, subsets: int | np.ndarray) -> Line:
    """From the scores of such subsets to their scores above chance. Each part is [references, layers, 1]."""
    if request.measure._is_centred:
        return UNCHANGED
    return levels_of(request, subsets).line(request.measure._perfect).at(np.s_[..., None])


def whole_above_chance(request: Request, scores: np.ndarray, draws: int = 1) -> np.ndarray:
    """From scores [draws, references, layers] of all conditions. Past `draws`, they take draw 0's chance."""
    measure = request.measure
    if measure._is_centred:
        return scores
    if debiased := debiased_at(measure, request.n):
        return debiased_or_zero(request.under(debiased).scores(np.arange(request.n)[None])[..., 0], scores)
    chance = known_mean(request.chance(request.n, 1, min(draws, len(scores))), axis=-1)
    places = np.arange(len(scores))
    return chance_line(chance[places * (places < draws)], measure._perfect)(scores)


def luck_of(request: AnyRequest) -> np.ndarray | None:
    """[references, layers, halves]: how far each score strays on random halves of the conditions, and then
    on the other halves, in the same order. The measure's centred form serves if it can."""
    n, measure = request.n, debiased_at(request.measure, request.n) or request.measure
    size, count = max(n // 2, measure.min_conditions), max(order_count(request.rows), FEWEST_HALVES) // 2
    if size >= n:
        return None
    orders = chance_orders(n, count)
    scores = observed_scores(
        request.under(measure), Rows.listed(np.sort([*orders[:, :size], *orders[:, -size:]]), one_off=True)
    )
    luck = np.nan_to_num(scores - known_mean(scores, axis=-1)[..., None])
    if 2 * size <= n:
        return luck
    # Halves would be too small. Larger subsets stray less, and the rest strays the opposite way.
    return np.concatenate([luck[..., :count], -luck[..., :count]], axis=-1) * (size / (n - size)) ** 0.5


def sweep_levels(requests: Sequence[AnyRequest], empty: Scores) -> dict[str, np.ndarray]:
    """The extras by which a sweep's systems are compared. There is a request for each measure."""
    extras: dict[str, np.ndarray] = {}

    def put(name: str, m: int, values: np.ndarray) -> None:
        if name not in extras:
            extras[name] = np.full((*empty.shape, values.shape[-1]), np.nan)
        extras[name][:, :, m] = values.swapaxes(0, 1)

    chooses = len(empty.systems) < empty.shape[0] and "axes" not in empty.description
    for m, request in enumerate(requests):
        for key, table in () if request.measure._is_centred else empty.tables.items():
            subsets = table.size if table.recipe else table.rows(0, table.count)
            for part, values in levels_of(request, subsets, table.title == SUBSETS)._asdict().items():
                if values is not None:
                    put(level_name(part, key), m, values)
        if chooses and (luck := luck_of(request)) is not None:
            put(LUCK, m, luck)
    return extras


def optimism_of(request: Request, merits: np.ndarray) -> np.ndarray:
    """For each reference, what choosing among the layers adds, from their merits [layers, references]."""
    if len(merits) == 1 or (luck := luck_of(request)) is None:
        return np.zeros(merits.shape[1])
    is_centred = debiased_at(request.measure, request.n)
    slope = 1 if is_centred else line_of(request, np.arange(request.n)[None]).slope
    return optimism(merits, (slope * luck).swapaxes(0, 1))
