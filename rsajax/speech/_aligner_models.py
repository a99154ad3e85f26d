"""The Montreal Forced Aligner's dictionaries and acoustic models: which to take, and whether they fit."""

import json
import os
import re
import zipfile
from pathlib import Path, PurePosixPath

from rsajax.arrays._checks import quote
from rsajax.io._files import naming, read_text, unreadable

# Languages by code. The dictionary and the acoustic model are named <language>_mfa, except as listed below.
MODELS = {
    "bg": "bulgarian", "cmn": "mandarin", "cs": "czech", "de": "german", "en": "english", "es": "spanish",
    "fr": "french", "ha": "hausa", "hr": "croatian", "ja": "japanese", "ko": "korean", "pl": "polish",
    "pt": "portuguese", "ru": "russian", "sv": "swedish", "sw": "swahili", "ta": "tamil", "th": "thai",
    "tr": "turkish", "uk": "ukrainian", "vi": "vietnamese", "zh": "mandarin",
}  # fmt: skip
EXCEPTIONS = {"mandarin": ("mandarin_china_mfa", "mandarin_mfa"), "tamil": ("tamil_cv", "tamil_cv")}
KINDS = "dictionary", "acoustic-model"
MOST_UNFIT = 0.05  # of a dictionary's pronunciations; the aligner itself warns of fewer


def choose_models(language: str, dictionary: str | None, acoustic: str | None) -> list[str]:
    code = re.split("[-_]", language.lower())[0]
    name, models = MODELS.get(code, code), []
    for kind, given, usual in zip(
        KINDS, (dictionary, acoustic), EXCEPTIONS.get(name, [f"{name}_mfa"] * 2), strict=True
    ):
        if given is None and name not in MODELS.values():
            raise ValueError(f"no model is known for the language {language!r}; give --language, or --{kind}")
        path = Path(model := usual if given is None else given.replace("{language}", language)).expanduser()
        models.append(str(path.absolute()) if given is not None and path.exists() else model)
    return models


def _file(model: str, kind: str, suffix: str) -> Path:
    """The path of a model: the user's file, or the place where the aligner keeps its downloads."""
    root = Path(os.environ.get("MFA_ROOT_DIR", "~/Documents/MFA")).expanduser()
    return (
        Path(model) if Path(model).is_absolute() else root / "pretrained_models" / kind / f"{model}{suffix}"
    )


def check_phones(dictionary: str, acoustic: str) -> None:
    """The aligner drops a pronunciation with a phone that its model lacks. Only files at hand are checked."""
    words, model = _file(dictionary, "dictionary", ".dict"), _file(acoustic, "acoustic", ".zip")
    if not (words.is_file() and model.is_file()) or words.suffix == ".yaml":
        return
    with naming(model), unreadable("an acoustic model"), zipfile.ZipFile(model) as archive:
        names = [name for name in archive.namelist() if PurePosixPath(name).name == "meta.json"]
        known = {phone for name in names for phone in json.loads(archive.read(name)).get("phones", ())}
    with naming(words):
        lines = [line.partition("\t")[2].split() or line.split()[1:] for line in read_text(words).split("\n")]
    # Probabilities may come between a word and its phones.
    strange = [
        {phone for phone in {*line} - known if not re.fullmatch(r"[\d.]+|spn|sil|sp", phone)}
        for line in lines
        if line
    ]
    if known and (unfit := sum(map(bool, strange))) > MOST_UNFIT * len(strange):
        raise ValueError(
            f"the dictionary {dictionary} does not fit the acoustic model {acoustic}: {unfit:,} of its "
            f"{len(strange):,} pronunciations have phones that the model lacks, such as "
            f"{quote(sorted(set().union(*strange)))}; "
            "name a pair that fits with --dictionary and --acoustic-model"
        )
