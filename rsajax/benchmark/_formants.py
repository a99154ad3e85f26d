"""The task on real data: men, women and children say the same vowels, with vocal tracts of different sizes.

The tables come with Praat. They were measured by Peterson and Barney (1952), by Pols, Tromp and Plomp
(1973) and Van Nierop, Pols and Plomp (1973), and by Weenink (1985).
"""

import io
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from rsajax.benchmark._trials import TaskScore, Trials
from rsajax.speech._domain import bark

TABLES = ("Peterson & Barney 1952", "Pols & Van Nierop 1973", "Weenink 1985")
GROUPS = {"m": "men", "w": "women", "f": "women", "c": "children"}
DRAWS = 1000
Speakers = dict[str, dict[str, np.ndarray]]  # by table and group: [speakers, vowels, F1 to F3], in Bark


def read_table(name: str) -> pd.DataFrame:
    from parselmouth.praat import call

    return pd.read_csv(io.StringIO(call(call(f"Create formant table ({name})"), "List", False)), sep="\t")


def read_speakers() -> Speakers:
    speakers: Speakers = {}
    for name in TABLES:
        table = read_table(name)
        groups = table.get("Type", table["Sex"]).map(GROUPS)
        means = table.groupby([groups, "Speaker", "Vowel"])[["F1", "F2", "F3"]].mean()
        speakers[name] = {
            group: bark(means.loc[group].to_numpy()).reshape(-1, table["Vowel"].nunique(), 3)
            for group in dict.fromkeys(GROUPS.values())
            if group in means.index
        }
    return speakers


def _over_speakers(task: str, case: str, values: np.ndarray, rng: np.random.Generator) -> TaskScore:
    """The mean of [speakers, other speakers], with a percentile interval from drawing both again."""
    first, second = (rng.multinomial(n, np.full(n, 1 / n), DRAWS) / n for n in values.shape)
    draws = np.einsum("di,ij,dj->d", first, values, second)
    return TaskScore(task, case, values.mean(), *np.quantile(draws, [0.025, 0.975]))


def formants(trials: Trials, speakers: Speakers) -> Iterator[TaskScore]:
    """Each speaker against each of another group: the score, and whether swapping two vowels worsens it."""
    for table, groups in speakers.items():
        for (first, x), (second, y) in combinations(groups.items(), 2):
            case = f"{table}: {first} and {second}"
            rng, n = trials.rng(case), x.shape[1]
            orders = np.tile(np.arange(n), (len(x), len(y), 1))
            two = rng.random(orders.shape).argsort()[..., :2]
            np.put_along_axis(orders, two, two[..., ::-1], axis=-1)
            scores = trials.scores(x[:, None], y)
            swapped = trials.scores(x[:, None], np.take_along_axis(y[None], orders[..., None], axis=2))
            yield _over_speakers("formant score", case, scores, rng)
            row = _over_speakers("formant pairing", case, (1 + trials.order(scores, swapped)) / 2, rng)
            yield row.flagged_if(row.low <= 0.5 + 1e-9, "does not notice two swapped vowels")
