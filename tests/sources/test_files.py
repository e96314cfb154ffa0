import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import threading
import zipfile

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.sources.files import resolve

TEXT = b"".join(b"%d %d:0.5\n" % (row % 2, row) for row in range(300))
CODECS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


PACKINGS = {
    **CODECS,
    "plain": bytes,
    "zip": lambda data: zipped({"data.txt": data}),
    "gzip in zip": lambda data: zipped({"data.gz": gzip.compress(data)}),
}


class Trickle:
    """Has nothing but `read`, and gives a few bytes at a time, as a socket may."""

    def __init__(self, content):
        self.rest = io.BytesIO(content)

    def read(self, count):
        return self.rest.read(min(count, 3))


@pytest.fixture(params=["path", "file url", "url", "file object", "trickle"])
def placed(request, tmp_path):
    def place(content):
        path = tmp_path / "data"
        path.write_bytes(content)
        fsspec.filesystem("memory").pipe(str(path), content)
        return {
            "path": path,
            "file url": f"file://{path}",
            "url": f"memory://{path}",
            "file object": io.BytesIO(content),
            "trickle": Trickle(content),
        }[request.param]

    return place


def contents(source, member=None):
    found = []
    for file in resolve(source, member):
        with file.open() as stream:
            found.append(stream.read())
    return found


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("content", [TEXT, b"", b"1"], ids=["rows", "empty", "one byte"])
def test_the_head_is_delivered_again(placed, packing, content):
    (file,) = resolve(placed(PACKINGS[packing](content)))
    assert (file.head(4), file.head(100), file.head(2)) == (content[:4], content[:100], content[:2])
    with file.open(lambda count: None) as stream:
        buffer = bytearray(1000)
        count = stream.readinto(buffer)
        assert buffer[:count] == content[:1000]
        assert stream.read() == content[1000:]


@pytest.mark.parametrize("codec", CODECS)
def test_joined_streams_give_all_rows(placed, codec):
    parts = [TEXT, b"", TEXT[::-1]]
    assert contents(placed(b"".join(map(CODECS[codec], parts)))) == [b"".join(parts)]


@pytest.mark.parametrize("codec", ["gzip", "bz2", "xz"])
def test_padding_between_streams_is_no_end(codec):
    assert contents(io.BytesIO(2 * (CODECS[codec](TEXT) + bytes(512)))) == [2 * TEXT]


def test_a_zstd_file_with_a_long_window_is_not_called_damaged():
    # A frame that asks for a window of 2 GB, and holds one raw block of one byte.
    frame = b"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00" + b"1"
    with pytest.raises(fl.FormatError, match="zstd -dc --long=31"):
        contents(io.BytesIO(frame))


@pytest.mark.parametrize("packing", [*CODECS, "zip"])
def test_a_cut_at_any_byte_is_an_error(packing):
    packed = PACKINGS[packing](TEXT[:300])
    before = b"" if packing == "zip" else packed
    for end in range(1 if before else 4, len(packed)):
        with pytest.raises(fl.FormatError, match="cut off or damaged"):
            contents(io.BytesIO(before + packed[:end]))


@pytest.mark.parametrize("packing", ["gzip", "bz2", "xz", "zip"])
def test_a_changed_byte_never_changes_the_content(packing):
    copies = 1 if packing == "zip" else 2
    packed = copies * PACKINGS[packing](TEXT[:300])
    refused = 0
    for at in range(10, len(packed)):
        changed = bytearray(packed)
        changed[at] ^= 0x55
        try:
            assert contents(io.BytesIO(changed)) == [copies * TEXT[:300]]
        except fl.FormatError:
            refused += 1
    assert refused > len(packed) // 2


def test_a_failing_source_is_not_called_damaged():
    class Failing(io.BytesIO):
        def read(self, count):
            if self.tell() > 20:
                raise ConnectionResetError("gone")
            return super().read(min(count, 10))

    with pytest.raises(ConnectionResetError):
        contents(Failing(gzip.compress(TEXT)))


@pytest.mark.parametrize("packing", ["plain", *CODECS])
def test_a_file_counts_its_stored_bytes_and_pickles(tmp_path, packing):
    stored = PACKINGS[packing](random.Random(0).randbytes(200_000))
    (tmp_path / "data").write_bytes(stored)
    (file,) = pickle.loads(pickle.dumps(resolve(tmp_path / "data")))
    counts = []
    with file.open(counts.append) as stream:
        stream.read()
    assert sum(counts) == file.size == len(stored)
    assert file.seekable == (packing == "plain")


@pytest.mark.parametrize("prefix", ["", "memory://"])
def test_folders_and_globs_are_in_natural_order_without_litter(tmp_path, prefix):
    data = ["day_2", "day_10", "more/part-9", "more/part-10"]
    litter = ["_SUCCESS", ".day_2.crc", "_temporary/0/part-1", ".git/config"]
    folder = tmp_path / ".hidden"
    for name in litter + data[::-1]:
        with fsspec.open(f"{prefix}{folder}/{name}", "wb") as out:
            out.write(name.encode())
    wanted = [name.encode() for name in data]
    for pattern in ("", "/", "/*", "/**"):
        assert contents(f"{prefix}{folder}{pattern}") == wanted
    assert contents(f"{prefix}{folder}/day_*") == wanted[:2]
    assert (
        contents([f"{prefix}{folder}/more", f"{prefix}{folder}/day_2"]) == wanted[2:] + wanted[:1]
    )
    for missing in ("/night_*", "/day_3"):
        with pytest.raises(FileNotFoundError):
            resolve(f"{prefix}{folder}{missing}")


def test_a_name_with_brackets_is_no_glob(tmp_path):
    (tmp_path / "a[1]").write_bytes(b"brackets")
    (tmp_path / "a1").write_bytes(b"digit")
    assert contents(tmp_path / "a[1]") == [b"brackets"]


def test_members_are_never_mixed_silently(placed):
    litter = {"d/": b"", "__MACOSX/d/._train": b"x", "d/.DS_Store": b"x"}
    assert contents(placed(zipped({**litter, "d/train": b"a"}))) == [b"a"]
    archive = zipped({**litter, "d/train10": b"b", "d/train2": b"a", "d/test": b"c"})
    with pytest.raises(fl.FormatError, match=r'"d/test", "d/train2", "d/train10".*member='):
        contents(placed(archive))
    assert contents(placed(archive), "d/test") == contents(placed(archive), "test") == [b"c"]
    assert contents(placed(archive), "train*") == [b"a", b"b"]
    assert contents(placed(archive), ["test", "train2"]) == [b"c", b"a"]
    with pytest.raises(ValueError, match=r'no member "valid".*"d/test"'):
        contents(placed(archive), "valid")
    with pytest.raises(ValueError, match="zip archive"):
        contents(placed(TEXT), "test")


def test_npz_is_not_unpacked(placed):
    out = io.BytesIO()
    np.savez(out, x=np.arange(3), y=np.arange(3))
    assert contents(placed(out.getvalue())) == [out.getvalue()]


def test_a_file_object_is_read_from_where_it_stands_and_left_open():
    source = io.BytesIO(b"skip" + gzip.compress(TEXT))
    source.read(4)
    assert contents(source) == [TEXT]
    assert not source.closed


def test_standard_input_and_named_pipes(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT))))
    assert contents("-") == [TEXT]
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[TEXT])
    writer.start()
    assert contents(tmp_path / "pipe") == [TEXT]
    writer.join()


@pytest.mark.parametrize("source", [[], 7, b"1 1:1", io.StringIO("1 1:1"), {"a", "b"}])
def test_what_is_no_source_is_refused(source):
    with pytest.raises(ValueError, match=r"source|rb"):
        resolve(source)


def test_side_files_of_lightgbm_are_no_rows(tmp_path):
    (tmp_path / "rank.train").write_text("1 1:1\n0 2:1\n")
    (tmp_path / "rank.train.query").write_text("2\n")
    for source in (tmp_path, tmp_path / "rank.*"):
        assert fl.read(source)["label"].tolist() == [1, 0]
    assert len(fl.read(tmp_path / "rank.train.query", "libsvm")) == 1


@pytest.mark.parametrize("pattern", ["", "/*", "/**", "/**/part*", "/*/part*", "/**/**/part*"])
def test_links_repeat_no_file_and_lead_in_no_circle(tmp_path, pattern):
    top = tmp_path / "top"
    for folder in (top / "day_1", top / "day_2", tmp_path / "elsewhere", tmp_path / "beside"):
        folder.mkdir(parents=True)
        (folder / "part").write_text(folder.name)
    links = {"current": "day_2", "day_1/up": "..", "day_2/up": "../..", "day_1/part2": "part"}
    for name, target in {**links, "day_3": "../elsewhere", "latest": "day_3"}.items():
        (top / name).symlink_to(target)
    assert contents(f"{top}{pattern}") == [b"day_1", b"day_2", b"elsewhere"]
    assert contents([top / "day_2", top / "current"]) == [b"day_2"] * 2
