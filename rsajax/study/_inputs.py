"""From a study's corpora, stores or files, to each language's systems and reference."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rsajax._threads import core_count, in_threads
from rsajax.arrays._checks import quote
from rsajax.encoders._checkpoint import ModelSpec
from rsajax.encoders._extract import extract
from rsajax.encoders._load import architectures, load_encoder, twin_names
from rsajax.inputs._strata import Strata
from rsajax.inputs._tokens import Tokens
from rsajax.io._files import cache_key, checksum, naming
from rsajax.io._strata import read_strata, strata_file
from rsajax.io._user_files import read_input
from rsajax.speech._collect import collect_tokens
from rsajax.speech._domain import SEGMENTS, SPEECH, check_formants
from rsajax.speech._formants import Tracker
from rsajax.speech._grouping import MARKS, grouping
from rsajax.speech._vowels import Vowels
from rsajax.store._domain import FILES, Domain
from rsajax.store._store import Store
from rsajax.study._file import Study, check_name
from rsajax.text._collect import TEXTS, collect_texts

BASELINES = "logmel", "mfcc", "pixels", "trigrams"
# The keys of a study file that `collect_tokens` and `extract` take under the same names.
TOKEN_KEYS = "tier", "folders", "select", "speaker_pattern", "speaker", "channel", "ipa", "trust_alignments"
TABLE_KEYS = "speaker_table", "ipa_table"
EXTRACT_KEYS = "middle", "level", "max_tokens"


@dataclass(frozen=True)
class Language:
    """One set of conditions with its systems and reference. Outside speech there may be just one."""

    systems: Mapping[str, Any]
    reference: Any
    key: str  # a hash of the data of both, for the cache
    tokens: pd.DataFrame | None = None  # if they have durations
    speakers: Any = None
    store: Store | None = None
    strata: Strata = None


@dataclass
class StudyData:
    """All that a study read, and where it came from."""

    domain: Domain = FILES
    languages: dict[str, Language] = field(default_factory=dict)
    encoders: dict[str, dict[str, Any]] = field(default_factory=dict)  # by system: what made it, if known
    models: Mapping[str, str] = field(default_factory=dict)  # by system: what the study loaded
    files: dict[Path, str] = field(default_factory=dict)  # each input file, with its checksum
    trackers: list[dict[str, Any]] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)  # language to reason

    def add_files(self, paths: Iterable[Path]) -> list[str]:
        """Returns their checksums."""

        def add(path: Path) -> str:
            with naming(path):
                return self.files.get(path) or self.files.setdefault(path, checksum(path))

        return list(in_threads(add, paths, core_count()))


def located(name: str, base: Path) -> Path:
    return (base / Path(name).expanduser()).resolve()


def portable(path: Path, base: Path) -> str:
    """The name that `located` reads. It is relative where the two could be sent together, and otherwise
    starts from the home folder or the root. So it never spells out the home folder."""
    home = Path.home().resolve()
    shared = next((folder for folder in (base, *base.parents) if path.is_relative_to(folder)), None)
    if shared and shared != shared.parent and shared not in home.parents:
        return Path(os.path.relpath(path, base)).as_posix()
    return ("~" / path.relative_to(home) if path.is_relative_to(home) else path).as_posix()


def grouping_from(steps: list[str], base: Path) -> Any:
    for step in steps:
        if not located(step, base).is_file():
            check_name("grouping or file", step, MARKS)
    return grouping(*(step if step in MARKS else located(step, base) for step in steps))


def strata_from(study: Study, base: Path, language: Language, inputs: StudyData) -> Strata:
    """From a file, from kinds that the language's store knows, or as lists of labels."""
    if isinstance(study.strata, str):
        file, columns = strata_file(study.strata)
        if located(file, base).is_file() or not language.store:
            inputs.add_files([located(file, base)])
            return read_strata(located(file, base), columns)
    if language.store and isinstance(study.strata, str | list):
        return language.store.strata(*([study.strata] if isinstance(study.strata, str) else study.strata))
    return study.strata or None


def role_of(description: Mapping[str, Any]) -> str:
    if description.get("untrained_seed") is not None:
        return "untrained"
    kind = description.get("architecture")
    return "baseline" if kind in BASELINES else "noise" if kind == "noise" else "trained"


def planned_domain(study: Study, base: Path) -> Domain:
    """A corpus that is a file is a table of texts."""
    kinds = {located(corpus, base).is_dir() for corpus in study.corpora}
    if len(kinds) > 1:
        raise ValueError("the corpora must all be folders of recordings, or all be tables of texts")
    return TEXTS if False in kinds else SPEECH if study.select == "vowels" else SEGMENTS


def planned_models(study: Study, base: Path) -> dict[str, str]:
    """By system, what to load: the models, the baseline and the controls. It checks all but their weights."""
    models = {}
    for name in (*study.models, planned_domain(study, base).baseline):
        folder = ModelSpec.parsed(name).source
        models[name] = (
            name.replace(folder, str(located(folder, base)), 1) if located(folder, base).is_dir() else name
        )
    if architectures(models.values()) and study.controls:
        names = {source: name for name, source in models.items()}
        for twin in twin_names(models.values()):
            source, mark, seed = twin.rpartition(":untrained")
            models[names[source] + mark + seed] = twin
    return models


def build_stores(
    study: Study, base: Path, models: Mapping[str, str], out: Path, progress: bool
) -> list[Path]:
    """Each model is loaded once, for all corpora. What a store already has is not computed again."""
    corpora = [located(name, base) for name in study.corpora]
    stores = [out / "stores" / f"{number}-{corpus.name}" for number, corpus in enumerate(corpora, 1)]
    for corpus, store in zip(corpora, stores, strict=True):
        if corpus.is_file():
            collect_texts(corpus, store)
            continue
        options: dict[str, Any] = {key: getattr(study, key) for key in TOKEN_KEYS}
        options |= {key: located(path, base) for key in TABLE_KEYS if (path := getattr(study, key))}
        alphabet: Any = study.alphabet  # which the study file's check has narrowed
        options |= {"vowels": Vowels(alphabet=alphabet), "tracker": Tracker(**study.tracker)}
        collect_tokens(corpus, store, progress=progress, **options)
    found = [language for store in stores for language in Store(store).languages]
    for language in study.languages:
        check_name("language", language, found)
    reference = _store_reference(study, base, StudyData())[0]
    is_system = isinstance(reference, str) and {reference, reference.rpartition("=")[0]} & models.keys()
    for store in stores:  # so that a mistake shows before the models run
        checked = Store(store, reference=None if is_system else reference, **_store_options(study, base))
        if not is_system and checked._reference is None and not checked._columns:
            checked.reference()
    for name, source in models.items():
        encoder = load_encoder(source)
        encoder.name = name
        for store in stores:
            extract(store, encoder, progress=progress, **{key: getattr(study, key) for key in EXTRACT_KEYS})
    return stores


def _corpus_files(inputs: StudyData, corpus: Path, tokens: pd.DataFrame, out: Path) -> None:
    """Record the checksums of a corpus: its recordings', as stored, and those of files such as alignments."""
    if corpus.is_file():
        inputs.add_files([corpus])
        return
    inputs.files |= {
        corpus / audio: digest for audio, digest in zip(tokens["audio"], tokens["checksum"], strict=True)
    }
    found = (path for path in corpus.rglob("*") if path.is_file() and not path.is_relative_to(out))
    inputs.add_files(
        file for file in found if not any(part[0] == "." for part in file.relative_to(corpus).parts)
    )


def _read(entry: Any, base: Path, inputs: StudyData) -> tuple[str, Any, Any]:
    """A file's name, its content, and its checksum and options for the cache key."""
    options: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"file": entry}
    path = located(options.pop("file"), base)
    identity = [*inputs.add_files([path]), options]
    return options.get("part") or path.stem, read_input(path, **options), identity


def _store_options(study: Study, base: Path) -> dict[str, Any]:
    options = {
        key: getattr(study, key) for key in ("diphthongs", "clusters", "category", "where", "normalize")
    }
    return options | {"grouping": grouping_from(study.group, base), "columns": study.columns or None}


def _store_reference(study: Study, base: Path, inputs: StudyData) -> tuple[Any, Any]:
    """A file is read, and any other name is left to the store."""
    entry = study.reference
    is_file = isinstance(entry, dict) or (isinstance(entry, str) and located(entry, base).is_file())
    return _read(entry, base, inputs)[1:] if is_file else (entry, entry)


def _languages(
    study: Study, options: dict[str, Any], path: Path, inputs: StudyData
) -> Iterator[tuple[str, Store]]:
    for language in Store(path).languages:
        if language in inputs.languages:
            raise ValueError(
                f"two corpora or stores have the language {language!r}; join or rename their folders"
            )
        if language in study.languages or not study.languages:
            yield language, Store(path, language=language, **options)


def from_stores(
    study: Study, base: Path, paths: list[Path], models: Mapping[str, str], out: Path
) -> StudyData:
    inputs = StudyData(models=models)
    reference, identity = _store_reference(study, base, inputs)
    options = _store_options(study, base) | {"reference": reference}
    for path in paths:
        whole = Store(path, **options)
        if inputs.domain.name not in (FILES.name, whole._domain.name):
            kinds = sorted([inputs.domain.name, whole._domain.name], reverse=True)
            raise ValueError("a study takes stores of {} or of {}, not both".format(*kinds))
        inputs.domain = whole._domain
        inputs.add_files([path / "tokens.parquet"])
        if (
            (tracker := whole.tokens.attrs.get("tracker"))
            and reference is None
            and tracker not in inputs.trackers
        ):
            inputs.trackers.append(tracker)
        if study.corpora:
            _corpus_files(inputs, Path(whole.tokens.attrs["corpus"]), whole.tokens, out)
        taken = whole._reference[:1] if isinstance(whole._reference, tuple) else ()  # as the reference
        encoders = {name: whole.encoders[name] for name in models or whole.encoders if name not in taken}
        if inputs.encoders and (odd := inputs.encoders.keys() ^ encoders.keys()):
            raise ValueError(
                f"all stores must have the same systems, but {path} and another differ in {quote(odd)}"
            )
        for name, encoder in encoders.items():
            if inputs.encoders.setdefault(name, encoder).get("weights_sha256") != encoder.get(
                "weights_sha256"
            ):
                raise ValueError(f"{name} has other weights in {path} than in another store")
        for language, store in _languages(study, options, path, inputs):
            try:
                tokens = store.admitted
            except ValueError as error:
                inputs.unusable[language] = str(error)
                continue
            systems = store.systems(inputs.encoders or None)
            digests = [
                [store._systems[name]["layers"], *inputs.add_files(path for path, _ in store._parts(name))]
                for name in (*systems, *taken)
            ]
            rows = pd.util.hash_pandas_object(tokens, index=False).tolist()
            key = cache_key(
                list(systems), digests, rows, study.columns, study.clusters, identity, study.normalize
            )
            against = store.reference()
            is_timed = (
                inputs.domain.timed and not isinstance(reference, Tokens) and isinstance(against, Tokens)
            )
            speakers = store._speakers if inputs.domain.timed else np.zeros(len(tokens), int)
            inputs.languages[language] = Language(
                systems, against, key, tokens if is_timed else None, speakers, store
            )
    for language in study.languages:
        check_name("language", language, [*inputs.languages, *inputs.unusable])
    return inputs


def _beside(value: Any, reference: Any) -> Any:
    """An unlabelled array with a row for each of the reference's tokens holds those tokens."""
    layers = list(value.values()) if isinstance(value, dict) else [value]
    if isinstance(reference, Tokens) and all(
        isinstance(layer, np.ndarray) and layer.shape[-2:-1] == reference.labels.shape for layer in layers
    ):
        return Tokens(value, reference.labels, reference.clusters)
    return value


def from_files(study: Study, base: Path) -> StudyData:
    inputs, several = StudyData(), isinstance(study.reference, list)
    found = [_read(entry, base, inputs) for entry in (*study.references, *study.systems.values())]
    read, identities = [(name, value) for name, value, _ in found], [identity for *_, identity in found]
    references, given = dict(read[: len(study.references)]), read[len(study.references) :]
    if len(references) < len(study.references):
        raise ValueError("two references have the same name; rename one of their files")
    for name, reference in references.items() if study.scale in SPEECH.scales else ():
        check_formants(name, reference, study.scale)
    systems = {
        name: _beside(value, read[0][1]) for name, (_, value) in zip(study.systems, given, strict=True)
    }
    key = cache_key(list(systems), identities, *[list(references)] * several)
    inputs.languages["all"] = Language(systems, references if several else read[0][1], key)
    inputs.encoders = {name: {} for name in systems}
    return inputs
