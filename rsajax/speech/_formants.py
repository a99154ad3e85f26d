"""F1 and F2 by Praat's Burg tracker, on the recipe of Chodroff et al. (2024)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsajax.data._audio import read_audio

LOW_VOICE_F0, LOW_VOICE_CEILING, HIGH_VOICE_CEILING = 160.0, 5000.0, 5500.0
OVERHANG = 0.05  # seconds by which an aligner's rounding may take a token past the audio


@dataclass(frozen=True, kw_only=True)
class Tracker:
    """Settings of the formant tracker.

    ceiling: in Hz. None takes 5000 for a recording whose mean F0 is under 160 Hz, and 5500 otherwise.
    formants: how many to look for below the ceiling.
    window: in seconds.
    pre_emphasis: the frequency in Hz from which it applies.
    """

    ceiling: float | None = None
    formants: float = 5
    window: float = 0.025
    pre_emphasis: float = 50

    def __post_init__(self) -> None:
        limits = {
            "ceiling": (1000, 20_000),
            "formants": (2, 10),
            "window": (0.002, 0.2),
            "pre_emphasis": (1, 1000),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            if value is None and name == "ceiling":
                continue
            if not isinstance(value, int | float | np.number) or not low <= value <= high:
                raise ValueError(f"the tracker's {name} must be from {low} to {high}, not {value!r}")
            object.__setattr__(self, name, float(value))  # so that 5 and 5.0 share a cache entry


def measure(audio: Path, spans: np.ndarray, tracker: Tracker) -> np.ndarray:
    """[tokens, 3]: F1 and F2 at the midpoint of each (start, end), NaN if none is found, and the ceiling."""
    import parselmouth

    samples, rate = read_audio(audio)
    duration = len(samples) / rate
    if spans.max() > duration + OVERHANG:
        raise ValueError(
            f"its alignment has a vowel at {spans.max():.2f} s, but the audio ends at {duration:.2f} s"
        )
    if duration < 3 * tracker.window:
        raise ValueError(f"at {duration:.3f} s the audio is too short to track formants")
    try:
        sound = parselmouth.Sound(samples, sampling_frequency=rate)
        ceiling = tracker.ceiling
        if ceiling is None:
            mean_f0 = parselmouth.praat.call(sound.to_pitch(), "Get mean", 0, 0, "Hertz")
            ceiling = LOW_VOICE_CEILING if mean_f0 < LOW_VOICE_F0 else HIGH_VOICE_CEILING
        track = sound.to_formant_burg(
            max_number_of_formants=tracker.formants,
            maximum_formant=ceiling,
            window_length=tracker.window,
            pre_emphasis_from=tracker.pre_emphasis,
        )
    except parselmouth.PraatError as error:
        raise ValueError(f"Praat cannot analyse it: {' '.join(str(error).split())}") from None
    return np.array(
        [[track.get_value_at_time(1, t), track.get_value_at_time(2, t), ceiling] for t in spans.mean(1)]
    )
