"""Other ways to RSA and CKA without repeats, with the signature of the functions in baselines.py."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import rankdata
from rsatoolbox.rdm import RDMs, compare
from scipy.spatial.distance import pdist, squareform

from rsajax.doctor._pytorch import batched_scores


def squares(case, systems):
    """[systems, n, n]: what the measure reads."""
    return np.stack(
        [squareform(pdist(x, case.distance if case.measure == "RSA" else "sqeuclidean")) for x in systems]
    )


def _reference_squares(y, standardized, xp):
    terms = (y[..., :, None, :] - y[..., None, :, :]) ** 2
    return (terms / xp.var(y, -2)[..., None, None, :] if standardized else terms).sum(-1)


def rsatoolbox(case, systems, reference, subsets):
    """Systems stacked, and a loop over subsets."""
    rdms, method = RDMs(squares(case, systems)), "spearman" if case.measure == "RSA" else "cosine_cov"
    references = (RDMs(_reference_squares(reference[rows], case.standardized, np)[None]) for rows in subsets)
    pairs = zip(subsets, references, strict=True)
    return np.hstack([compare(rdms.subset_pattern("index", rows), target, method) for rows, target in pairs])


def _cosine(a, b):
    return (a * b).sum(-1) / ((a * a).sum(-1) * (b * b).sum(-1)) ** 0.5


def _prepared(case, d, ranks):
    if case.measure == "RSA":
        i, j = np.triu_indices(case.size, 1)
        return ranks(d[..., i, j]) - (len(i) + 1) / 2
    d = d - d.mean(-1)[..., None]
    return (d - d.mean(-2)[..., None, :]).reshape(*d.shape[:-2], -1)


@partial(jax.jit, static_argnames="case")
def _vmapped(case, distances, reference, subsets):
    def score(rows):
        sides = distances[:, rows[:, None], rows], _reference_squares(reference[rows], case.standardized, jnp)
        return _cosine(*(_prepared(case, d, partial(rankdata, axis=-1)) for d in sides))

    return jax.vmap(score, out_axes=1)(subsets)


def plain_vmap(case, systems, reference, subsets):
    step = max(1, 2 ** (19 if jax.default_backend() == "cpu" else 24) // (case.systems * case.size**2))
    padded = np.pad(subsets, ((0, -len(subsets) % step), (0, 0)), "edge").reshape(-1, step, case.size)
    with jax.enable_x64(True):
        distances = jnp.asarray(squares(case, systems))
        return np.hstack([_vmapped(case, distances, reference, rows) for rows in padded])[:, : len(subsets)]


def pytorch(case, systems, reference, subsets, device):
    distances = squares(case, systems)
    scores = batched_scores(case.measure.lower(), distances, reference, subsets, case.standardized, device)
    return scores.cpu().numpy()
