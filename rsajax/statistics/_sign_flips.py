"""Whether subjects' effects are above 0 in a map (Nichols and Holmes 2002; Maris and Oostenveld 2007)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from rsajax.backends._digest import TIE
from rsajax.sampling._draws import draw_signs
from rsajax.statistics._tests import corrected_p

BLOCK_VALUES = 2**21


def _clusters(t: np.ndarray, above: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cluster of each place that is above the threshold, and each cluster's sum of t."""
    ends = (np.cumsum(above) - 1)[edges[:, above[edges[0]] & above[edges[1]]]]
    graph = sparse.coo_array((np.ones(ends.shape[1], bool), ends), (int(above.sum()),) * 2)
    labels = connected_components(graph, directed=False)[1] if above.any() else np.empty(0, int)
    return labels, np.bincount(labels, t[above])


def sign_flip_test(
    effects: np.ndarray, flips: int, seed: np.ndarray, adjacency: sparse.csr_array | None, threshold: float
) -> dict[str, np.ndarray]:
    """Test effects [subjects, places] by their t statistic. A subject's NaN is left out at that place."""
    signs, counts = draw_signs(seed, len(effects), flips), np.sum(~np.isnan(effects), axis=0)
    effects = np.nan_to_num(effects)
    lengths = np.where(counts > 1, np.sqrt(counts * np.sum(effects**2, axis=0)), np.nan)
    units = effects / np.where(lengths == 0, 1, lengths)

    def statistics() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Flips leave the sum of squares as it is, so t rises with this cosine, whose ties are plain."""
        for block in np.array_split(signs, max(1, min(len(signs), len(signs) * len(counts) // BLOCK_VALUES))):
            cosines = block @ units
            yield cosines, cosines * np.sqrt((counts - 1) / np.maximum(1 - cosines**2, TIE))

    cosine, observed = (batch[0] for batch in next(statistics()))
    reached, maxima = np.zeros(len(counts)), []
    critical = stdtrit(np.maximum(counts - 1, 1), 1 - np.clip(threshold, 1e-15, 0.5))
    edges = None if adjacency is None else np.array(sparse.triu(adjacency + adjacency.T, 1).coords)
    for cosines, t in statistics():
        reached += np.sum(cosines >= cosine - TIE, axis=0)
        if edges is None:
            maxima += np.fmax.reduce(t, axis=1, initial=-np.inf).tolist()
        else:
            maxima += [_clusters(t_map, t_map > critical, edges)[1].max(initial=0) for t_map in t]
    table = {"p": np.where(np.isnan(observed), np.nan, reached / len(signs))}
    if edges is None:
        return table | {"p_corrected": corrected_p(observed, maxima)}
    labels, masses = _clusters(observed, above := observed > critical, edges)
    mass, cluster = 0 * observed, np.zeros(len(counts), int)
    mass[above], cluster[above] = masses[labels], 1 + np.argsort(np.argsort(-masses, kind="stable"))[labels]
    return table | {"p_corrected": corrected_p(mass, maxima), "cluster": cluster}
