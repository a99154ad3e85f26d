"""The study file: its keys, their types and their defaults. All that needs no data is checked here."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from rsajax.arrays._checks import check_integer, check_share, quote
from rsajax.encoders._audio_encoder import LEVEL, checked_level
from rsajax.inputs._protocol import AGGREGATES
from rsajax.io._files import check_size, naming, read_text
from rsajax.io._strata import strata_file
from rsajax.speech._channels import check_channels
from rsajax.speech._corpus import SELECTIONS
from rsajax.speech._formants import Tracker
from rsajax.speech._languages import KINDS
from rsajax.speech._vowels import ALPHABETS
from rsajax.store._domain import every_scale
from rsajax.study._design import ROLES
from rsajax.study._steps import ASKED, OPTIONAL
from rsajax.study._trackers import USUAL

MOST_BYTES, MOST_DRAWS = 2**20, 1000
FILE_KEYS = "file", "kind", "part", "label", "pattern", "columns", "missing", "squared"
WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", dict: "a table"}
# The keys that only some kinds of input can use.
NEEDS = {
    ("corpora",): (
        "models",
        "controls",
        "max_tokens",
        "middle",
        "tier",
        "folders",
        "select",
        "speaker_pattern",
        "speaker_table",
        "speaker",
        "channel",
        "alphabet",
        "ipa",
        "ipa_table",
        "trust_alignments",
        "tracker",
        "level",
    ),
    ("corpora", "stores"): (
        "languages",
        "columns",
        "group",
        "diphthongs",
        "clusters",
        "category",
        "where",
        "trackers",
        "normalize",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Study:
    """docs/study.md describes each key. None stands for a default that depends on the data."""

    title: str = "Which claims survive"
    note: str = ""
    corpora: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)
    reference: str | dict | list[str | dict] | None = None
    systems: dict[str, str | dict] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    controls: bool = True
    max_tokens: int = 0
    middle: float = 1
    level: float | str = LEVEL
    tier: str | None = None
    folders: str | None = None
    select: str = "vowels"
    speaker_pattern: str | None = None
    speaker_table: str | None = None
    speaker: str | None = None
    channel: int | str | dict[str, int | str] | None = None
    alphabet: str | None = None
    ipa: dict[str, str] = field(default_factory=dict)
    ipa_table: str | None = None
    trust_alignments: bool = False
    tracker: dict = field(default_factory=dict)
    languages: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    diphthongs: bool = True
    clusters: str | list[str] = "recording"
    category: str | list[str] = "label"
    where: list[str] = field(default_factory=list)
    normalize: bool = False
    min_tokens: int | None = None
    aggregate: list[str] | None = None
    scale: str | None = None
    standardize: str | None = None
    measures: list[str] = field(default_factory=lambda: ["rsa", "cka", "procrustes"])
    gap: list[str] | None = None
    roles: dict[str, str] = field(default_factory=dict)
    system_groups: dict[str, list[str]] = field(default_factory=dict)
    analyses: list[str] = field(default_factory=lambda: [name for name in OPTIONAL if name not in ASKED])
    probes: bool = False
    abx: bool = False
    sizes: list[int] = field(default_factory=lambda: [5, 8, 12])
    headline: int | None = None
    subsets: int = 10_000
    draws: int = 20
    groupings: dict[str, list[str]] | None = None
    inventories: dict[str, list[str]] = field(default_factory=dict)
    strata: str | list[str] | dict[str, list[str]] | None = None
    durations: list[float] = field(default_factory=lambda: [0.03, 0.05, 0.07])
    trackers: dict[str, dict] = field(default_factory=lambda: dict(USUAL))
    depth: float = 0.5
    threshold: float = 0.95
    seed: int = 0

    @property
    def references(self) -> list[Any]:
        return self.reference if isinstance(self.reference, list) else [self.reference]

    @property
    def grouping_steps(self) -> set[str]:
        """Each is a kind of mark, such as "stress", or a file."""
        return {*self.group, *(step for steps in (self.groupings or {}).values() for step in steps)}

    @property
    def named_files(self) -> list[str]:
        """Every value that may be the path of an input file."""
        entries = (
            *self.references,
            *self.systems.values(),
            *self.corpora,
            self.speaker_table,
            self.ipa_table,
            strata_file(self.strata)[0] if isinstance(self.strata, str) else None,
            *self.grouping_steps,
        )
        return [entry["file"] if isinstance(entry, dict) else entry for entry in entries if entry]


def written_defaults() -> dict[str, Any]:
    """Those that a saved study file spells out, as the ones most often changed."""
    keys = ["measures", "analyses", "probes", "sizes", "subsets", "draws", "durations", "threshold", "seed"]
    return {key: getattr(Study(), key) for key in keys}


def check_name(what: str, name: Any, known: Collection[Any]) -> None:
    if name not in known:
        close = get_close_matches(str(name).lower(), list(map(str, known)), 1, 0.55)
        advice = f"did you mean {close[0]!r}?" if close else f"choose from {quote(known, 40)}"
        raise ValueError(f"unknown {what} {name!r}; {advice}")


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_fits(value, part) for part in parts)
    if origin:
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_fits(item, parts[-1]) for item in items)
    return type(value) is kind or (kind is float and type(value) is int)


def _in_words(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return " or ".join(_in_words(part) for part in parts if part is not type(None))
    if origin:
        return (
            f"a {'list in square brackets' if origin is list else 'table'}, each item {_in_words(parts[-1])}"
        )
    return WORDS[kind]


def _check(study: Study, given: Collection[str]) -> None:
    if sum(map(bool, (study.corpora, study.stores, study.systems))) != 1:
        is_alone = study.reference and not (study.corpora or study.stores)
        raise ValueError(
            "a reference and [systems] go together"
            if is_alone
            else "give one of: corpora with models; stores; or a reference with [systems]"
        )
    if study.systems and not study.reference:
        raise ValueError("a reference and [systems] go together")
    if isinstance(study.reference, list) and not study.systems:
        raise ValueError("corpora and stores take one reference")
    for inputs, keys in NEEDS.items():
        if not any(getattr(study, name) for name in inputs) and (
            unused := [key for key in keys if key in given]
        ):
            raise ValueError(f"{unused[0]} applies only to {' or '.join(inputs)}")
    choices: dict[str, tuple[Any, Collection[str]]] = {
        "analysis": (study.analyses, OPTIONAL),
        "role": (study.roles.values(), ROLES),
        "aggregate": (study.aggregate or (), AGGREGATES),
        "scale": ([study.scale], every_scale()),
        "value of standardize": ([study.standardize], ("subset", "inventory", "none")),
        "kind of folders": ([study.folders], KINDS),
        "value of select": ([study.select], SELECTIONS),
        "alphabet": ([study.alphabet], ALPHABETS),
    }
    for what, (names, known) in choices.items():
        for name in (name for name in names if name is not None):
            check_name(what, name, known)
    for entry in (*study.references, *study.systems.values()):
        if isinstance(entry, dict):
            for key in entry:
                check_name("option of a file", key, FILE_KEYS)
            if not isinstance(entry.get("file"), str):
                raise ValueError(f'{entry} needs a file, as in {{ file = "a.csv", label = "word" }}')
    for changes in (study.tracker, *study.trackers.values()):
        for key in changes:
            check_name("setting of a tracker", key, [setting.name for setting in fields(Tracker)])
        Tracker(**changes)
    for key in ("gap", "aggregate"):
        if (pair := getattr(study, key)) is not None and len(pair) != 2:
            raise ValueError(f"{key} takes two names, not {pair}")
    if isinstance(study.strata, list) and study.systems:
        raise ValueError("a list of strata names kinds in a store; give a file, or labels under [strata]")
    if not (study.measures and study.sizes):
        raise ValueError("measures and sizes each need at least one item")
    if not (study.draws == 0 or 3 <= study.draws <= MOST_DRAWS):
        raise ValueError(f"draws is 0, or from 3 to {MOST_DRAWS}, not {study.draws}")
    if not 0.5 < study.threshold <= 1:
        raise ValueError(f"threshold is a share above 0.5 and up to 1, such as 0.95; not {study.threshold}")
    check_integer("max_tokens", study.max_tokens, 0)
    check_share("middle", study.middle)
    checked_level(study.level)
    check_channels(study.channel)


def parse(text: str) -> Study:
    given, kinds = tomllib.loads(text), {setting.name: setting.type for setting in fields(Study)}
    for key, value in given.items():
        check_name("key", key, kinds)
        if not _fits(value, kinds[key]):
            strays = [name for name in value if name in kinds] if isinstance(value, dict) else []
            advice = f"; move {strays[0]} above the first [table]" if strays else ""
            raise ValueError(f"{key} must be {_in_words(kinds[key])}, not {value!r}{advice}")
    _check(study := Study(**given), given)
    return study


def read_study(path: Path) -> str:
    with naming(path):
        check_size(path, MOST_BYTES)
        return read_text(path)
