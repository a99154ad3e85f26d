"""The distinctive features of phones, from PanPhon (Mortensen et al. 2016)."""

import re
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from rsajax.speech._grouping import grouping
from rsajax.speech._vowels import detected_alphabet, qualities

ARPABET = {
    "CH": "tʃ", "DH": "ð", "DX": "ɾ", "EL": "l̩", "EM": "m̩", "EN": "n̩", "ENG": "ŋ̍", "HH": "h", "HV": "ɦ",
    "JH": "dʒ", "NG": "ŋ", "NX": "ɾ̃", "Q": "ʔ", "R": "ɹ", "SH": "ʃ", "TH": "θ", "WH": "ʍ", "Y": "j",
    "ZH": "ʒ",
}  # fmt: skip
RESPELLED = str.maketrans(
    {"g": "ɡ", "ɝ": "ɜ˞", "ɚ": "ə˞", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "͜": "͡", ":": "ː"}
)
AFFRICATE = re.compile("^([td])(?=[szʃʒɕʑʂʐɬɮ])")


@cache
def _panphon() -> tuple[Any, Any]:
    try:
        from panphon import FeatureTable
        from panphon.xsampa import XSampa
    except ImportError:
        raise ValueError("phonological features need PanPhon; run `pip install panphon`") from None
    return FeatureTable(), XSampa()


def in_ipa(label: str, alphabet: str) -> str:
    """Without stress and tone. A label that is no phone of the alphabet gives nothing."""
    bare = grouping("stress", "tone")(label)
    if alphabet == "arpabet":
        bare = qualities(label, alphabet) or ARPABET.get(bare.upper(), bare.lower() * (len(bare) == 1))
    elif alphabet == "sampa":
        pieces = _panphon()[1].xs_regex.findall(bare)
        bare = _panphon()[1].convert(bare) * ("".join(pieces) == bare)
    return AFFRICATE.sub("\\1͡", bare.translate(RESPELLED))


def phonological_features(tokens: pd.DataFrame) -> pd.DataFrame:
    """A row for each label that PanPhon knows, of +1, −1 and 0. A diphthong is the mean of its parts."""
    table, counts, rows = _panphon()[0], Counter(tokens["label"]), {}
    alphabet = tokens.attrs.get("alphabets", {}).get(tokens["language"].iloc[0]) or detected_alphabet(counts)
    for label in counts:
        if (ipa := in_ipa(label, alphabet)) and table.validate_word(ipa):
            rows[label] = np.mean(table.word_to_vector_list(ipa, numeric=True), axis=0)
    return pd.DataFrame.from_dict(rows, "index", float, table.names)
