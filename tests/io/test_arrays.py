"""A user's arrays, from NumPy, MATLAB and rsatoolbox."""

import h5py
import numpy as np
import pytest
from rsatoolbox.rdm import RDMs
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from rsajax import read_input

X, LABELS = np.random.default_rng(0).normal(size=(2, 5, 3)), ["NA", "e", "E", "ɛː", "a"]
DISTANCES = np.array([pdist(x) for x in X])


def test_npy(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, X)
    assert np.array_equal(read_input(path), X)
    np.save(path, DISTANCES[0])
    assert np.array_equal(read_input(path).distances, DISTANCES[0])
    np.save(path, DISTANCES)
    assert np.array_equal(read_input(path, kind="rdm").distances, DISTANCES)
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match=r"cannot be read as a whole \.npy array"):
        read_input(path)


def test_rdms_that_could_pass_for_features(tmp_path):
    path, squares = tmp_path / "x.npy", np.array([squareform(distances) for distances in DISTANCES])
    np.save(path, np.where(np.tri(5), np.nan, squares))
    assert np.array_equal(read_input(path).distances, DISTANCES)
    np.savez(tmp_path / "x.npz", rdms=DISTANCES, labels=LABELS)
    assert np.array_equal(read_input(tmp_path / "x.npz").distances, DISTANCES)
    skewed = squares + np.tri(5, k=-1) / 100
    for values in (DISTANCES, skewed):
        np.save(path, values)
        with pytest.raises(ValueError, match="give the kind"):
            read_input(path)
        assert np.array_equal(read_input(path, kind="rows"), values)
    with pytest.warns(UserWarning, match=r"differ by up to 0\.01, and are averaged"):
        np.testing.assert_allclose(read_input(path, kind="rdm").distances, DISTANCES + 0.005)


def save_73(path, arrays):
    """The layout of MATLAB's -v7.3: axes reversed, and text as cells of UTF-16 codes."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in arrays.items():
            if name == "labels":
                cells = [
                    file.create_dataset(f"#refs#/{k}", data=np.c_[[*map(ord, text)]])
                    for k, text in enumerate(value)
                ]
                for cell in cells:
                    cell.attrs["MATLAB_class"] = np.bytes_("char")
                file[name] = np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
                file[name].attrs["MATLAB_class"] = np.bytes_("cell")
            else:
                file[name] = np.atleast_2d(value).T


SAVERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "padded.mat": savemat,
    "cells.mat": lambda path, arrays: savemat(path, arrays | {"labels": np.array(LABELS, object)}),
    "7.3.mat": save_73,
}


@pytest.mark.parametrize("name", SAVERS)
def test_arrays_with_labels(tmp_path, name):
    arrays = {"rows": X[0], "layers": X, "square": squareform(DISTANCES[0]), "condensed": DISTANCES[0]}
    SAVERS[name](tmp_path / name, arrays | {"labels": LABELS, "version": 2.0})
    parts = read_input(tmp_path / name)
    assert parts.keys() == arrays.keys()
    assert parts["rows"].index.tolist() == parts["layers"].labels.tolist() == LABELS
    assert np.array_equal(parts["layers"].values, X)
    assert np.array_equal(read_input(tmp_path / name, part="rows"), X[0])
    for rdm in (parts["square"], parts["condensed"]):
        assert (list(rdm.labels), rdm.distances.tolist()) == (LABELS, DISTANCES[0].tolist())


def test_matlab_stacks_rdms_last(tmp_path):
    savemat(tmp_path / "a.mat", {"rdms": np.dstack([squareform(distances) for distances in DISTANCES])})
    assert np.array_equal(read_input(tmp_path / "a.mat").distances, DISTANCES)


@pytest.mark.parametrize("labels", [tuple(LABELS), list("abcde")])
def test_rsatoolbox(tmp_path, labels):
    rdms = RDMs(
        DISTANCES,
        "squared euclidean",
        {},
        {"name": ["v1", "it"]},
        {"stim": labels, "animate": [0, 0, 1, 1, 1]},
    )
    rdms.save(str(tmp_path / "a.h5"), "hdf5")
    rdm = read_input(tmp_path / "a.h5")["it"]
    assert (list(rdm.labels), rdm.squared, rdm.distances.tolist()) == (
        list(labels),
        True,
        DISTANCES[1].tolist(),
    )


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.h5", "a.xlsx", "a.parquet"])
def test_a_file_that_is_something_else_is_named(tmp_path, name):
    for content in (b"", b"PK\3\4 and no more", b"\x93NUMPY\1\0" + bytes(200)):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=f"{name}: it cannot be read as"):
            read_input(tmp_path / name)


def test_the_92_images(data, rdm92):
    for file, expected in zip(("92_modelRDMs.mat", "92_brainRDMs.mat"), rdm92, strict=True):
        ours = read_input(data / "rdm92" / file)
        assert ours.keys() == expected.keys()
        for name, rdm in ours.items():
            assert np.array_equal(rdm.distances, squareform(expected[name], checks=False))
