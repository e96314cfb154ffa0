import gzip
import io
import os
import threading
import traceback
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

    def send_head(self):
        if self.path.startswith("/denied") or (
            self.path.startswith("/busy") and self.command == "GET"
        ):
            return self.send_error(403 if "denied" in self.path else 503)
        return super().send_head()

    def copyfile(self, source, out):
        out.write(source.read(len(TEXT) // 2 if self.path.startswith("/cut") else -1))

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


@pytest.mark.parametrize(
    ("name", "says"),
    [("missing", "404"), ("denied", "403"), ("busy", "503"), ("cut", "cut"), ("denied/", "403")],
)
def test_a_failure_names_its_cause_and_no_secret(site, tmp_path, command, name, says):
    for served in ("busy", "cut"):
        (tmp_path / served).write_bytes(TEXT)
    url = f"{site.replace('//', '//ann:secret@')}/{name}" + "?sig=secret" * (name[-1] != "/")
    with pytest.raises(OSError, match=says) as caught:
        fl.read(url)
    assert "secret" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
    code, _, errors = command("info", url)
    assert (code, errors.count("\n"), "secret" in errors) == (1, 1, False)


def test_no_secret_is_stored_or_told_of_a_store(site, tmp_path, cache_folder):
    (tmp_path / "a").write_text("1 1:1\nbad\n")
    (tmp_path / "a.query").write_text("2\n")
    site = site.replace("//", "//ann:secret@")
    ranked = fl.Libsvm(query_file=f"{site}/a.query?sig=secret")
    with pytest.warns(UserWarning, match="skipped"):
        fl.read(f"{site}/a?sig=secret", ranked, cache=True, on_error="skip")
    [entry] = cache_folder.iterdir()
    assert not any(b"secret" in bytes(f) + f.read_bytes() for f in entry.iterdir())
    (tmp_path / "a.query").write_text("3\n")
    with pytest.raises(fl.FormatError, match="add up to 3") as caught:
        fl.read(f"{site}/a", ranked, on_error="skip")
    assert "secret" not in str(caught.value)

    fl.Dataset.from_arrays({"x": [1]}).save(tmp_path / "store")
    next((tmp_path / "store").glob("part-*")).write_bytes(b"changed")
    with pytest.raises(fl.StoreError, match="checksum") as caught:
        fl.read(f"{site}/store/")["x"]
    assert "secret" not in str(caught.value)


def test_the_cache_sees_a_change_of_the_same_size(site, tmp_path):
    for label in (1, 2):
        (tmp_path / "a").write_text(f"{label} 1:1\n")
        os.utime(tmp_path / "a", (0, 1000 * label))
        assert fl.read(f"{site}/a", cache=True)["label"].tolist() == [label]
