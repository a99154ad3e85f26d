"""Recordings to vowel tokens and formants, and the default protocol for comparing systems with them."""

from rsajax.speech._aligner import align
from rsajax.speech._collect import collect_tokens
from rsajax.speech._domain import MEASURES, PROTOCOL, bark, mel
from rsajax.speech._formants import Tracker
from rsajax.speech._grouping import grouping
from rsajax.speech._vowels import Vowels

__all__ = ["MEASURES", "PROTOCOL", "Tracker", "Vowels", "align", "bark", "collect_tokens", "grouping", "mel"]
