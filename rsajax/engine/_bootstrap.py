"""Bootstrap draws of tokens, and the interval they give."""

from dataclasses import KW_ONLY, dataclass
from statistics import NormalDist

import jax
import numpy as np
from jax import Array

from rsajax.engine._random import name_words, random_word
from rsajax.measures._checks import check_integer, check_option
from rsajax.measures._precision import float64

Z95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Bootstrap:
    """`draws` resamplings of the tokens within each category, with replacement."""

    draws: int
    _: KW_ONLY
    over: str = "tokens"

    def __post_init__(self) -> None:
        check_integer("draws", self.draws, 1)
        check_option("value of over", self.over, ("tokens",))


def draw_tokens(seed: np.ndarray, labels: np.ndarray, counts: np.ndarray, draws: range) -> list[np.ndarray]:
    """For each category, which of its tokens each draw takes, [draws, tokens]. Draw 0 takes each once.

    The choice depends on the category's label and count alone. So sides with the same tokens are
    resampled together, and admitting another category changes nothing.
    """
    slots = np.concatenate([np.arange(count, dtype=np.uint32) for count in counts])
    picks = np.tile(slots.astype(np.int64), (len(draws), 1))
    if draws.stop > 1:
        names = np.repeat([name_words(f"tokens/{label}") for label in labels], counts, axis=0)
        with float64():
            words = np.asarray(_words(seed, names, np.array(draws, np.uint32), slots))
        drawn = np.array(draws) > 0
        picks[drawn] = words[drawn] % np.repeat(counts, counts)
    return np.split(picks, np.cumsum(counts)[:-1], axis=1)


@jax.jit
def _words(seed: Array, names: Array, draws: Array, slots: Array) -> Array:
    return jax.vmap(jax.vmap(random_word, (None, 0, None, 0)), (None, None, 0, None))(
        seed, names, draws, slots
    )


def interval(observed: float, drawn: np.ndarray) -> tuple[float, float, float]:
    """The bootstrap's bias, and a 95% interval for the value that unlimited tokens would give.

    Token noise biases a score, and drawing tokens adds that noise a second time, so percentiles of
    the draws sit on the wrong side. This is the normal interval, stretched to hold its own
    bias-corrected copy.
    """
    drawn = drawn[np.isfinite(drawn)]
    if len(drawn) < 2:
        return np.nan, np.nan, np.nan
    bias, margin = drawn.mean() - observed, Z95 * drawn.std(ddof=1)
    return bias, observed - max(bias, 0) - margin, observed - min(bias, 0) + margin
