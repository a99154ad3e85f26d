"""What a domain knows about its tokens, and how a store finds its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name

import pandas as pd

from rsajax.inputs._protocol import Protocol
from rsajax.measures._measure import Measure
from rsajax.measures._names import DEFAULT_MEASURES

# By a key of `tokens.attrs` that only its stores have. They are named, since they build on this package.
DOMAINS = {
    "tracker": "rsajax.speech._domain:SPEECH",
    "select": "rsajax.speech._domain:SEGMENTS",
    "texts": "rsajax.text._collect:TEXTS",
    "factors": "rsajax.vision._collect:IMAGES",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Domain:
    """The defaults are those of a user's own files, of which nothing is known."""

    name: str = "files"

    # Of its stores.
    medium: str = ""  # that of the encoders which take its files
    command: str = ""  # which writes its tokens
    file: str = ""  # the column with each token's file
    cluster: str = ""  # the column that `clusters="speaker"` stands for; "recording" is the file
    inline: bool = False  # whether that column has the content itself, rather than a file's name
    timed: bool = False  # whether a token has a start and an end
    reference: str = "reference"  # what its reference is called
    columns: Callable[[pd.DataFrame], list[str]] = lambda tokens: []  # of the reference, by default
    tables: Mapping[str, Callable[[pd.DataFrame], pd.DataFrame]] = field(default_factory=dict)  # by label
    usual_table: Callable[[pd.DataFrame], str | None] = lambda tokens: (
        None
    )  # that is the reference by default
    admit: Callable[[pd.DataFrame, bool], pd.DataFrame] = lambda tokens, diphthongs: tokens
    normalise: Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame] | None = None  # the reference, by tokens

    # Of its sweeps and studies.
    group: str = "data set"  # what the `language` column holds
    baseline: str = ""  # the encoder that a study adds
    protocol: Protocol = field(default_factory=Protocol)
    measures: Mapping[str, Measure] = field(default_factory=lambda: DEFAULT_MEASURES)
    scales: Mapping[str, Callable | None] = field(default_factory=dict)  # for a reference that is positive
    groupings: Mapping[str, list[str]] = field(default_factory=dict)  # each as its steps
    suspects: Callable[[pd.DataFrame], dict] | None = None  # to mark on its vowel chart, if it has one

    def against(self, reference: str) -> "Domain":
        """With another reference than its own, to which none of its own's conventions apply."""
        protocol = Protocol(min_tokens=self.protocol.min_tokens)
        return replace(self, reference=reference, protocol=protocol, scales={}, suspects=None)


FILES = Domain()


def domain_of(tokens: pd.DataFrame) -> Domain:
    """Of a store's tokens."""
    for key, name in DOMAINS.items():
        if key in tokens.attrs:
            return resolve_name(name)
    raise ValueError("the store's tokens are damaged, or of a kind that this rsajax does not know")


def every_scale() -> dict[str, Callable | None]:
    """A study of files may ask for any domain's."""
    return {name: scale for domain in DOMAINS.values() for name, scale in resolve_name(domain).scales.items()}
