"""What docs/measures.md says of other tools, against the values that their code gave.

The file of values names each repository's commit, and each call.
"""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist, cosine

import rsajax as r
from tests.measures.cited import centred, neighbours

pytestmark = pytest.mark.filterwarnings("ignore:.*give it a `rank`")
OVERFULL = {"wide", "n_under_p_plus_q"}  # their spans must meet, so rsajax gives NaN


def sides(seed, n, p, q, shift, dead):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, 4))
    x, y = (
        (shared @ rng.normal(size=(4, d)) + rng.normal(size=(n, d))) * decay ** np.minimum(np.arange(d), 12)
        + shift * rng.normal(size=d)
        for d, decay in ((p, 0.7), (q, 0.8))
    )
    x[:, p - dead :] = 0
    return x, y


def overlap_over_width(x, y):
    return r.EigenspaceOverlap()(x, y) * max(map(np.linalg.matrix_rank, (x, y))) / max(x.shape[1], y.shape[1])


def second_order_of_distances(x, y):
    a, b = (cdist(side, side, "cosine") for side in (x, y))
    near = ([*{*p, *q}] for p, q in zip(*(neighbours(side, 10, "cosine") for side in (x, y)), strict=True))
    return np.mean([1 - cosine(a[i, either], b[i, either]) for i, either in enumerate(near)])


def pwcca_without_whitening(x, y):
    """The canonical weights of the whitened x are applied to x as it is, and x is not centred."""
    (u, _, a), (v, _, b) = (np.linalg.svd(centred(side), full_matrices=False) for side in (x, y))
    turn, correlations, _ = np.linalg.svd((u @ a).T @ v @ b)
    directions = np.linalg.qr(centred(x) @ turn + x.mean(axis=0)).Q
    return np.average(correlations, weights=abs(directions.T @ x).sum(axis=1))


# By the peer's call: what equals it, to what tolerance, and the cases that the manual excepts.
# The looser tolerances are for the peer's float32, or the small constants that it adds.
EQUALS = {
    "Rr.representational_similarity_analysis(x,y,'nd')": (r.RSA(distance="correlation"), 1e-11, ()),
    "Rr.representational_similarity_analysis(x,y,'nd',inner='euclidean')": (r.RSA(), 1e-11, ()),
    "Rk.centered_kernel_alignment(x,y,'nd')": (r.CKA(), 1e-11, ()),
    "Rd.distance_correlation(x,y,'nd')": (r.DistanceCorrelation(), 1e-11, ()),
    "Rc.svcca(x,y,'nd')": (r.SVCCA(rank=1), 1e-9, ()),
    "resi_svcca_unit(x,y)": (r.SVCCA(rank=None), 1e-8, ()),
    "Rc.pwcca(x,y,'nd')": (pwcca_without_whitening, 1e-11, {"x_wide", "dead_units", *OVERFULL}),
    "Rl.linear_reg(x,y,'nd')": (lambda x, y: r.LinearRegression()(y, x), 1e-11, {"wide"}),
    "Re.eigenspace_overlap_score(x,y,'nd')": (overlap_over_width, 1e-11, OVERFULL),
    "Rg.gulp(x,y,'nd')": (lambda x, y: r.GULP(ridge=0)(x, y) ** 2, 1e-11, {"wide"}),
    "Rp.procrustes_size_and_shape_distance(x,y,'nd')": (r.Bures(), 1e-11, ()),
    "Rp.orthogonal_procrustes_centered_and_normalized(x,y,'nd')": (r.Bures(normalize=True), 1e-11, ()),
    "Rp.orthogonal_angular_shape_metric_centered(x,y,'nd')": (r.ShapeMetric(), 1e-11, ()),
    "Rm.hard_correlation_match(x,y,'nd')": (r.PermutationMatching(), 1e-11, ()),
    "Rp.permutation_procrustes(c(x),c(y),'nd')": (r.PermutationMatching(metric=True), 1e-11, ()),
    "Rn.jaccard_similarity(x,y,'nd',n_jobs=1)": (r.Jaccard(k=10, distance="cosine"), 1e-11, ()),
    "Rn.rank_similarity(x,y,'nd',n_jobs=1)": (r.RankSimilarity(k=10, distance="cosine"), 1e-11, ()),
    "Rn.second_order_cosine_similarity(x,y,'nd',n_jobs_neighbors=1)": (second_order_of_distances, 1e-11, ()),
    "LinearMetric(alpha=1).fit_score(x,y)": (r.ShapeMetric(alpha=1), 1e-11, ()),
    "LinearMetric(alpha=0.5).fit_score(x,y)": (r.ShapeMetric(alpha=0.5), 1e-11, ()),
    "LinearMetric(alpha=0).fit_score(x,y)": (r.ShapeMetric(alpha=0), 1e-11, ()),
    "PermutationMetric(score_method='euclidean').fit_score(x,y)": (
        r.PermutationMatching(metric=True),
        1e-11,
        (),
    ),
    "P.unbiased_cka(T(x),T(y))": (r.CKA(debiased=True), 1e-7, ()),
    "P.mutual_knn(unit(x),unit(y),10)": (r.MutualKNN(k=10, distance="cosine"), 1e-7, ()),
    "P.cknna(unit(x),unit(y),10)": (r.CKNNA(k=10), 1e-5, ()),
    "tutorial(x,y,4)": (r.SVCCA(rank=4, variance=1), 1e-9, ()),
    "np.mean(cca_core.get_cca_similarity(x.T,y.T,epsilon=1e-14,verbose=False)['cca_coef1'])": (
        r.CCA(),
        1e-10,
        OVERFULL,
    ),
    "G.predictor_dist(g(x),g(y),lmbda=0.01)": (lambda x, y: r.GULP()(x, y) ** 2, 1e-11, {"wide"}),
    "ding(x,y)": (r.PWCCA(), 1e-11, {"x_wide", *OVERFULL}),
}


@pytest.fixture(scope="module")
def peers(data):
    return json.loads((data / "expected/peer_measures.json").read_text("utf-8"))


@pytest.mark.parametrize("call", EQUALS)
def test_a_peer_gives_what_the_manual_says(call, peers):
    measure, tolerance, unscored = EQUALS[call]
    values = next(row["peer_values"] for row in peers["rows"] if row["peer"] == call)
    cases = {case: recipe for case, recipe in peers["cases"].items() if case not in unscored}
    found = {case: float(measure(*sides(*recipe))) for case, recipe in cases.items()}
    assert found == pytest.approx({case: values[case] for case in cases}, rel=0, abs=tolerance)
