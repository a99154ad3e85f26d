"""How often a searchlight finds something in synthetic noise, and whether it finds a planted region."""

import numpy as np
from scipy.ndimage import gaussian_filter
from simulations import head, show

import rsajax

MAPS, PLANTED_MAPS, CONDITIONS, SHAPE = 400, 40, 12, (6, 6, 6)
SPHERES = rsajax.spheres(np.ones(SHAPE), 1.5)
TOUCHING = rsajax.spheres(np.ones(SHAPE), 1)
REGION = np.all(np.indices(SHAPE) < 3, axis=0).ravel()
TESTS = {
    "one subject, RSA, maximum statistic": (1, "rsa", None),
    "10 subjects, RSA, sign flips": (10, "rsa", None),
    "10 subjects, RSA, cluster mass": (10, "rsa", TOUCHING),
    "10 subjects, CKA, sign flips": (10, "cka", None),
}


def found(rng, strength, subjects, measure, adjacency):
    """The spheres with a corrected p of 0.05 or less. The noise is smooth in space, as in fMRI."""
    model = rng.normal(size=(CONDITIONS, 2))
    noise = gaussian_filter(rng.normal(size=(subjects, CONDITIONS, *SHAPE)), 0.7, axes=(2, 3, 4))
    data = noise.reshape(subjects, CONDITIONS, -1) / noise.std()
    data += strength * REGION * (model @ rng.normal(size=(subjects, 2, len(REGION))))
    options = {"permutations": 199, "adjacency": adjacency, "seed": rng.integers(2**31), "progress": False}
    return (
        rsajax.searchlight(dict(enumerate(data)), SPHERES, model, measure, **options)["p_corrected"] <= 0.05
    )


if __name__ == "__main__":
    head("test", f"of {MAPS} null maps, those with a finding", "of the planted region, the share found")
    for name, test in TESTS.items():
        rng = np.random.default_rng(0)
        errors = [found(rng, 0, *test).any() for _ in range(MAPS)]
        hits = [found(rng, 0.7, *test)[REGION].mean() for _ in range(PLANTED_MAPS)]
        show(name, f"{np.mean(errors):.1%}", f"{np.mean(hits):.0%}")
