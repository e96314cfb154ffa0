import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
import threading
import zipfile

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from plain import assert_same

import feedline as fl
from feedline.formats.text import writer as line_writer

TEXT = b"1 3:0.5 7:1\n0 2:1\n"
DECODERS = {
    "": bytes,
    ".gz": gzip.decompress,
    ".GZ": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": lambda packed: pa.decompress(packed, len(TEXT), "zstd", asbytes=True),
    ".zip": lambda packed: zipfile.ZipFile(io.BytesIO(packed)).read("rows"),
}
WRITE_MANY_ROWS = """
import sys, numpy as np, feedline as fl
numbers = np.random.default_rng(0).integers(2**40, size=(20_000, 2))
data = fl.Dataset.from_arrays({"label": numbers[:, 0], "ids": numbers})
"""


@pytest.fixture
def data():
    return fl.read(io.BytesIO(TEXT))


@pytest.mark.parametrize("prefix", ["", "file://", "memory://"])
@pytest.mark.parametrize("suffix", DECODERS)
def test_a_name_says_how_to_compress(tmp_path, data, prefix, suffix):
    dest = f"{prefix}{tmp_path}/new/rows{suffix}"
    fl.write(data, dest, "libsvm")
    with fsspec.open(dest) as written:
        assert DECODERS[suffix](written.read()) == TEXT
    assert_same(fl.read(dest), data)


@pytest.mark.parametrize("format", ["libsvm", "npz", "parquet", "arrow"])
def test_streams_get_the_same_bytes_and_stay_open(tmp_path, data, format, capfdbinary):
    class Sipping(io.BytesIO):
        def write(self, content):
            return super().write(content[:5])

    fl.write(data, tmp_path / "file", format)
    fl.write(data, out := Sipping(), format)
    fl.write(data, "-", format)
    assert out.getvalue() == capfdbinary.readouterr().out == (tmp_path / "file").read_bytes()


def test_a_pipe_and_a_link_are_not_replaced(tmp_path, data):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=fl.write, args=(data, pipe, "libsvm"))
    writer.start()
    assert pipe.read_bytes() == TEXT
    writer.join()
    (tmp_path / "link").symlink_to("target")
    fl.write(data, tmp_path / "link", "libsvm")
    assert pipe.is_fifo() and (tmp_path / "target").read_bytes() == TEXT


@pytest.mark.parametrize("prefix", ["", "memory://"])
@pytest.mark.parametrize("name", ["rows", "rows.gz"])
def test_a_failure_keeps_the_old_file(tmp_path, data, prefix, name, monkeypatch):
    monkeypatch.setattr(line_writer, "SLICE_BYTES", 1)
    bad = fl.Dataset.from_arrays({"label": np.zeros(9), "ids": [[1]] * 8 + [[-1]]})
    fl.write(data, f"{prefix}{tmp_path}/{name}", "libsvm")
    for dest in (name, f"new-{name}"):
        with pytest.raises(ValueError, match="row 8"):
            fl.write(bad, f"{prefix}{tmp_path}/{dest}", "libsvm")
    system, folder = fsspec.url_to_fs(f"{prefix}{tmp_path}")
    assert system.find(folder) == [f"{folder}/{name}"]
    assert_same(fl.read(f"{prefix}{tmp_path}/{name}"), data)


@pytest.mark.parametrize("moment", ["write", "fsync", "replace"])
def test_a_killed_writer_leaves_the_old_file(tmp_path, data, moment):
    fl.write(data, tmp_path / "rows", "libsvm")
    kill = f"""
import os
def die_at(frame, event, function):
    if event == "c_call" and function.__name__ == "{moment}" and len(os.listdir(sys.argv[1])) > 1:
        os.kill(os.getpid(), 9)
sys.setprofile(die_at)
fl.write(data, sys.argv[1] + "/rows", "libsvm")
"""
    done = subprocess.run([sys.executable, "-c", WRITE_MANY_ROWS + kill, tmp_path])
    assert done.returncode == -signal.SIGKILL
    assert_same(fl.read(tmp_path), data)


def test_a_full_disk_is_an_error_that_leaves_nothing(tmp_path):
    fill = """
import errno, resource
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
for format in ("libsvm", "npz", "parquet", "arrow"):
    for suffix in ("", ".gz", ".zst", ".zip"):
        try:
            fl.write(data, sys.argv[1] + "/rows" + suffix, format)
        except OSError as error:
            print(errno.errorcode[error.errno])
"""
    command = [sys.executable, "-c", WRITE_MANY_ROWS + fill, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["EFBIG"] * 16)
    # Python 3.14's gzip complains when it drops the bytes that it could not write.
    assert done.stderr == "" or done.stderr.endswith("lost gzip_file\n")
    assert list(tmp_path.iterdir()) == []


def test_wrong_calls_say_what_to_pass(tmp_path, data):
    with pytest.raises(ValueError, match='"libsvm"'):
        fl.write(data, tmp_path / "rows", "svm")
    with pytest.raises(ValueError, match='"wb"'):
        fl.write(data, io.StringIO(), "libsvm")
    with pytest.raises(ValueError, match="Dataset"):
        fl.write(tmp_path / "rows", data, "libsvm")
    with pytest.raises(IsADirectoryError):
        fl.write(data, tmp_path, "libsvm")
    assert list(tmp_path.iterdir()) == []


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "a").touch(0o600)
    fl.write(fl.Dataset.from_arrays({"x": [1]}), tmp_path / "a", "npz")
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600
