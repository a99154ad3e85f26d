"""Recordings to vowel tokens and formants, and the default protocol for comparing systems with them."""

from rsajax.speech._collect import collect_tokens
from rsajax.speech._formants import Tracker
from rsajax.speech._protocol import MEASURES, PROTOCOL, bark

__all__ = ["MEASURES", "PROTOCOL", "Tracker", "bark", "collect_tokens"]
