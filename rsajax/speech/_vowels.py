"""Which phone labels are vowels."""

import re
import unicodedata
from collections.abc import Iterable

ARPABET = re.compile(r"(AA|AE|AH|AO|AW|AXR?|AY|EH|ER|EY|IH|IX|IY|OW|OY|UH|UW|UX)[012]?", re.IGNORECASE)
IPA_VOWELS = frozenset("iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒɚɝᵻᵿ")
GLIDES = frozenset("jw")  # as the end of a diphthong, which is how the Montreal Forced Aligner writes one
NON_SYLLABIC = frozenset("\u032f\u0311")


def _is_ipa_vowel(label: str) -> bool:
    """Vowel letters with any marks of length, tone or quality, of which one at least is syllabic."""
    signs = unicodedata.normalize("NFD", label)
    letters = [
        sign for sign in signs if unicodedata.category(sign) in ("Ll", "Lu", "Lo") or sign in IPA_VOWELS
    ]
    if not letters or letters[0] not in IPA_VOWELS or not set(letters) <= IPA_VOWELS | GLIDES or "<" in label:
        return False
    return sum(sign in IPA_VOWELS for sign in letters) > sum(sign in NON_SYLLABIC for sign in signs)


def vowels_among(labels: Iterable[str]) -> set[str]:
    """The vowels among one file's labels. The alphabet is judged on them all: y is a vowel only in IPA."""
    distinct = set(labels)
    arpabet = {label for label in distinct if ARPABET.fullmatch(label)}
    ipa = {label for label in distinct if _is_ipa_vowel(label)}
    only_ipa = ipa - arpabet - {"y"}
    return arpabet if arpabet and len(arpabet - ipa) >= len(only_ipa) else ipa
