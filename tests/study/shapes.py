"""Whole studies of synthetic tokens in several languages, without the recordings that those would take."""

from unittest.mock import patch

import numpy as np

import rsajax
from rsajax.store._domain import Domain
from rsajax.study._inputs import Language, StudyData
from tests.study.planted import World


def language(n, blurs, seed=0):
    """Of n categories. `blurs` gives each system's blur, or a list with that of each of its layers."""
    world = World(n, tokens=6, seed=seed)
    systems = {
        name: world.tokens(np.stack([world.values(world.blurred(amount)) for amount in np.ravel(amounts)]))
        for name, amounts in blurs.items()
    }
    return Language(systems, world.reference, repr([n, blurs, seed]))


def study_of(languages, out, **keys):
    systems = list(next(iter(languages.values())).systems)
    data = StudyData(Domain(group="language"), dict(languages), {name: {} for name in systems})
    files = {"reference": "plane.csv", "systems": dict.fromkeys(systems, "tokens.npy")}
    with patch("rsajax.study._run.from_files", return_value=data):
        return rsajax.study.run(files | {"sizes": [5], "subsets": 150, "draws": 0} | keys, out)


def one_large_language():
    """Only English has subsets of 5. There, a and b are about as good; in the others, a is far better."""
    small = {"a": [0.05, 0.1], "b": 2, "c": 0.6}
    return {
        "Zulu": language(5, small, 1),
        "English": language(9, {"a": [0.5, 0.5], "b": 0.45, "c": 0.5}, 3),
        "Maori": language(4, small, 2),
    }
