"""The methods of an evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from rsajax.report._methods import Methods, Sentence, measure_sentence, protocol_sentences
from rsajax.report._words import counted, listed, span

if TYPE_CHECKING:
    from rsajax.compare._evaluation import Evaluation

KINDS = {"rsa": "RSA", "cka": "CKA", "procrustes": "Procrustes"}


def compared(evaluation: Evaluation) -> str:
    sessions, subjects = len(evaluation._scores.extras["owners"]), len(evaluation.by_subject())
    people = counted(subjects, "subject") + f" ({sessions} sessions)" * (sessions > subjects)
    models, conditions = counted(len(evaluation.systems), "model"), len(evaluation.conditions)
    return f"{models} with {people}, on {conditions:,} conditions"


def _data(evaluation: Evaluation) -> Iterator[Sentence]:
    description, settings = evaluation._description, evaluation._description["settings"]
    yield Sentence(f"We compared {compared(evaluation)}")
    yield Sentence(
        f"The model{'s were' if len(evaluation.systems) > 1 else ' was'} {listed(evaluation.systems)}"
    )
    if left_out := len(settings["left_out"]):
        yield Sentence(f"We left out {counted(left_out, 'other condition')} for lack of data")
    if (
        settings["tokens"]
        and max(settings["tokens"]) > 1
        and (aggregate := settings["protocol"]["aggregate"])
    ):
        first, second = aggregate if isinstance(aggregate, list) else [aggregate] * 2
        yield Sentence(
            f"Repeats of a condition were pooled by their {first} in a model, and their {second} in a subject"
        )
    yield from protocol_sentences(settings["protocol"], "conditions")
    options = dict(description["options"] or {"name": ""})
    options |= {"kind": KINDS.get(options["name"]), "name": evaluation._measure["definition"]}
    options |= {"controls": description["sides"]["control"], "distance": description.get("distances", "")}
    are_rdms = description.get("are_rdms", [None, None])
    yield measure_sentence("The measure was", options, ("a model's", "a subject's"), are_rdms)
    sessions = np.bincount(evaluation._scores.extras["owners"])
    if sessions.max() > 1:
        yield Sentence(f"A subject's score was the mean over their {span(sessions)} sessions")
    if len(sessions) > 1:
        yield Sentence("A model's score was its mean over the subjects")


def _fits(evaluation: Evaluation) -> Iterator[Sentence]:
    if evaluation.fitted:
        tests, folds = (evaluation._scores.extras[name] for name in ("tests", "folds"))
        held = [f"{round(1 / tests.mean())} folds of the conditions"] * (len(tests) > 1)
        held += [f"{len(set(folds))} folds of the subjects"] * (len(set(folds)) > 1)
        text = (
            f"The layer or the weights of {listed(evaluation.fitted)} were fitted by cross-validation over "
        )
        yield Sentence(text + listed(held))
        text = "Every model and the noise ceiling were scored on those same folds"
        are_fixed = len(evaluation.systems) - len(evaluation.fitted) > 1 and len(tests) > 1
        yield Sentence(text + ", but the gap between two fixed models used all the conditions" * are_fixed)


def _inference(evaluation: Evaluation) -> Iterator[Sentence]:
    description, over = evaluation._description, evaluation._description["over"]
    sources = {"subjects": "the spread over subjects", "conditions": "a jackknife over conditions"}
    if evaluation.fitted:
        sources["subjects"] += " (with the fits repeated on bootstrap draws of them)"
    text = f"The 95% intervals and the tests generalise to {listed(f'new {factor}' for factor in over)}"
    yield Sentence(
        text + "".join(f", and speak of these {factor} alone" for factor in sources if factor not in over)
    )
    text = f"Their standard errors came from {listed(sources[factor] for factor in over)}"
    yield Sentence(
        text + ", with the interaction counted once" * (len(over) > 1), ("schutt2023",) * (len(over) > 1)
    )
    if not (evaluation._measure["is_centred"] or description["raw"]):
        how = (
            "by the measure's debiased form"
            if evaluation._measure["debiased_from"]
            else "from shuffled conditions"
        )
        yield Sentence(f"Models were compared above their own chance levels, {how}")
    yield Sentence("Each model was tested against chance, one-sided and without correction")
    if np.isfinite(evaluation.ceiling).all():
        text = "The noise ceiling's lower bound scored each subject against the pool of the others, and its "
        yield Sentence(text + "upper bound against the pool of all", ("nili2014",))
        yield Sentence("Each model was tested against the lower bound, also one-sided and without correction")
    if pairs := len(evaluation.systems) * (len(evaluation.systems) - 1) // 2:
        holm = f", with Holm's correction for the {pairs} pairs" * (pairs > 1)
        yield Sentence(f"Gaps between models were tested two-sided{holm}")
    if strata := [name for name, _ in description.get("strata", ())]:
        yield Sentence(f"We repeated the analysis within and without each of these strata: {listed(strata)}")
        yield Sentence(
            "Each was compared with random subsets of its size, correcting for all strata and models"
        )
    versions, seed = (description["settings"][name] for name in ("versions", "seed"))
    yield Sentence(f"Scores were computed with the seed {seed}, by rsajax {versions['rsajax']}", ("rsajax",))


def evaluation_methods(evaluation: Evaluation) -> Methods:
    return Methods(
        {"Comparison": [*_data(evaluation), *_fits(evaluation)], "Inference": _inference(evaluation)}
    )
