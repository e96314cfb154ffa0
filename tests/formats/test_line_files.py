"""The public files of the line formats give the figures that were counted independently."""

import numpy as np
import pytest

import feedline as fl
from feedline.ingest.scanning import Scan

FORMATS = {"libsvm": fl.Libsvm, "libffm": fl.Libffm, "ipinyou": fl.Ipinyou, "slots": fl.Slots}
FORMATS["pointer"] = fl.Pointer
NEEDED = {"convex_hull_5_test.txt": {"task": "hull"}, "slot_dnn.txt": {"id_dtype": "uint64"}}


def numbers_of(data, name):
    if name == "cities":
        return data["points"].lengths
    name = "points" if name == "coordinates" else name
    column = data[name] if name in data else np.empty(0)
    return (column.values if isinstance(column, fl.Ragged) else column).reshape(-1)


@pytest.mark.parametrize("format", FORMATS)
def test_counts_and_sums(format, real_data, expected):
    files = {name: figures for name, figures in expected.items() if figures["format"] == format}
    assert files
    for name, figures in files.items():
        options = figures["options"] | NEEDED.get(name.partition("/")[2], {})
        data = fl.read(real_data / name, FORMATS[format](dtype="float64", **options))
        assert len(data) == figures["rows"], name
        assert set(data.schema) - {"points"} <= set(figures["columns"]), name
        for column, wanted in figures["columns"].items():
            numbers = numbers_of(data, column).tolist()
            total = wanted["sum"]
            assert len(numbers) == wanted["count"], (name, column)
            assert sum(numbers) == (total if isinstance(total, int) else pytest.approx(total))


def test_the_malformed_file(real_data):
    with pytest.raises(fl.FormatError, match='txt:1: expected a label, found "python"'):
        fl.read(real_data / "libsvm/svmlight_invalid.txt", "libsvm")


def test_lightgbm_groups(real_data):
    sizes = real_data / "libsvm/rank.test.query"
    data = fl.read(real_data / "libsvm/rank.test", fl.Libsvm(query_file=sizes))
    assert np.bincount(data["qid"]).tolist() == list(map(int, sizes.read_text().split()))


def test_paddlerec_logistic_regression(real_data):
    slots = fl.Slots(sparse=["label", "feat_idx"], dense={"feat_value": 39}, fill=0)
    data = fl.read(real_data / "slots/logistic_regression.txt", slots)
    assert data["feat_value"].shape == (100, 39)
    assert data["feat_idx"].values.sum() == 993824019


def test_bad_lines_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.formats.text.driver.MOST_BAD_LINES", 50)
    monkeypatch.setattr("feedline.sources.blocks.BLOCK_BYTES", 64)
    (tmp_path / "a").write_text("x\n" * 49 + "1 1:1\n" + "x\n" * 1000)
    counts = [len(p.skipped) for p in Scan.of(tmp_path / "a", "libsvm", on_error="skip").pieces()]
    assert (sum(counts), max(counts) < 100) == (1049, True)
    (tmp_path / "a").write_text("x\n" * 50 + "1 1:1\n")
    with pytest.raises(fl.FormatError, match="a:1: expected a label"):
        fl.read(tmp_path / "a", "libsvm", on_error="skip")
