import gzip
import io
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from plain import assert_same

import feedline as fl

TEXT = b"".join(b"%d %d:0.5\n" % (row % 2, row) for row in range(40_000))


class Files(SimpleHTTPRequestHandler):
    """Serves no ranges, and breaks off half-way through a file named "cut"."""

    def send_header(self, name, value):
        super().send_header("ETag" if name == "Last-Modified" else name, value)

    def copyfile(self, source, out):
        out.write(source.read(len(TEXT) // 2 if self.path == "/cut" else -1))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        server.handle_error = lambda *request: None  # a reader of the first bytes hangs up
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("name", "format"),
    [("a", "libsvm"), ("a.gz", "libsvm"), ("a.zip", "libsvm"), ("a", "parquet"), ("a", "npz")],
)
def test_a_server_without_ranges_is_enough(site, tmp_path, name, format):
    data = fl.read(io.BytesIO(TEXT))
    fl.write(data, tmp_path / name, format)
    assert_same(fl.read(f"{site}/{name}?download=1"), data)


def test_a_cut_connection_gives_no_rows(site, tmp_path):
    (tmp_path / "cut").write_bytes(TEXT)
    with pytest.raises(OSError, match="cut"):
        fl.read(f"{site}/cut")
    with pytest.raises(FileNotFoundError):
        fl.read(f"{site}/missing")


def test_a_signature_stays_out_of_messages(site, tmp_path):
    (tmp_path / "bad").write_bytes(gzip.compress(b"1 1:1\n1 1:x\n"))
    with pytest.raises(fl.FormatError) as caught:
        fl.read(f"{site}/bad?signature=secret")
    assert (caught.value.path, caught.value.line) == (f"{site}/bad", 2)


def test_the_cache_sees_a_change_of_the_same_size(site, tmp_path):
    for label in (1, 2):
        (tmp_path / "a").write_text(f"{label} 1:1\n")
        os.utime(tmp_path / "a", (0, 1000 * label))
        assert fl.read(f"{site}/a", cache=True)["label"].tolist() == [label]
