"""A seeded slice of the calibration grid. Its worlds are synthetic."""

import pytest

from experiments.calibration import EFFECTS, MEASURES, NULLS, found_share

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.parametrize(
    ("world", "measure", "studies"),
    [
        ("evaluate: unrelated models, 4 and 300 wide", "CKA", 20),
        ("evaluate: wide noise beats a related model", "Procrustes", 20),
        ("sweep: unrelated models, 4 and 300 wide", "Procrustes", 40),
        ("sweep: 25 equal layers against 1", "Procrustes", 60),
        ("sweep: 6 named speakers", "Procrustes", 60),
        ("permutations: 5 to 200 tokens a category", "RSA", 100),
        ("pairwise: the best of 16 unrelated cells", "CKA", 60),
        ("searchlight: 6 subjects, 48 spheres of noise", "CKA", 40),
    ],
)
def test_few_findings_where_there_is_nothing_to_find(world, measure, studies):
    assert found_share(NULLS[world], MEASURES[measure], studies) <= 0.1


@pytest.mark.parametrize("world", [name for name in EFFECTS if "wide noise" not in name])
def test_real_effects_are_still_found(world):
    assert found_share(EFFECTS[world], MEASURES["CKA"], 20) >= 0.25
