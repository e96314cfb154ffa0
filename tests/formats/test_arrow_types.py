"""Arrow's types as columns, whether they come from a file, a table or a stream."""

import io
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.columns.chunks import chunk_rows
from feedline.columns.column import to_numpy
from feedline.dataset import table_of
from feedline.formats import parquet, row_groups
from feedline.ingest.reading import open_source

NESTED = pa.table(
    {
        "blob": [b"x", b"y", b"z"],
        "map": pa.array([[("k", 1)]] * 3, pa.map_(pa.string(), pa.int8())),
        "user": [{"id": 1, "raw": b"", "home": {"city": "a"}}, None, {"id": 3, "home": None}],
        "clicks": [[{"item": 1, "tags": ["t"]}, {"item": 2}], None, [{"item": 3}]],
    }
)


def written(table, kind="parquet", **options):
    out = io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, out, **options)
    else:
        with getattr(pa.ipc, f"new_{kind}")(out, table.schema) as writer:
            writer.write_table(table)
    return io.BytesIO(out.getvalue())


def parts(folder, *columns, **options):
    for number, column in enumerate(columns):
        pq.write_table(pa.table({"c": column}), folder / f"{number}.parquet", **options)
    return fl.read(folder)


@pytest.mark.parametrize("kind", ["parquet", "file", "stream", "table"])
def test_structs_are_flat_and_what_is_left_out_is_no_obstacle(kind):
    def read(columns):
        return fl.read(NESTED if kind == "table" else written(NESTED, kind), columns=columns)

    wanted = {
        "clicks.tags": [[["t"], []], [], [[]]],
        "user.home.city": ["a", "", ""],
        "clicks.item": [[1, 2], [], [3]],
    }
    assert list(as_dict(read(list(wanted))).items()) == list(wanted.items())
    assert np.isnan(read("user.id")["user.id"]).tolist() == [False, True, False]
    with pytest.raises(ValueError, match=r'"blob".*columns='):
        read(None)
    with pytest.raises(KeyError, match=r'no column "user".*"user\.id"'):
        read("user")


def test_a_nested_name_may_not_clash():
    with pytest.raises(ValueError, match=r'two columns are named "a\.b"'):
        fl.Dataset.from_arrow({"a": [{"b": 1}], "a.b": [2]})


def test_spark_times_reach_the_year_9999(tmp_path):
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    near, far = [datetime(2020, 1, 2, 0, 0, 0, 7)], [datetime(9999, 12, 31)]
    assert parts(tmp_path, near, **spark)["c"].dtype == "M8[ns]"
    assert parts(tmp_path, near, far, **spark)["c"].tolist() == near + far


def times(unit, zone=None, count=1):
    return pa.array([datetime(2024, 1, 2, 3, 4, 5)] * count, pa.timestamp(unit, zone))


@pytest.mark.parametrize("units", [("ms", "ns"), ("ns", "us"), ("s", "us", "ms")])
def test_units_of_time_mix_and_the_finest_wins(tmp_path, units):
    (tmp_path / "in").mkdir()
    finest = np.result_type(*(f"M8[{unit}]" for unit in units))
    read = parts(tmp_path / "in", *map(times, units))
    for data in read, fl.convert(tmp_path / "in", tmp_path / "store"):
        assert data["c"].dtype == finest
        assert (data["c"] == np.datetime64("2024-01-02T03:04:05")).all()


def test_a_far_date_does_not_wrap_around_beside_nanoseconds(tmp_path):
    with pytest.raises(ValueError, match=r"\"c\".* far "):
        parts(tmp_path, times("ns"), [datetime(9999, 12, 31)])


@pytest.mark.parametrize("zones", [("Asia/Tokyo", None), (None, "UTC")])
def test_parts_with_and_without_a_zone_are_refused(tmp_path, zones):
    (tmp_path / "in").mkdir()
    with pytest.raises(ValueError, match=r"1\.parquet.*without a zone"):
        parts(tmp_path / "in", *(times("us", zone) for zone in zones))
    with pytest.raises(ValueError, match="without a zone"):
        fl.convert(tmp_path / "in", tmp_path / "store")


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_zones_are_written_back(tmp_path, format):
    listed = pa.LargeListArray.from_arrays([0, 2], times("us", "UTC", 2))
    table = pa.table({"zoned": times("ms", "Asia/Tokyo"), "plain": times("ms"), "listed": listed})
    source = written(table, "parquet" if format == "parquet" else "file")
    fl.write(fl.convert(source, tmp_path / "store"), tmp_path / "out", format)
    read = pq.read_table if format == "parquet" else lambda path: pa.ipc.open_file(path).read_all()
    assert read(tmp_path / "out").equals(table)


def test_the_row_numbers_of_pandas_are_no_column(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, 4]})
    filtered = frame[frame.x != 2]
    frame.to_parquet(tmp_path / "0.parquet")
    filtered.to_parquet(tmp_path / "1.parquet")
    assert as_dict(fl.read(tmp_path)) == pd.read_parquet(tmp_path).to_dict("list")
    for data in fl.read(filtered), fl.Dataset.from_arrow(filtered):
        assert as_dict(data) == {"x": [1, 3, 4]}
    numbers = fl.read(tmp_path / "1.parquet", columns="__index_level_0__")
    assert as_dict(numbers) == {"__index_level_0__": [0, 2, 3]}
    assert len(fl.read(frame.set_axis([*"abcd"])).schema) == 2


@pytest.mark.parametrize("kind", ["parquet", "small groups", "file", "table"])
@pytest.mark.parametrize("listed", [False, True])
def test_repeated_text_comes_in_small_pieces(monkeypatch, kind, listed):
    monkeypatch.setattr("feedline.columns.arrow._MOST_REPEATED_BYTES", 100_000)
    text = pa.array(["a"] * 2500 + ["y" * 1000] * 2500).dictionary_encode()
    table = pa.table({"c": pa.ListArray.from_arrays(range(5001), text) if listed else text})
    source = table if kind == "table" else written(table, "file")
    if kind in ("parquet", "small groups"):
        groups = 500 if kind == "small groups" else None
        source = written(table, store_schema=False, row_group_size=groups)
    rows = [chunk_rows(piece.chunk) for piece in open_source(source).pieces()]
    assert (sum(rows), max(rows)) == (5000, 100)


def test_a_sound_file_that_pyarrow_cannot_read_is_not_called_damaged():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"wide": polars.Series([2], dtype=polars.Int128)})
    frame.write_parquet(wide := io.BytesIO())
    frame.write_ipc(ipc := io.BytesIO())
    for file in wide, ipc:
        with pytest.raises(fl.FormatError, match=r"pyarrow cannot read.*more than 64 bits"):
            fl.read(io.BytesIO(file.getvalue()))


def test_decimals_equal_their_text():
    cents = [Decimal(n) / 100 for n in range(1000)]
    data = fl.read(written(pa.table({"c": pa.array(cents, pa.decimal128(10, 2))})))
    assert data["c"].tolist() == list(map(float, cents))
    if hasattr(pa, "decimal32"):
        assert fl.Dataset.from_arrow({"c": pa.array([Decimal(5)], pa.decimal32(5, 0))})["c"] == 5


def test_ids_that_are_stored_as_decimals_with_places_do_not_merge():
    ids = [2**60, 2**60 + 1]
    table = pa.table({"c": pa.array(map(Decimal, ids), pa.decimal128(38, 10))})
    with pytest.raises(fl.FormatError, match=r'"c" holds decimals .* Cast it to int64'):
        fl.read(written(table))
    assert fl.read(table.cast(pa.schema({"c": pa.int64()})))["c"].tolist() == ids


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_a_tensor_keeps_its_shape(axes):
    tensor = np.arange(12).reshape(2, 2, 3).transpose(axes)
    table = pa.table({"c": pa.FixedShapeTensorArray.from_numpy_ndarray(tensor)})
    assert fl.read(written(table))["c"].tolist() == tensor.tolist()


@pytest.mark.parametrize(
    ("typed", "untyped", "read"),
    [([1, 2], [], []), ([1, 2], None, []), ("a", None, ""), (["a"], [None], [""])],
)
def test_a_part_with_only_gaps_takes_the_type_of_the_others(tmp_path, typed, untyped, read):
    data = parts(tmp_path, [untyped], [typed], [untyped])
    assert_same(data, fl.Dataset.from_arrays({"c": [read, typed, read]}))


@pytest.mark.parametrize("ahead", [1, 2000, 1 << 20])
def test_row_groups_keep_their_order_on_any_threads(tmp_path, monkeypatch, ahead):
    monkeypatch.setattr(parquet, "_BYTES_AHEAD", ahead)
    monkeypatch.setattr(row_groups, "_ROWS_A_BATCH", 15)
    (tmp_path / "in").mkdir()
    data = parts(tmp_path / "in", range(50), range(50, 51), range(51, 99), row_group_size=7)
    assert data["c"].tolist() == list(range(99))
    assert_same(fl.convert(tmp_path / "in", tmp_path / "store", threads=4), data)


@pytest.mark.parametrize(("most", "sizes"), [(1, [7] * 7 + [1]), (15, [14, 14, 14, 8]), (50, [50])])
def test_small_row_groups_are_decoded_together(tmp_path, monkeypatch, most, sizes):
    monkeypatch.setattr(row_groups, "_ROWS_A_BATCH", most)
    data = parts(tmp_path, [*range(40), None, *range(9)], row_group_size=7)
    np.testing.assert_array_equal(data["c"], [*range(40), np.nan, *range(9)])
    assert [len(chunk["c"]) for chunk in table_of(data).chunks(["c"])] == sizes


def test_parquet_is_read_by_range_from_a_url(tmp_path):
    data = parts(tmp_path, range(50), row_group_size=7)
    fl.write(data, f"memory://{tmp_path.name}/a", "parquet")
    assert_same(fl.read(f"memory://{tmp_path.name}/a"), data)


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda x: fl.Dataset.from_arrow({"x": x}),
        lambda x: fl.Dataset.from_arrow({"x": read_only(x)}),
        lambda x: fl.Dataset.from_arrow({"x": pa.ListArray.from_arrays([0, 3], x)}),
        lambda x: fl.Dataset.from_arrow({"x": pa.StructArray.from_arrays([x], ["y"])}),
        lambda x: fl.Dataset.from_arrays({"x": pa.array(x)}),
        lambda x: fl.Dataset.from_arrays({"x": pa.chunked_array([x])}),
        lambda x: fl.Dataset.from_arrays({"x": read_only(x)}),
        lambda x: fl.Dataset.from_arrays({"x": np.frombuffer(x.data.toreadonly(), x.dtype)}),
        lambda x: fl.Dataset.from_arrays({"x": pa.array(x).to_numpy()}),
        lambda x: fl.read(pa.table({"x": x})),
        lambda x: fl.read(pa.record_batch({"x": x})),
    ],
)
def test_a_dataset_does_not_change_with_the_memory_that_it_came_from(make):
    numbers = np.arange(3)
    data = make(numbers)
    before = as_dict(data)
    numbers[:] = 9
    assert as_dict(data) == before


def test_a_mapped_table_is_not_copied(tmp_path):
    (tmp_path / "a").write_bytes(written(pa.table({"x": range(9)}), "file").read())
    table = pa.ipc.open_file(pa.memory_map(str(tmp_path / "a"))).read_all()
    assert np.shares_memory(fl.read(table)["x"], table["x"].chunk(0).to_numpy())


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", "float64"])
@pytest.mark.parametrize("rows", [slice(0, 20), slice(3, 14), slice(9, 11), slice(7, 7)])
@pytest.mark.parametrize("gaps", [False, True])
def test_numbers_leave_arrow_as_its_own_method_gives_them(dtype, rows, gaps):
    array = pa.array(np.arange(20, dtype=dtype), mask=gaps & (np.arange(20) % 4 == 0))[rows]
    ours, theirs = to_numpy(array), array.to_numpy(zero_copy_only=False)
    assert ours.dtype == theirs.dtype
    np.testing.assert_array_equal(ours, np.where(array.is_null(), np.nan, theirs))


@pytest.mark.parametrize("users", [range(101, 108), range(20, -1, -3), range(0)])
@pytest.mark.parametrize("kind", ["parquet", "file", "frame"])
def test_a_named_index_of_evenly_spaced_numbers_is_a_column(users, kind, monkeypatch):
    monkeypatch.setattr(row_groups, "_ROWS_A_BATCH", 2)
    rows = {"x": list(range(len(users))), "user": list(users)}
    frame = pd.DataFrame({"x": np.arange(len(users))}, pd.RangeIndex(users, name="user"))
    table = pa.Table.from_pandas(frame)
    assert table.schema.names == ["x"]

    def source():
        return frame if kind == "frame" else written(table, kind, row_group_size=3)

    assert as_dict(fl.read(source())) == as_dict(fl.Dataset.from_arrow(frame)) == rows
    for name, values in rows.items():
        assert as_dict(fl.read(source(), columns=name)) == {name: values}


def test_the_index_of_a_frame_is_not_given_to_some_of_its_rows():
    frame = pd.DataFrame({"x": [7, 8, 9]}, pd.RangeIndex(1, 4, name="user"))
    part = pa.Table.from_pandas(frame)[1:]
    for source in part, written(part), written(part, "file"):
        assert as_dict(fl.read(source)) == {"x": [8, 9]}
    turned = pa.Table.from_pandas(frame).sort_by([("x", "descending")])
    assert as_dict(fl.read(turned)) == as_dict(fl.Dataset.from_arrow(turned)) == {"x": [9, 8, 7]}


def test_the_index_gives_way_to_a_partition_and_to_a_store_without_it(tmp_path):
    frame = pd.DataFrame({"x": [7, 8]}, pd.RangeIndex(2, name="id"))
    (tmp_path / "parts/id=5").mkdir(parents=True)
    frame.to_parquet(part := tmp_path / "parts/id=5/0.parquet")
    assert as_dict(fl.read(tmp_path / "parts")) == {"x": [7, 8], "id": [5, 5]}
    fl.convert(pa.table({"x": [6]}), tmp_path / "store")
    for source in part, frame:
        fl.convert(source, tmp_path / "store", append=True)
    assert as_dict(fl.read(tmp_path / "store")) == {"x": [6, 7, 8, 7, 8]}
