"""Files of arrays, from NumPy, MATLAB and rsatoolbox, as tables by name. None is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np

from rsajax.io._files import check_size, unreadable
from rsajax.io._header import CLUSTERS, LABELS, NAMES
from rsajax.io._tables import Table
from rsajax.measures._checks import check_option, quote
from rsajax.measures._inputs import square_fault

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")
MOST_BYTES = 2**34


def read_arrays(path: Path, label: str | None) -> dict[str, Table]:
    """The caller names the file in any error."""
    check_size(path, MOST_BYTES)
    if (suffix := path.suffix.lower()) in (".h5", ".hdf5"):
        return _rsatoolbox(path, label)
    with unreadable("a MATLAB file" if suffix == ".mat" else f"a whole {suffix} array of numbers or text"):
        arrays = _matlab(path) if suffix == ".mat" else _numpy(path)
    named = {name.casefold(): name for name in arrays}
    check_option("label", label, [None] if label is None else arrays)
    label = label or next((named[name] for name in LABELS if name in named), None)
    labels, clusters = (
        None if name is None else _as_labels(arrays.pop(name))
        for name in (label, next((named[name] for name in CLUSTERS if name in named), None))
    )
    texts = [name for name, own in arrays.items() if own.dtype.kind in "USO" and own.size > 2]
    if texts and labels is None:
        raise ValueError(f"it has text in {quote(texts)}; if that holds the labels, name it as the label")
    numeric = {name: own for name, own in arrays.items() if own.dtype.kind not in "USO" and own.size > 1}
    return {name: Table(own, labels, None, clusters) for name, own in numeric.items()}


def _as_labels(array: Any) -> list[Any]:
    """MATLAB pads its text, and keeps whole numbers as floats."""
    items = [item.decode() if isinstance(item, bytes) else item for item in np.ravel(array).tolist()]
    whole = all(isinstance(item, float) and item.is_integer() for item in items)
    return [int(item) if whole else item.strip() if isinstance(item, str) else item for item in items]


def _numpy(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        stored = np.load(file, allow_pickle=False)
        return {path.stem: stored} if isinstance(stored, np.ndarray) else dict(stored)


def _matlab(path: Path) -> dict[str, np.ndarray]:
    """A struct array of RDMs, as the RSA toolbox for MATLAB keeps them, gives an array for each."""
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            variables = {name: _matlab_73(file[name]) for name in file if not name.startswith("#")}
    else:
        with path.open("rb") as file:
            variables = loadmat(file, squeeze_me=True, struct_as_record=False)
    arrays: dict[str, np.ndarray] = {}
    for variable, value in variables.items():
        holds_objects = getattr(value, "dtype", object) == np.dtype(object)
        items: Any = np.ravel(np.asarray(value, object)) if holds_objects else []
        if len(items) and all(hasattr(item, "RDM") for item in items):
            names = [str(getattr(item, "name", "")).strip() for item in items]
            unique = all(names) and len({*names, *arrays}) == len(names) + len(arrays)
            arrays |= {names[k] if unique else f"{variable}/{k}": item.RDM for k, item in enumerate(items)}
        elif isinstance(value, np.ndarray):
            is_stack = value.ndim == 3 and value.shape[0] == value.shape[1]
            arrays[variable] = value.T if is_stack and square_fault(value.T) is None else value
    return arrays


def _matlab_73(item: Any) -> Any:
    if not hasattr(item, "dtype"):
        raise ValueError(f"{item.name} is a struct in the -v7.3 format; save it with -v7")
    values = _values(item).T
    if item.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in values])
    if item.attrs.get("MATLAB_class") == b"cell":
        return np.array([np.ravel(_matlab_73(item.file[own]))[0] for own in values.ravel()])
    return np.squeeze(values)


def _values(dataset: Any) -> np.ndarray:
    if dataset.nbytes > MOST_BYTES:
        raise ValueError(f"{dataset.name} takes {dataset.nbytes:,} bytes, and the limit is {MOST_BYTES:,}")
    return dataset[()]


def _descriptors(group: Any, count: int) -> dict[str, list[Any]]:
    """Those that tell the items apart. rsatoolbox keeps text beyond ASCII as attributes."""
    stored = {**{name: _values(own) for name, own in group.items() if hasattr(own, "dtype")}, **group.attrs}
    lists = {name: _as_labels(own) for name, own in stored.items()}
    return {name: own for name, own in lists.items() if len(set(own)) == len(own) == count}


def _rsatoolbox(path: Path, label: str | None) -> dict[str, Table]:
    import h5py

    with unreadable("an HDF5 file of RDMs from rsatoolbox"), h5py.File(path) as file:
        distances = np.atleast_2d(_values(file["dissimilarities"]))
        patterns = _descriptors(file["pattern_descriptors"], int(np.ceil(np.sqrt(2 * distances.shape[1]))))
        names = _descriptors(file["rdm_descriptors"], len(distances))
        squared = str(file.attrs.get("dissimilarity_measure")).startswith(("squared", "crossnobis"))
    if label is None:
        patterns.pop("index", None)
        label = next((name for name in (*LABELS, *NAMES) if name in patterns), None)
        if label is None and len(patterns) > 1:
            raise ValueError(f"its labels may be {quote(patterns)}; name one as the label")
        label = label or next(iter(patterns), None)
    check_option("label", label, [None] if label is None else patterns)
    names.pop("index", None)
    titles = names.get("name") or next(iter(names.values()), range(len(distances)))
    return {
        str(title): Table(own, patterns.get(str(label)), are_distances=True, squared=squared)
        for title, own in zip(titles, distances, strict=True)
    }
