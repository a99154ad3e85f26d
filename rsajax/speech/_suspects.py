"""What looks wrong among measured tokens. A tracker can be wrong in the same way every time."""

import pandas as pd

# For classes of vowels: a formant, and the range in Hz that holds for men, women and children.
EXPECTED = (
    ("front", "iyɪʏeɛ", "f2", 1300, 4000),
    ("back", "uʊoɔɒ", "f2", 0, 1950),
    ("close", "iyɨʉɯu", "f1", 0, 650),
    ("open", "aɶɑæ", "f1", 420, 1500),
)
FEWEST, MOST_ODD = 5, 1 / 3  # tokens of a category, and the share of them that may be out of range
FEWEST_VOWELS, LEAST_PROMINENCE = 20, 0.65  # for a recording; a prominence of 0.5 is chance


def mistracked(tokens: pd.DataFrame) -> dict[tuple[str, str], str]:
    """Categories, by language and label, whose formants often fail or do not suit their vowel."""
    found = {}
    for key, category in tokens.groupby(["language", "label"]):
        odd = {"have no formants": category[["f1", "f2"]].isna().any(axis=1)}
        for kind, vowels, formant, low, high in EXPECTED:
            if category["quality"].iloc[0] in set(vowels):
                odd[f"have {formant.upper()} under {low} Hz, in a {kind} vowel"] = category[formant] < low
                odd[f"have {formant.upper()} over {high} Hz, in a {kind} vowel"] = category[formant] > high
        fault, marked = max(odd.items(), key=lambda item: item[1].sum())
        if len(category) >= FEWEST and marked.mean() > MOST_ODD:
            found[key] = f"{marked.sum()} of {len(category)} tokens {fault}".replace("a open", "an open")
    return found


def misaligned(tokens: pd.DataFrame) -> list[str]:
    """Recordings whose vowels are hardly louder than the rest, which suggests a wrong alignment."""
    prominence = tokens.groupby("audio")["prominence"].agg(["mean", "count"])
    is_quiet = (prominence["count"] >= FEWEST_VOWELS) & (prominence["mean"] < LEAST_PROMINENCE)
    return prominence.index[is_quiet].tolist()
