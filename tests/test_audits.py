"""The known figures of the 92 images, from which the audits start; and one script's short cut."""

import numpy as np
import pytest

import rsajax
from experiments.audits import ceilings
from experiments.audits import data as files


@pytest.fixture(scope="module")
def folder(data):
    return data / "rdm92"


def test_monkey_and_human_it_agree_most_within_the_animate_images(folder):
    (monkey, human), strata = files.monkey_and_human(folder), files.stimuli(folder)["animacy"].to_numpy()
    found = rsajax.evaluate(monkey, human, rsajax.RSA(statistic="pearson"), over="conditions", strata=strata)
    within = found.by_stratum().query("inventory == 'within'").set_index("stratum")["score"]
    assert found.scores()["score"][0] == pytest.approx(0.491, abs=5e-4)
    assert within.to_dict() == pytest.approx({"animate": 0.513, "inanimate": 0.201}, abs=5e-4)


def test_judgements_match_human_it(folder):
    judgements = rsajax.RDM(files.people(folder)["judgements"].distances.mean(axis=0))
    assert rsajax.rsa(judgements, files.monkey_and_human(folder)[1]) == pytest.approx(0.392, abs=5e-4)


@pytest.mark.parametrize(("region", "ceiling"), [("EVC", 0.1589), ("IT", 0.3075)])
def test_the_ceilings_of_algonauts(folder, region, ceiling):
    """As in its scoring script: the mean square of each subject's Spearman with the mean of all."""
    people = files.people(folder)[region]
    scores = rsajax.rsa(people, rsajax.RDM(people.distances.mean(axis=0)))
    assert np.mean(scores**2) == pytest.approx(ceiling, abs=5e-5)


def test_the_quick_dual_bootstrap_gives_the_p_of_rsatoolbox():
    ours, theirs = ceilings.on_the_same_draws()
    assert ours == pytest.approx(theirs, rel=1e-9)
