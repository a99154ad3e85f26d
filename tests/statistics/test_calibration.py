"""A seeded slice of the calibration grid. Its worlds are synthetic."""

import pytest

from experiments import strata_worlds
from experiments.calibration import EFFECTS, INTERVALS, MEASURES, NULLS, share

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.parametrize(
    ("world", "measure", "studies"),
    [
        ("evaluate: unrelated models, 4 and 300 wide", "CKA", 30),
        ("evaluate: the true model is under the ceiling", "CKA", 10),
        ("sweep: unrelated models, 4 and 300 wide", "Procrustes", 40),
        ("sweep: equal true scores, 4 and 60 wide, 60 conditions", "Procrustes", 20),
        ("sweep: 25 equal layers against 1", "Procrustes", 60),
        ("sweep: 6 named speakers", "Procrustes", 60),
        ("sweep: token noise 4 against 0.5", "Procrustes", 40),
        ("sweep: the same, with that noise in 4 dimensions", "RSA", 60),
        ("permutations: 5 to 200 tokens a category", "RSA", 100),
        ("pairwise: the best of 16 unrelated cells", "CKA", 60),
        ("searchlight: 6 subjects, 48 spheres of noise", "CKA", 40),
    ],
)
def test_few_findings_where_there_is_nothing_to_find(world, measure, studies):
    assert share(NULLS[world], MEASURES[measure], studies) <= 0.1


def test_a_procrustes_interval_covers_the_truth_under_heavy_noise():
    assert share(INTERVALS["sweep: a score, token noise 4"], MEASURES["Procrustes"], 40) >= 0.9


@pytest.mark.parametrize("world", INTERVALS)
def test_intervals_cover_the_truth(world):
    assert share(INTERVALS[world], MEASURES["RSA"], 40) >= 0.875


@pytest.mark.parametrize("world", [world for world in EFFECTS if world not in strata_worlds.EFFECTS])
def test_real_effects_are_found(world):
    is_plain = any(words in world for words in ("noise", "high scores"))
    assert share(EFFECTS[world], MEASURES["CKA"], 40) >= (0.6 if is_plain else 0.25)
