"""A study, from its file to its report."""

import os
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from tqdm import tqdm

from rsajax._threads import one_blas_thread
from rsajax.arrays._checks import quote
from rsajax.io._cells import TABLE_SUFFIXES
from rsajax.io._files import naming
from rsajax.io._folder import Folder
from rsajax.io._strata import strata_file
from rsajax.report._page import write_text
from rsajax.statistics._groups import FEWEST_GROUPS
from rsajax.study._comparison import Comparison
from rsajax.study._defaults import design_of, headline_for
from rsajax.study._design import Design
from rsajax.study._file import Study, parse, read_study, written_defaults
from rsajax.study._inputs import (
    BASELINES,
    Language,
    StudyData,
    build_stores,
    from_files,
    from_stores,
    located,
    planned_domain,
    planned_models,
    portable,
    role_of,
    strata_from,
)
from rsajax.study._levels import other_levels
from rsajax.study._outputs import (
    REPORT,
    STUDY_FILE,
    check_inputs_survive,
    study_folder,
    write_outputs,
)
from rsajax.study._saved import Studied
from rsajax.study._steps import ASKED, REASON, STEPS, Cache
from rsajax.study._trackers import other_trackers

PATH_KEYS = "corpora", "stores", "file", "speaker_table", "ipa_table"
NAME_KEYS = "reference", "models", "group", "strata"  # which are paths only if there is such a file


def run(
    study: str | os.PathLike[str] | Mapping[str, Any], out: str | os.PathLike[str], *, progress: bool = True
) -> Studied:
    """Run a study file, and write its report, tables and provenance to `out`. Only what changed is redone.

    Paths in a file start from its folder. A mapping of the same keys is saved as `out`/study.toml; its paths
    start from the working directory.

    >>> files = {"reference": "reference.csv", "systems": {"deep": "layers.npy", "flat": "flat.csv"}}
    >>> run(files | {"analyses": ["composition"]}, "study").report.name
    'report.html'
    """
    folder = study_folder(out)
    if isinstance(study, Mapping):
        base, name = folder.path.resolve(), ""
        text = tomli_w.dumps(_anchored({**written_defaults(), **study}, base))
    else:
        path = Path(study).expanduser().resolve()
        text, base, name = read_study(path), path.parent, str(path)
    folder.check_writable()
    with ExitStack() as lock:
        if is_locked := folder.path.exists():  # a new folder is made only for a study that has no mistake
            lock.enter_context(folder.writing())
        with naming(name):
            plan = parse(text)
            check_inputs_survive(folder, (located(file, base) for file in plan.named_files))
            models = _checked_models(plan, base) if plan.corpora else {}
            if not models:
                stores = [located(store, base) for store in plan.stores]
                inputs = (
                    from_stores(plan, base, stores, {}, folder.path) if stores else from_files(plan, base)
                )
                design, counts = _design(plan, base, inputs)
        if not is_locked:
            lock.enter_context(folder.writing())
        if not name:
            _prepare_study_file(folder, text)
        if models:
            stores = build_stores(plan, base, models, folder.path, progress)
            inputs = from_stores(plan, base, stores, models, folder.path)
            design, counts = _design(plan, base, inputs)
        inputs.add_files(filter(Path.is_file, (located(step, base) for step in plan.grouping_steps)))
        cache = Cache(folder.path / "cache")
        with one_blas_thread():  # its threads would compete with ours, on matrices this small
            tables = _analyse(plan, design, inputs, counts, cache, progress)
        tables = write_outputs(folder, plan, text, design, inputs, tables, saves_text=not name)
        manifest, cached = folder.read(), len(cache.used) - cache.computed
    return Studied(
        folder.path / REPORT,
        manifest["verdicts"],
        tables,
        cache.computed,
        cached,
        manifest["summary"],
        manifest,
    )


def _anchored(study: Any, out: Path, key: Any = "") -> Any:
    """Make its paths start from `out`, as those of the saved file do."""
    if isinstance(study, Mapping):
        inner = {"systems": "file", "groupings": "group"}
        inner |= dict.fromkeys(("strata", "system_groups", "roles"), "")
        keys = {name: inner.get(key, name) for name in study if study[name] is not None}
        keys |= {"reference": "file"} if {"systems", "reference"} <= keys.keys() else {}
        return {name: _anchored(study[name], out, its_key) for name, its_key in keys.items()}
    if isinstance(study, list | tuple):
        return [_anchored(item, out, key) for item in study]
    if not isinstance(study, str | os.PathLike) or key not in (*PATH_KEYS, *NAME_KEYS):
        return study
    file = strata_file(os.fspath(study))[0] if key == "strata" else os.fspath(study)
    if not (path := located(file, Path.cwd())).exists() and key in NAME_KEYS:
        return os.fspath(study)
    return portable(path, out) + os.fspath(study).removeprefix(file)


def _prepare_study_file(folder: Folder, text: str) -> None:
    """A first run saves it at once, so that it can be resumed. A later one does so with its other files."""
    path, manifest = folder.path / STUDY_FILE, folder.read()
    if path.exists() and read_study(path) not in (text, manifest.get("saved")):
        raise ValueError(f"{path} has been edited; run it with `rsajax study {path}`, or move it away")
    if "files" not in manifest:
        with folder.replacing({"saved": text}, [STUDY_FILE]) as staging:
            write_text(staging / STUDY_FILE, text)


def _checked_models(study: Study, base: Path) -> dict[str, str]:
    """A mistake must show before hours of extraction, so the design is tried on roles guessed from names."""
    for corpus in study.corpora:
        if not (path := located(corpus, base)).is_dir() and not (
            path.is_file() and path.suffix.lower() in TABLE_SUFFIXES
        ):
            raise ValueError(f"the corpus {path} is not a folder, nor a table of texts")
    models = planned_models(study, base)
    kinds = {
        name: "noise" if name.startswith("noise") else "baseline" if name in BASELINES else "trained"
        for name in models
    }
    design_of(
        study,
        base,
        {name: "untrained" if ":untrained" in name else kinds[name] for name in models},
        planned_domain(study, base),
    )
    return models


def _comparison(
    language: Language, design: Design, remeasured: Any = None, replayed: Any = None
) -> Comparison:
    durations = None if language.tokens is None else language.tokens["end"] - language.tokens["start"]
    return Comparison(
        language.systems,
        language.reference,
        design,
        durations=durations,
        speakers=language.speakers,
        remeasured=remeasured,
        replayed=replayed,
        strata=language.strata,
    )


def _design(study: Study, base: Path, inputs: StudyData) -> tuple[Design, dict[str, int]]:
    """The design, and each language's number of categories. Unfit languages move to `inputs.unusable`."""
    roles = {name: role_of(encoder) for name, encoder in inputs.encoders.items()}
    design = design_of(study, base, roles, inputs.domain)
    labels = []
    for name, language in list(inputs.languages.items()):
        try:
            labels.append(set(_comparison(language, design).conditions))
        except ValueError as error:
            inputs.unusable[name] = str(error)
            del inputs.languages[name]
        else:
            inputs.languages[name] = replace(language, strata=strata_from(study, base, language, inputs))
    if not labels:
        raise ValueError(
            "; ".join(
                f"{name}: {reason}" if len(inputs.unusable) > 1 else reason
                for name, reason in inputs.unusable.items()
            )
        )
    for name, reason in inputs.unusable.items():
        warnings.warn(f"{name} is left out: {reason}", stacklevel=3)
    for name, wanted in design.inventories.items():
        if not any(set(wanted) <= inventory for inventory in labels):
            lacking = min((set(wanted) - inventory for inventory in labels), key=len)
            warnings.warn(
                f"no language has all of the inventory {name!r}; the nearest lacks {quote(sorted(lacking))}",
                stacklevel=3,
            )
    counts = dict(zip(inputs.languages, map(len, labels), strict=True))
    return replace(design, headline=study.headline or headline_for(design, list(counts.values()))), counts


@contextmanager
def _warning_once(prefix: str) -> Iterator[None]:
    """Give each warning once, after the language's name. Otherwise every system would repeat it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for category, message in dict.fromkeys((warning.category, str(warning.message)) for warning in caught):
        warnings.warn(prefix + message, category, stacklevel=5)


def _draws(draws: int, sizes: Iterable[int], count: int, counts: Collection[int]) -> dict[str, int]:
    """The number of draws for each `Step.draws`. This language has `count` categories, and all `counts`."""
    rare = any(sum(n > size for n in counts) < FEWEST_GROUPS for size in sizes if size < count)
    return {
        "always": draws,
        "few languages": draws * (len(counts) < FEWEST_GROUPS),
        "rare size": draws * rare,
    }


def _analyse(
    study: Study, design: Design, inputs: StudyData, counts: Mapping[str, int], cache: Cache, progress: bool
) -> dict[str, pd.DataFrame]:
    """Every table, with a column of languages. That named "unsupported" says what is missing, and why."""
    parts: dict[str, dict[str, pd.DataFrame]] = {}
    reasons = [(name, "every analysis", reason) for name, reason in inputs.unusable.items()]
    analyses = [*study.analyses, *(name for name in ASKED if getattr(study, name))]
    analyses = [name for name in analyses if name != "tracker" or inputs.trackers]  # it is for formants alone
    analyses = [name for name in analyses if name != "level" or inputs.domain.timed]
    for name, language in tqdm(
        inputs.languages.items(), "analyses", unit="language", disable=None if progress else True
    ):
        draws = _draws(study.draws, design.sizes, counts[name], counts.values())
        with _warning_once(f"{name}: " * (len(inputs.languages) > 1)):
            others = language.store and other_trackers(language.store, study.trackers, cache.folder, progress)
            levels = language.store and other_levels(
                language.store, language.systems, inputs.models, cache.folder, progress
            )
            made = cache.tables(
                _comparison(language, design, others, levels), language.key, analyses, draws, study.trackers
            )
        for step, table in made.items():
            if REASON in table:
                reasons.append((name, STEPS[step].analysis or step, table[REASON].iloc[0]))
            else:
                parts.setdefault(step, {})[name] = table
    tables = {
        step: pd.concat(by_language, names=["language"]).reset_index(0).reset_index(drop=True)
        for step, by_language in parts.items()
    }
    unsupported = pd.DataFrame(reasons, columns=["language", "analysis", "reason"], dtype=str)
    return tables | {"unsupported": unsupported.drop_duplicates(["language", "analysis"], ignore_index=True)}
