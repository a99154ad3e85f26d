"""A user's .npy and CSV files, as people save them."""

import numpy as np
import pandas as pd
import pytest

import rsajax
from rsajax.data._user_files import read_input

CLEAN = "label,f1,f2\nNA,1.5,-20\ne,0.25,3000\nÉ,7,8\n"
VALUES = [[1.5, -20], [0.25, 3000], [7, 8]]
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "separator hint": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "title and empty rows": f"My vowels,,\n,,\n{CLEAN},,\n\n".encode(),
    "stray spaces": CLEAN.replace(",", " , ").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "no header": CLEAN.partition("\n")[2].encode(),
    "pandas": CLEAN.replace("label,f1,f2", ",0,1").encode(),
    "R's write.table": '"f1" "f2"\n"NA" 1.5 -20\n"e" 0.25 3e+03\n"É" 7 8\n'.encode(),
}


def read(tmp_path, content, name="file.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_input(tmp_path / name)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_table_gives_the_clean_result(tmp_path, form):
    frame = read(tmp_path, SAVED[form])
    assert frame.index.tolist() == ["NA", "e", "É"]
    assert frame.to_numpy().tolist() == VALUES


def test_what_numpy_and_pandas_write_reads_back_exactly(tmp_path, rng):
    path = tmp_path / "file.csv"
    writers = [
        lambda x: np.savetxt(path, x),
        lambda x: np.savetxt(path, x, delimiter=",", header="features"),
        lambda x: pd.DataFrame(x).to_csv(path),
        lambda x: pd.DataFrame(x).add_prefix("f").to_csv(path, index=False),
        lambda x: pd.DataFrame(x).to_csv(path, sep=";", decimal=","),
    ]
    for _ in range(20):
        x = rng.normal(size=rng.integers([3, 1], 9)) * 10.0 ** rng.integers(-9, 9)
        for write in writers:
            write(x)
            assert np.array_equal(read_input(path), x), path.read_text()


def test_repeated_labels_are_tokens(tmp_path):
    tokens = read(tmp_path, CLEAN + "e,1,2\n")
    assert tokens.labels.tolist() == ["NA", "e", "É", "e"]
    assert tokens.values.tolist() == [*VALUES, [1, 2]]


def test_a_square_table_of_distances_is_an_rdm(tmp_path):
    rdm = read(tmp_path, ",c,a,b\na,2,0,1\nb,3,1,0\nc,0,2,3\n")
    assert isinstance(rdm, rsajax.RDM)
    assert (rdm.labels, rdm.distances.tolist()) == (("a", "b", "c"), [1, 2, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\nc,d\n", "no numbers"),
        (CLEAN.replace("0.25", "NaN"), "line 3, column 2: 'NaN' is not a finite number"),
        (CLEAN.replace(",3000", ""), "line 3, column 3: .* differ in length"),
        (CLEAN.replace("\ne,", "\n,"), "line 3 has no label"),
        (CLEAN.replace("3000", '"3,000"'), "'3,000' may mark decimals or thousands"),
        ("1,5\n2,6\n3,9\n4,1\n", "first column counts the rows"),
        (b"\x00\xff\xfe\x80" + bytes(range(256)), "not a text file"),
    ],
)
def test_a_bad_or_ambiguous_table_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"file\.csv: .*{message}"):
        read(tmp_path, content)


def test_npy(tmp_path, rng):
    path, x = tmp_path / "x.npy", rng.normal(size=(2, 5, 3)).astype(np.float32)
    np.save(path, x)
    assert np.array_equal(read_input(path), x)
    with pytest.raises(ValueError, match=r"not a whole \.npy array"):
        read(tmp_path, path.read_bytes()[:-4], "x.npy")
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match=r"not a whole \.npy array of numbers"):
        read_input(path)
