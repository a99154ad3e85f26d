"""A store's formants, measured again under other settings of the tracker."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rsajax.io._files import checksum
from rsajax.io._progress import Skipped
from rsajax.speech._formants import Tracker, tracked
from rsajax.store._store import Store
from rsajax.study._comparison import Unsupported

FORMANTS = {"f1", "f2", "f3"}
USUAL = {
    "4 formants under 5000 Hz": {"formants": 4, "ceiling": 5000},
    "5 formants under 4500 Hz": {"formants": 5, "ceiling": 4500},
    "5 formants under 6000 Hz": {"formants": 5, "ceiling": 6000},
}


def _remeasured(store: Store, tracker: Tracker, cache: Path, progress: bool) -> np.ndarray:
    """For the admitted tokens. Whole recordings are tracked, since that is how measurements are kept."""
    admitted, corpus = store._admitted, Path(store._tokens.attrs["corpus"])
    tokens = store._tokens[store._tokens["audio"].isin(admitted["audio"])]
    for audio, digest in tokens.drop_duplicates("audio")[["audio", "checksum"]].to_numpy():
        if not (corpus / audio).is_file() or checksum(corpus / audio) != digest:
            raise Unsupported("it takes the recordings, which have moved or changed")
    found = tracked(tokens, corpus, cache, tracker, Skipped(strict=False), progress)[0]
    values = found.set_index("token").reindex(admitted["token"])[store._columns]
    return store._normalized(store._as_tokens(values)).values


def other_trackers(
    store: Store, options: Mapping[str, Mapping[str, Any]], cache: Path, progress: bool
) -> dict[str, Callable[[], np.ndarray]]:
    """Each option changes some of the store's own settings. One that changes none is passed over."""
    settings = store._tokens.attrs.get("tracker", {})
    if "ceiling" not in settings or not store._columns or not {*store._columns} <= FORMANTS:
        return {}
    original = {item.name: settings[item.name] for item in fields(Tracker)}
    trackers = {name: Tracker(**original | dict(changes)) for name, changes in options.items()}
    return {
        name: partial(_remeasured, store, other, cache, progress)
        for name, other in trackers.items()
        if other != Tracker(**original)
    }
