"""Arrow IPC and Parquet, and what they share with npz."""

import gzip
import io
import random
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.formats import row_groups
from feedline.formats.base import ScanOptions
from feedline.formats.registry import given_format
from feedline.sources.files import resolve

WRITERS = {"parquet": pq.ParquetWriter, "file": pa.ipc.new_file, "stream": pa.ipc.new_stream}
TABLE = pa.table(
    {
        "late_null": [1, 2, 3, None, 5],
        "flag": [True, False, True, True, None],
        "ids": [[1, 2], [], None, [2**63 - 1], [4]],
        "inner_null": [[1], [2], [], [3], [None]],
        "city": pa.array(["a", "b", None, "a", "ü"]).dictionary_encode(),
    }
)


def stored(table, kind, rows=2):
    out = io.BytesIO()
    with WRITERS[kind](out, table.schema) as writer:
        writer.write_table(table, rows)
    return out.getvalue()


def varied():
    return fl.Dataset.from_arrays(
        {
            "real": np.array([0.1, np.nan, -np.inf], np.float32),
            "half": np.array([1, 2, 3], np.float16),
            "big": np.array([2**64 - 1, 0, 1], np.uint64),
            "flag": [True, False, True],
            "when": np.array(["2020-01-01", "NaT", "1960-05-05"], "M8[s]"),
            "grid": np.arange(12, dtype=np.int8).reshape(3, 2, 2),
            "text": ["größe", "", "a\0"],
            "words": [["a", "b"], [], ["c"]],
            "points": fl.Ragged.from_lengths(np.arange(6.0).reshape(3, 2), [1, 0, 2]),
            "nested": [[[1], []], [], [[2, 3]]],
        }
    )


@pytest.mark.parametrize("format", ["npz", "parquet", "arrow"])
@pytest.mark.parametrize("name", ["data", "data.gz"])
def test_every_kind_of_column_reads_back_equal(tmp_path, format, name):
    data = varied()
    for view in (data, data[:0], data[1:], fl.concat([data[2:], data.take([1, 0, 0])])):
        fl.write(view, tmp_path / name, format)
        assert_same(fl.read(tmp_path / name), view)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("rows", range(1, 6))
def test_the_schema_does_not_depend_on_batch_borders(tmp_path, kind, rows):
    (tmp_path / "data").write_bytes(stored(TABLE, kind, rows))
    wanted = fl.Dataset.from_arrow(TABLE)
    assert wanted["late_null"].dtype == np.float64
    assert_same(fl.read(tmp_path / "data"), wanted)
    assert_same(fl.read(io.BytesIO(gzip.compress(stored(TABLE, kind, rows)))), wanted)
    assert_same(fl.convert(tmp_path / "data", tmp_path / "store"), wanted)


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("ids", [[2**53 + 1, None], [None, 2**53 + 1]])
def test_large_integers_never_turn_real(rows, ids):
    with pytest.raises(ValueError, match="too large for float64"):
        fl.read(io.BytesIO(stored(pa.table({"id": ids}), "parquet", rows)))


def test_a_large_row_group_comes_in_pieces_and_goes_on_from_each(tmp_path, monkeypatch):
    monkeypatch.setattr(row_groups, "_VALUES_A_BATCH", 3)
    for part in range(2):
        table = pa.table({"row": range(10 * part, 10 * part + 10)})
        (tmp_path / f"part-{part}").write_bytes(stored(table, "parquet", 10))

    def scan(after=None):
        return list(given_format("parquet")._scan(resolve(tmp_path), ScanOptions(), after))

    pieces = scan()
    assert len(pieces) > 4
    for piece in pieces:
        rest = [row for later in scan(piece.bookmark) for row in later.chunk["row"]]
        assert rest == list(range(piece.chunk["row"][-1] + 1, 20))


def test_parts_may_be_empty_or_reordered_but_not_different(tmp_path):
    (tmp_path / "0").write_bytes(b"")
    pq.write_table(pa.table({"a": [1], "b": ["x"]}), tmp_path / "1")
    pq.write_table(pa.table({"b": ["y"], "a": [2]}), tmp_path / "2")
    assert as_dict(fl.read(tmp_path)) == {"a": [1, 2], "b": ["x", "y"]}
    assert len(fl.read(tmp_path / "0", "parquet")) == 0
    pq.write_table(pa.table({"a": [1]}), tmp_path / "3")
    with pytest.raises(fl.FormatError, match="3: found the columns"):
        fl.read(tmp_path)


@pytest.mark.parametrize(
    ("table", "reason"),
    [(pa.table({"s": [b"a"]}), "binary"), (pa.table([[1], [2]], ["a", "a"]), 'named "a"')],
)
def test_what_is_no_column_is_named(table, reason):
    with pytest.raises(fl.FormatError, match=reason):
        fl.read(io.BytesIO(stored(table, "file")))


def test_joined_streams_are_not_read_in_part():
    with pytest.raises(fl.FormatError, match="more follows"):
        fl.read(io.BytesIO(2 * stored(TABLE, "stream")))


@pytest.mark.parametrize("format", ["npz", "parquet", "arrow"])
def test_damage_is_a_format_error(format):
    out = io.BytesIO()
    fl.write(varied(), out, format)
    whole, rng, refused = out.getvalue(), random.Random(0), 0
    for _ in range(300):
        with pytest.raises(fl.FormatError):
            fl.read(io.BytesIO(whole[: rng.randrange(1, len(whole) - 20)]), format)
        changed = bytearray(whole)
        changed[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        try:
            fl.read(io.BytesIO(changed), format)
        except fl.FormatError:
            refused += 1
    assert refused > 30


def test_ids_stored_as_decimals_stay_exact(tmp_path):
    def written(*numbers):
        column = pa.array(map(Decimal, numbers), pa.decimal128(38, 0))
        pq.write_table(pa.table({"id": column}), tmp_path / "a")
        return tmp_path / "a"

    assert fl.read(written(2**53 + 1, -3))["id"].tolist() == [2**53 + 1, -3]
    with pytest.raises(fl.FormatError, match="too large for int64"):
        fl.read(written(2**70))


@pytest.mark.parametrize("rows", [0, 3])
def test_the_categories_of_polars_are_text(tmp_path, rows):
    tags = ["u", "v", "u"][:rows]
    pl.DataFrame({"tag": pl.Series(tags, dtype=pl.Categorical)}).write_ipc(tmp_path / "a")
    assert fl.read(tmp_path / "a")["tag"].to_pylist() == tags


def test_an_empty_part_says_nothing_of_the_types(tmp_path):
    for number, column in enumerate([pa.nulls(0), ["x"], pa.nulls(0)]):
        pq.write_table(pa.table({"tag": column}), tmp_path / f"part-{number}")
    assert fl.read(tmp_path)["tag"].to_pylist() == ["x"]


def test_parquet_refuses_what_it_could_not_read_back():
    with pytest.raises(ValueError, match="size 0"):
        fl.write(fl.Dataset.from_arrays({"x": np.zeros((2, 0))}), io.BytesIO(), "parquet")
