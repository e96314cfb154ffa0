"""The published figures of real Criteo, CSV and ratings files."""

import numpy as np
import pytest

import feedline as fl

OPTIONS = {"criteo": fl.Criteo, "csv": fl.Csv, "ratings": fl.Ratings}
CRITEO = ["paddlerec_part-0.txt", "test_unlabelled.txt", "train_1000.txt"]
CRITEO_COPIES = ["criteo_sample.txt", "criteo_train.tiny.csv"]
RATINGS = ["deeprec_small_train.txt", "lastfm_100.txt", "tisas_sample.txt"]
FILES = [
    *(f"criteo/{name}" for name in CRITEO),
    *(f"csv/{name}" for name in ["avazu_sample.txt", *CRITEO_COPIES]),
    *(f"ratings/{name}" for name in RATINGS),
]


def by_published_name(data):
    columns = {name: data[name] for name in data.schema}
    if "sparse" in columns:
        dense, sparse = columns.pop("dense"), columns.pop("sparse")
        columns |= {"integers": dense.ravel(), "tokens": sparse.ravel()}
        columns |= {f"I{n + 1}": column for n, column in enumerate(dense.T)}
        columns |= {f"C{n + 1}": column for n, column in enumerate(sparse.T)}
    return columns


def assert_figures(column, figures, *, tokens):
    filled = column[column != -1] if tokens else column[column == column]
    assert len(filled) == figures["count"]
    exact = np.array_equal(filled, np.round(filled))
    assert sum(filled.tolist()) == (figures["sum"] if exact else pytest.approx(figures["sum"]))


@pytest.mark.parametrize("name", FILES)
def test_counts_and_sums(real_data, expected, name):
    wanted = expected[name]
    data = fl.read(real_data / name, OPTIONS[wanted["format"]](**wanted["options"]))
    columns = by_published_name(data)
    assert len(data) == wanted["rows"]
    assert set(columns) == set(wanted["columns"])
    for key, figures in wanted["columns"].items():
        if wanted["format"] == "criteo":
            tokens = key[0] == "C" or key == "tokens"
        else:
            tokens = key in wanted["options"].get("hex", ())
        assert_figures(columns[key], figures, tokens=tokens)


@pytest.mark.parametrize("name", CRITEO)
def test_criteo_needs_no_options(real_data, name):
    data = fl.read(real_data / "criteo" / name)
    assert list(data.schema) == ["label", "dense", "sparse"][name.startswith("test") :]


@pytest.mark.parametrize("name", CRITEO_COPIES)
def test_copies_with_a_header_read_as_criteo(real_data, expected, name):
    columns = by_published_name(fl.read(real_data / "csv" / name, "criteo"))
    for key, figures in expected[f"csv/{name}"]["columns"].items():
        if key != "Id":
            assert_figures(columns[key.replace("Label", "label")], figures, tokens=key[0] == "C")


def test_avazu_keeps_its_ids_and_tokens(real_data):
    path = real_data / "csv" / "avazu_sample.txt"
    header, *rows = (line.split(",") for line in path.read_text().splitlines())
    data = fl.read(path)
    assert list(data.schema) == header
    assert data["id"].dtype == np.uint64
    assert data["id"].tolist() == [int(row[0]) for row in rows]
    assert data["device_ip"].to_pylist() == [row[12] for row in rows]
