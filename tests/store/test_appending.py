"""What a store remembers: its files, how they were read, and what its columns mean."""

import gzip
import io
import pickle
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from plain import as_dict
from records import libsvm_text

import feedline as fl
from feedline.columns.ids import Ids
from feedline.columns.meaning import Lineage, Meaning
from feedline.sources.files import File
from feedline.tables.chunked import Chunked


@pytest.fixture(autouse=True, params=["new files", "old files"])
def folder(request, tmp_path, monkeypatch):
    """A file is known by its hash while it is new, and later by its times."""
    monkeypatch.chdir(tmp_path)
    if request.param == "old files":
        monkeypatch.setattr("feedline.sources.on_disk.COARSE_SECONDS", -1000)


def file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def append(source, *format, **options):
    return fl.convert(source, "store", *format, append=True, **options)


def meaning(values, **meant):
    return fl.Dataset(Chunked([{"x": np.array(values)}], {"x": Meaning(**meant)}))


def test_a_folder_gives_only_its_new_files():
    file("logs/1", "1 1:1\n")
    fl.convert("logs", "store")
    file("logs/2", "2 1:1\n")
    assert append("logs")["label"].tolist() == [1, 2]
    shutil.copy("logs/1", "copy")
    assert append(["copy", file("3", "3 1:1\n"), "3"], shuffle=True)["label"].tolist() == [1, 2, 3]
    with pytest.warns(UserWarning, match="none added"):
        assert len(append(["logs", "3"])) == 3
    assert len(fl.read("3").save("store", append=True)) == 4


def test_files_that_were_recognised_are_not_hashed_again(monkeypatch):
    append(file("logs/1", "1 1:1\n"))
    monkeypatch.setattr("feedline.sources.on_disk.COARSE_SECONDS", -1000)
    file("logs/2", "2 1:1\n")
    append("logs")
    monkeypatch.setattr(File, "_hash", None)
    with pytest.warns(UserWarning, match="none added"):
        append("logs")


def test_files_that_differ_only_in_their_middle_or_partition_are_both_added():
    ends = "0 1:1\n" * 20_000
    for name, label in ("a", 1), ("b", 2):
        data = append(file(name, f"{ends}{label} 1:1\n{ends}"))
    assert data["label"].sum() == 3
    for day in 3, 4:
        part = file(f"day={day}/part.csv", "a,b\n1,2\n")
        data = fl.convert(part, "days", columns=["a", "day"], append=True)
    assert data["day"].tolist() == [3, 4]


def test_a_copy_of_a_file_that_was_only_sampled_is_not_added(monkeypatch):
    monkeypatch.setattr("feedline.sources.on_disk.COARSE_SECONDS", -1000)
    ends = "0 1:1\n" * 20_000
    with fsspec.open("memory://sampled/large", "w") as out:
        out.write(f"{ends}1 1:1\n{ends}")
    with fsspec.open("memory://sampled/small", "w") as out:
        out.write("1 1:1\n")
    fl.convert("memory://sampled/*", "store")
    with pytest.warns(UserWarning, match="none added"):
        append(file("small", "1 1:1\n"))
    for label in 1, 2:
        with pytest.raises(ValueError, match="may be a copy"):
            append(file("large", f"{ends}{label} 1:1\n{ends}"))
    assert append(fl.convert("large", "own"))["label"].sum() == 4
    assert append(file("other", f"{ends}{ends}3 1:1\n"))["label"].sum() == 7


def test_the_members_of_an_archive_are_files_of_their_own():
    with zipfile.ZipFile("days.zip", "w") as archive:
        for day in "12":
            archive.writestr(day, f"{day} 1:1\n")
    append("days.zip", member="1")
    assert append("days.zip", member="*")["label"].tolist() == [1, 2]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_grown_file_is_refused_but_not_a_new_one_in_its_place(pack):
    first = pack(b"1 1:1\n")
    fl.convert(file("log", first), "store")
    with pytest.raises(ValueError, match="log has grown"):
        append(file("log", first + pack(b"2 1:1\n")))
    assert append(file("log", pack(b"2 1:1\n3 1:1\n")))["label"].tolist() == [1, 2, 3]


def test_a_file_without_rows_may_get_some():
    append(file("first.csv", "a,b\n1,2\n"))
    append(file("today.csv", "a,b\n"))
    assert append(file("today.csv", "a,b\n3,4\n"))["a"].tolist() == [1, 3]


def test_a_store_is_added_once_and_refused_once_it_has_grown():
    fl.convert(file("1", "1 1:1\n"), "day")
    append("day")
    with pytest.warns(UserWarning, match="none added"):
        assert len(fl.read("day").save("store", append=True)) == 1
    grown = fl.convert(file("2", "2 1:1\n"), "day", append=True)
    with pytest.raises(ValueError, match="only the new rows"):
        append("day")
    assert append(grown[1:])["label"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("x,n\n10,1\nff,1\n", "x,n\n10,2\n", {"format": fl.Csv(hex=["x"])}),
        ("1,2,5\n", "1,3,5\n", {"format": fl.Ratings(scale=5)}),
        ("x,n\n-999,1\n1.5,1\n", "x,n\n-999,2\n", {"format": fl.Csv(missing=["-999"])}),
        ("x;n\n1.200;1\n2,5;1\n", "x;n\n1.200;2\n", {"format": fl.Csv(thousands=".")}),
        ("x,n\n1|2,1\n", "x,n\n1|2,2\n", {"format": fl.Csv(lists={"x": "|"})}),
        ("1 2\n", "1 3\n", {"format": fl.Csv(names=["x", "n"])}),
        ("1 2\n", "n,x\n3,1\n", {"format": fl.Csv(names=["x", "n"])}),
        ("x!n\n1!2\n", "x!n\n1!3\n", {"format": fl.Csv(delimiter="!")}),
        ("x!n\n1!2\n", "x,n\n1,3\n", {"format": fl.Csv(delimiter="!")}),
        ("x,n\n1,2\n", "x,m\n1,3\n", {"columns": "x"}),
        (b"x,n\n\xe9,1\n", b"x,n\n\xe9,2\n", {"encoding": "cp1252"}),
        (b"x,n\n\xe9,1\n", "x,n\né,2\n", {"encoding": "cp1252"}),
    ],
)
def test_an_append_reads_a_cell_as_the_first_write_did(first, second, options, command):
    fl.convert(file("a", first), "first", **options)
    fl.convert("first", "store")
    assert command("convert", file("b", second), "first", "--append")[::2] == (0, "")
    for data in fl.read("first"), append("b"):
        cells = as_dict(data)["x" if "x" in data else "label"]
        assert str(cells[0]) == str(cells[-1])


def test_a_later_option_holds_from_then_on_also_after_another_format():
    append(file("a", "x,n\n1.5,1\n"))
    append(file("b", "x,n\n-9,2\n"), fl.Csv(missing=["-9"]))
    fl.write(fl.read("a"), "c", "parquet")
    append("c")
    assert np.isnan(append(file("d", "x,n\n-9,4\n"))["x"]).tolist() == [False, True, False, True]


def test_the_same_call_again_maps_the_store():
    def shards(source, **options):
        fl.convert(source, "store", **options)
        return set(Path("store").glob("*.arrow"))

    fl.convert(file("a", "1 1:1\n"), "source")
    for source in "a", "source":
        first = shards(source, overwrite=True)
        assert shards(source) == first != shards(source, overwrite=True)
        for other in {"shuffle": True}, {"columns": "label"}:
            with pytest.raises(FileExistsError, match="overwrite=True"):
                shards(source, **other)
    shards("a", overwrite=True)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        shards(file("a", "1 1:1\n0 1:1\n"))


@pytest.mark.parametrize("options", ["", "overwrite=True", "append=True"])
def test_of_three_processes_one_builds(options):
    script = f"""if True:
        import time
        import feedline as fl
        from feedline.ingest.scanning import Scan
        pieces = Scan.pieces
        Scan.pieces = lambda *given: print("built") or time.sleep(1.5) or pieces(*given)
        print("ready", flush=True), input()
        print(len(fl.convert("a", "store", {options})))
    """
    file("a", libsvm_text(50))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    assert [job.stdout.readline() for job in jobs] == ["ready\n"] * 3
    for job in jobs:
        print(file=job.stdin, flush=True)
    words = sorted(word for job in jobs for word in job.communicate()[0].split())
    assert words == ["50"] * 3 + ["built"]


def test_meanings_pass_through_stores_and_lose_only_the_order():
    meant = {"ids": Ids(("a",), (("x", 5),), True), "lineage": (Lineage(("user",)),)}
    stored = meaning([3, 4], **meant).save("store")
    pickled = pickle.dumps(stored)
    for data in stored, fl.read("store", columns="x"), fl.convert("store", "copy"):
        assert data.schema["x"].meaning == Meaning(**meant)
    unordered = Meaning(ids=meant["ids"], lineage=(Lineage(("user",), in_order=False),))
    for data in fl.convert("store", "shuffled", shuffle=True), append(meaning([3], **meant)):
        assert data.schema["x"].meaning == unordered
    assert pickle.loads(pickled).schema["x"].meaning == Meaning(**meant)


def test_ids_of_another_fit_are_refused_and_those_of_an_update_are_not():
    append(meaning([3], ids=Ids(("a",))))
    assert append(meaning([4], ids=Ids(("a", "b")))).schema["x"].meaning.ids.fits == ("a", "b")
    for fits in ("c",), ("a", "c"):
        with pytest.raises(ValueError, match="two fits"):
            append(meaning([3], ids=Ids(fits)))
    with pytest.raises(ValueError, match="plain values"):
        append(pa.table({"x": [3]}))
    assert len(fl.read("store")) == 2


def test_each_append_with_rows_is_noted():
    rows = fl.Dataset.from_arrays({"x": np.arange(5)})
    append(rows[:0])
    pickled = pickle.dumps(append(rows))
    for part in rows[:2], rows[:0], rows:
        data = append(part)
    assert data._table.appended_at == fl.convert("store", "copy")._table.appended_at == (5, 7)
    assert pickle.loads(pickled)._table.appended_at == ()
    assert fl.convert("store", "shuffled", shuffle=True)._table.appended_at == ()


def times(unit, *values, zone=None):
    return pa.table({"t": pa.array(values, pa.timestamp(unit, zone))})


def test_the_finest_unit_wins_unless_a_stored_time_does_not_fit_it():
    append(times("s", 1))
    assert append(times("ns", 2 * 10**9))["t"].dtype == "M8[s]"
    append(times("ms", 2500))
    data = append(fl.Dataset.from_arrow(times("s", 3)))
    assert data["t"].dtype == "M8[ms]"
    assert data["t"].astype(int).tolist() == [1000, 2000, 2500, 3000]
    before = as_dict(append(times("s", datetime(9999, 1, 1))))
    with pytest.raises(ValueError, match="too far from 1970"):
        append(times("ns", 1))
    assert as_dict(fl.read("store")) == before


def test_times_with_and_without_a_zone_do_not_mix():
    assert append(times("s", 1, zone="Asia/Tokyo")).schema["t"].meaning.zone == "Asia/Tokyo"
    with pytest.raises(ValueError, match="without a zone"):
        append(times("s", 2))
    assert len(append(times("s", 2, zone="UTC"))) == 2


def test_a_stream_is_always_added():
    for _ in range(2):
        data = append(io.BytesIO(b"1 1:1\n"))
    assert len(data) == 2


def test_a_file_at_a_url_that_still_starts_with_its_rows_is_refused():
    def upload(text):
        fsspec.filesystem("memory").pipe_file(url, text.encode())
        return url

    url = f"memory://{Path.cwd().name}/log"
    fl.convert(upload("1 1:1\n"), "store")
    with pytest.raises(ValueError, match="log has grown"):
        append(upload("1 1:1\n2 1:1\n"))
    assert append(upload("2 1:1\n3 1:1\n"))["label"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("value", [86400.001, 1234567.89, 2.0**24 + 1])
def test_an_append_that_would_lose_digits_is_refused(value):
    append(pa.table({"x": np.float32([1])}))
    kept = [0.123456789, 86400.5, 20000.1]
    assert append(pa.table({"x": kept}))["x"][1:].tolist() == np.float32(kept).tolist()
    with pytest.raises(fl.FormatError, match=f"cannot append {value}"):
        append(pa.table({"x": [0.5, value]}))


def test_new_shards_are_as_private_as_the_store():
    append(file("a", "1 1:1\n"))
    for path in Path("store").iterdir():
        path.chmod(0o640)
    append(file("b", "2 1:1\n"), shuffle=True)
    assert {path.stat().st_mode & 0o777 for path in Path("store").glob("[!.]*")} == {0o640}


def test_a_packed_file_is_known_by_its_content():
    append(file("log.gz", gzip.compress(b"u,x\n1,2\n")))
    assert len(append([file("copy", "u,x\n1,2\n"), file("next", "u,x\n5,6\n")])) == 2
    with pytest.raises(ValueError, match="has grown"):
        append(file("log.gz", gzip.compress(b"u,x\n1,2\n3,4\n")))


def test_a_packed_copy_of_a_file_that_was_only_sampled_is_refused():
    content = b"x\n" + b"".join(b"%d\n" % n for n in range(30_000))
    with fsspec.open("memory://sampled/day.csv", "wb") as out:
        out.write(content)
    fl.convert("memory://sampled/day.csv", "store")
    with pytest.raises(ValueError, match="may be a copy"):
        append(file("day.csv.gz", gzip.compress(content)))


def test_a_first_day_without_records_fixes_no_types():
    append(file("first", "u;x\n"), fl.Csv(hex=["u"]))
    assert as_dict(append(file("day", "u;x\n1f;a\n"))) == {"u": [31], "x": ["a"]}
