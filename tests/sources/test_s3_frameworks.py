"""Reading and writing single files on an S3-compatible server on loopback."""

import fsspec
import numpy as np
import pytest
from moto.server import ThreadedMotoServer
from plain import assert_same

import feedline as fl
from feedline.sources.destinations import open_destination

pytestmark = pytest.mark.frameworks


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setitem(fsspec.config.conf, "s3", {"key": "a", "secret": "b", "endpoint_url": url})
        system = fsspec.filesystem("s3")
        system.mkdir("files")
        yield system
    server.stop()


def rows(start, stop):
    ids = fl.Ragged.from_lengths(np.arange(start, stop), [1] * (stop - start))
    return fl.Dataset.from_arrays({"ids": ids})


@pytest.mark.parametrize(
    ("format", "suffix"), [("slots", ""), ("slots", ".gz"), ("slots", ".zip"), ("parquet", ".pq")]
)
def test_parts_are_written_and_read_in_order(s3, format, suffix):
    folder = f"s3://files/{format}{suffix}"
    fl.write(rows(5, 9), f"{folder}/day_10{suffix}", format)
    fl.write(rows(0, 5), f"{folder}/day_2{suffix}", format)
    s3.pipe(f"{folder}/_SUCCESS", b"done")
    s3.pipe(f"{folder}/", b"")  # as a console marks a folder
    for source in (folder, f"{folder}/", f"{folder}/day_*"):
        assert_same(fl.read(source), rows(0, 9))


def test_the_cache_sees_a_change_of_the_same_size(s3):
    for start in (1, 2):
        fl.write(rows(start, start + 3), "s3://files/cached", "slots")
        assert_same(fl.read("s3://files/cached", cache=True), rows(start, start + 3))


@pytest.mark.parametrize("size", [10, 60 << 20])
def test_a_failed_write_keeps_the_old_object(s3, size):
    s3.pipe("files/old", b"old")
    with pytest.raises(KeyboardInterrupt), open_destination("s3://files/old") as out:
        out.write(bytes(size))
        raise KeyboardInterrupt
    assert s3.cat("files/old") == b"old"


@pytest.mark.parametrize("marker", ["", "/"])
def test_an_empty_object_that_marks_a_folder_hides_nothing(s3, marker):
    top = f"files/marked{len(marker)}"
    for folder in ("logs", "store"):
        s3.call_s3("put_object", Bucket="files", Key=f"{top[6:]}/{folder}{marker}", Body=b"")
    fl.write(rows(0, 5), f"s3://{top}/logs/a", "slots")
    for source in ("logs", "logs/", "lo*", "logs/*"):
        assert_same(fl.read(f"s3://{top}/{source}"), rows(0, 5))
    rows(0, 5).save(f"s3://{top}/store")
    assert_same(fl.read(f"s3://{top}/store"), rows(0, 5))
