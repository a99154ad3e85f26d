"""The inputs and the calls that many.py times. All data are synthetic."""

import os

import numpy as np
from scipy.spatial.distance import pdist

import rsajax

# rsajax imports on first use, and imports are kept off the clock.
NAMES = rsajax.pairwise, rsajax.searchlight
K = 10


def layers(count, n, d):
    """Two models' activations, in float32 as networks give them."""
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((n, 16), np.float32)
    return [
        [
            shared @ rng.standard_normal((16, d), np.float32) / 4
            + rng.standard_normal((n, d), np.float32)
            + 1
            for _ in range(count)
        ]
        for _ in range(2)
    ]


def our_map(xs, ys, debiased):
    return rsajax.pairwise(xs, ys, rsajax.CKA(debiased=debiased), progress=False)


def _centred(x):
    return x - x.mean(axis=0, dtype=float)


def numpy_map(xs, ys, debiased):
    """Each Gram matrix is made once, in place, and the map is one product."""
    n = len(xs[0])
    grams = np.empty((len(xs) + len(ys), n, n))
    for gram, x in zip(grams, map(_centred, [*xs, *ys]), strict=True):
        np.matmul(x, x.T, out=gram)
        if debiased:
            means = -gram.diagonal() / (n - 2)  # of each row, without its diagonal
            means -= means.sum() / (2 * (n - 1))
            gram -= means[:, None]
            gram -= means
            np.fill_diagonal(gram, 0)
    flat = grams.reshape(len(grams), -1)
    norms = np.sqrt([vector @ vector for vector in flat])
    return flat[: len(xs)] @ flat[len(xs) :].T / np.outer(norms[: len(xs)], norms[len(xs) :])


def torch_map(xs, ys, debiased):
    """The package's own steps, but each Gram matrix once. Its `cka_base` would make two for every cell."""
    import ckatorch
    import torch

    def unit(x):
        gram = ckatorch.center_gram_matrix(
            ckatorch.linear_kernel(torch.from_numpy(x).double()), debiased
        ).ravel()
        return gram.div_(gram.norm())

    held = torch.stack([unit(y) for y in ys])
    return torch.stack([held @ unit(x) for x in xs]).numpy()


def our_debiased(xs, ys):
    return rsajax.cka(xs[0], ys[0], debiased=True)


def numpy_debiased(xs, ys):
    x, y, n = _centred(xs[0]), _centred(ys[0]), len(xs[0])

    def hsic(a, b):
        k, m = np.einsum("ij,ij->i", a, a), np.einsum("ij,ij->i", b, b)
        return np.sum((a.T @ b) ** 2) - n / (n - 2) * k @ m + k.sum() * m.sum() / ((n - 1) * (n - 2))

    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


def our_neighbours(xs, ys):
    return rsajax.MutualKNN(k=K)(xs[0], ys[0])


def numpy_neighbours(xs, ys):
    def nearest(x):
        halves, step, found = np.einsum("ij,ij->i", x, x) / 2, 25_000_000 // len(x), []
        for start in range(0, len(x), step):
            apart = x[start : start + step] @ x.T
            np.subtract(halves, apart, out=apart)
            np.fill_diagonal(apart[:, start:], np.inf)
            found.append(np.argpartition(apart, K - 1, axis=1)[:, :K].copy())
        return np.vstack(found)

    a, b = nearest(_centred(xs[0])), nearest(_centred(ys[0]))
    return np.sum(a[:, :, None] == b[:, None]) / a.size


def classes(d, count, items):
    (x,), (y,) = layers(1, 100 * items, d)
    rng, labels = np.random.default_rng(1), np.arange(100).repeat(items)
    x, y = (means + rng.standard_normal((100, d), np.float32)[labels] for means in (x, y))
    return x, y, labels, rsajax.sample_subsets(100, size=10, count=count)


def our_classes(x, y, labels, subsets):
    result = rsajax.sweep(
        rsajax.Tokens(x, labels),
        rsajax.Tokens(y, labels),
        measures=["cka"],
        protocol=rsajax.Protocol(aggregate=None),
        sizes=[10],
        subsets=len(subsets),
        progress=False,
    )
    return result.to_frame().query("n_conditions == 10")["score"]


def numpy_classes(x, y, labels, subsets):
    """By features or by Gram matrices, whichever are the smaller."""
    x, y = (side.astype(float).reshape(100, -1, side.shape[1]) for side in (x, y))
    scores = []
    for subset in subsets:
        a, b = (_centred(side[subset].reshape(-1, side.shape[2])) for side in (x, y))
        if a.shape[1] < len(a):
            crossed, k, m = np.sum((a.T @ b) ** 2), a.T @ a, b.T @ b
        else:
            crossed = np.vdot(k := a @ a.T, m := b @ b.T)
        scores.append(crossed / np.sqrt(np.vdot(k, k) * np.vdot(m, m)))
    return scores


def volume(centres):
    """A ball of so many voxels, with the spheres that rsatoolbox makes: those under 3 voxels away."""
    side = int(1.3 * centres ** (1 / 3)) + 2
    apart = np.linalg.norm(np.indices((side,) * 3).reshape(3, -1).T - side / 2.01, axis=1)
    mask = np.isin(np.arange(side**3), np.argsort(apart)[:centres]).reshape((side,) * 3)
    spheres, rng = rsajax.spheres(mask, 2.99), np.random.default_rng(0)
    neighbours = np.split(spheres.indices, spheres.indptr[1:-1])
    return rng.normal(size=(92, centres)), neighbours, pdist(rng.normal(size=(92, 5)))


def our_searchlight(data, neighbours, model):
    measure = rsajax.RSA(distance="correlation")
    return rsajax.searchlight(data, neighbours, rsajax.RDM(model), measure, progress=False)["score"]


def rsatoolbox_searchlight(data, neighbours, model):
    """As in its own tutorial, on all cores."""
    from rsatoolbox.inference import eval_fixed
    from rsatoolbox.model import ModelFixed
    from rsatoolbox.util import searchlight

    rdms = searchlight.get_searchlight_RDMs(data, np.arange(len(neighbours)), neighbours, np.arange(92))
    found = searchlight.evaluate_models_searchlight(
        rdms, ModelFixed("model", model), eval_fixed, method="spearman", n_jobs=os.cpu_count()
    )
    return [result.evaluations.item() for result in found]
