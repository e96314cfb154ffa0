"""Web servers that are slow, busy or silent, that cut connections, or whose files change."""

import gzip
import io
import os
import pickle
import signal
import socket
import threading
import time
from email.utils import formatdate

import fsspec
import numpy as np
import pytest
from plain import assert_same
from web_server import ranged

import feedline as fl
from feedline.ingest.scanning import Scan
from feedline.runtime import retries, web
from feedline.runtime.errors import SourceChanged
from feedline.sources.files import resolve

ROWS = 20_000
OLD, NEW = (b"".join(b"%d %d:123456\n" % (n, 10**6 + i) for i in range(ROWS)) for n in (1, 0))
VERSIONS = {
    "etag": lambda content: {"ETag": f'"{content[0]}"'},
    "weak etag": lambda content: {"ETag": 'W/"1"'},
    "time": lambda content: {"Last-Modified": f"Mon, 01 Jan 2024 00:00:{content[0]} GMT"},
    "none": lambda content: {},
}


def content_of(url):
    with resolve(url)[0].open() as stream:
        return stream.read()


@pytest.fixture
def short_silence(monkeypatch):
    monkeypatch.setattr(web, "SILENCE_SECONDS", 0.4)
    monkeypatch.setattr(web.WebFileSystem, "cachable", False)


@pytest.fixture
def stall():
    """Holds a server's thread until the test is over."""
    over = threading.Event()
    yield over.wait
    over.set()


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize("version", ["etag", "time"])
def test_a_download_goes_on_by_range_after_any_number_of_cuts(serve, version, stated):
    starts = []

    def answer(request):
        status, headers, body = ranged(request, OLD, VERSIONS[version](OLD))
        starts.append(len(OLD) - len(body))
        if request.command == "GET" and not stated:
            headers["Content-Length"] = None
        return status, headers, [body[:20_011]]

    assert content_of(serve(answer) + "/a") == OLD
    assert len(set(starts)) > retries.ATTEMPTS and starts == sorted(starts)


def cut_then(later, version, *, ranges, cuts=2):
    """The first GET tells the packing, and the second is the download."""
    gets = []

    def answer(request):
        gets.extend([request] * (request.command == "GET"))
        content = OLD if len(gets) <= cuts else later
        told = {"Content-Length": len(content), **VERSIONS[version](content)}
        status, headers, body = ranged(request, content, told) if ranges else (200, told, content)
        headers["Content-Length"] = len(body)
        return status, headers, [body[: 100_001 if len(gets) <= cuts else None]]

    return answer


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("version", VERSIONS)
def test_two_versions_are_never_joined(serve, version, ranges):
    assert content_of(serve(cut_then(OLD, version, ranges=ranges)) + "/a") == OLD
    with pytest.raises(SourceChanged):
        content_of(serve(cut_then(NEW, version, ranges=ranges)) + "/a")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_change_between_two_passes(serve, version):
    served = [OLD]
    scan = Scan.of(serve(lambda _: (200, VERSIONS[version](served[-1]), served[-1])) + "/a")
    assert scan.collect()[0].rows == ROWS
    served.append(NEW)
    with pytest.raises(SourceChanged):
        scan.collect()


def test_a_body_that_stays_short_is_not_cached(serve, cache_folder):
    ends = [300_001]

    def answer(request):
        size = len(OLD) if request.command == "HEAD" else None
        return 200, {"ETag": '"1"', "Content-Length": size}, OLD[: ends[-1]]

    url = serve(answer) + "/a"
    with pytest.raises(ConnectionError, match="cut after 300,001"):
        fl.read(url, cache=True)
    assert not list(cache_folder.glob("*/manifest.json"))
    ends.append(None)
    assert len(fl.read(url, cache=True)) == ROWS


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: (200, {}, b"" if request.command == "HEAD" else OLD),
        lambda request: (403, {}, b"") if request.command == "HEAD" else (200, {}, OLD),
        lambda request: (200, {"Content-Encoding": "gzip"}, gzip.compress(OLD, 1)),
        lambda request: (200, {}, [OLD]),
    ],
    ids=["HEAD says 0", "HEAD is refused", "always compressed", "no size"],
)
def test_servers_that_tell_no_true_size(serve, answer):
    assert content_of(serve(answer) + "/a") == OLD


@pytest.mark.parametrize("stated", [True, False])
def test_a_cut_body_in_the_gzip_encoding_gives_no_rows(serve, stated):
    cut = gzip.compress(OLD)[:-8]
    url = serve(lambda request: (200, {"Content-Encoding": "gzip"}, cut if stated else [cut]))
    with pytest.raises(fl.FormatError, match="cut off"):
        content_of(f"{url}/a")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_cut_is_found_where_no_size_is_stated(serve, version):
    ends = []
    url = serve(lambda _: (200, VERSIONS[version](OLD), [OLD[: ends.pop() if ends else None]]))
    [file] = resolve(f"{url}/a")
    file.head(1)
    ends += [34_000, 17_000]
    with file.open() as stream:
        assert stream.read() == OLD


def test_a_busy_server_may_name_a_date(serve, monkeypatch):
    waits, answers = [], iter([False] * 2)
    monkeypatch.setattr(retries, "pause", waits.append)
    monkeypatch.setattr(time, "time", lambda: 10**9)
    busy = 429, {"Retry-After": formatdate(10**9 + 40, usegmt=True)}, b""
    assert content_of(serve(lambda _: (200, {}, OLD) if next(answers, True) else busy)) == OLD
    assert waits == [40]


def test_a_password_with_a_slash_is_never_shown(serve):
    signed = "Basic YW5uOmEvc2VjcmV0"  # ann:a/secret
    url = serve(lambda asked: (200 if asked.headers["Authorization"] == signed else 401, {}, OLD))
    with pytest.raises(ValueError, match="%2F") as caught:
        fl.read(url.replace("//", "//ann:a/secret@") + "/a")
    assert str(caught.value).startswith(f"{url}/a: ")
    assert content_of(url.replace("//", "//ann:a%2Fsecret@") + "/a") == OLD


def test_only_silence_ends_a_download(serve, short_silence, stall, monkeypatch):
    def slowly():
        for start in range(0, len(OLD), 20_000):
            yield OLD[start : start + 20_000]
            time.sleep(0.04)

    def silent():
        yield OLD[:1000]
        stall()

    url = serve(lambda request: (200, {}, slowly() if request.path == "/slow" else silent()))
    monkeypatch.setattr(retries, "ATTEMPTS", 2)
    assert content_of(f"{url}/slow") == OLD
    with pytest.raises(TimeoutError, match="silent: the server has stopped answering"):
        content_of(f"{url}/silent")


def test_a_download_goes_on_after_silence(serve, short_silence, stall):
    def silent():
        yield OLD[:1000]
        stall()

    def answer(request):
        status, headers, body = ranged(request, OLD, {"ETag": '"1"'})
        return status, headers, body if status == 206 else silent()

    assert content_of(serve(answer) + "/a") == OLD


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_server_is_asked_again_when_it_says(serve, monkeypatch, status):
    waits, answers = [], iter([False] * 4 + [True] + [False] * 3)
    monkeypatch.setattr(retries, "pause", waits.append)
    busy = status, {"Retry-After": 7}, b""
    assert content_of(serve(lambda _: (200, {}, OLD) if next(answers, True) else busy)) == OLD
    assert waits == [7] * 5


@pytest.mark.parametrize(
    ("status", "error", "retried"),
    [
        (401, PermissionError, False),
        (403, PermissionError, False),
        (404, FileNotFoundError, False),
        (202, ConnectionError, False),
        (304, ConnectionError, False),
        (429, ConnectionError, True),
        (503, ConnectionError, True),
    ],
)
def test_a_refusal_is_called_what_it_is(serve, monkeypatch, status, error, retried):
    waits = []
    monkeypatch.setattr(retries, "pause", waits.append)
    with pytest.raises(error, match=str(status)):
        fl.read(serve(lambda request: (status, {}, b"")) + "/a")
    assert len(waits) == (retries.ATTEMPTS - 1) * retried and waits == sorted(waits)


def test_a_server_that_is_not_there_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(retries, "pause", None)
    with socket.socket() as unused, pytest.raises(ConnectionError, match="Cannot connect"):
        unused.bind(("127.0.0.1", 0))
        fl.read(f"http://127.0.0.1:{unused.getsockname()[1]}/a")


SIGNED = "/dt%3D1/day%3A0%7E?Credential=a%2Fb%40c&Signature=x%2B%3d"


@pytest.mark.parametrize(
    ("given", "sent"),
    [(SIGNED, SIGNED), ("/a b/é?x=5%", "/a%20b/%C3%A9?x=5%25"), ("/a b", "/a%20b")],
)
def test_a_url_is_sent_as_given_also_after_a_redirect(serve, given, sent):
    def answer(request):
        if request.path == "/moved":
            return 302, {"Location": given.encode().decode("latin-1")}, b""
        return (200, {}, OLD) if request.path == sent else (403, {}, b"")

    url = serve(answer)
    assert content_of(url + given) == content_of(f"{url}/moved") == OLD


def test_the_settings_of_fsspec_apply(serve, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": "Bearer a"}})
    url = serve(lambda request: (200 if request.headers["Authorization"] else 401, {}, OLD))
    with pickle.loads(pickle.dumps(resolve(url)[0])).open() as stream:
        assert stream.read() == OLD


def test_a_query_names_a_cache_entry_unless_it_only_signs(serve, cache_folder):
    url = serve(lambda request: (200, {"ETag": '"1"'}, b"1 1:1\n" * int(request.path[-1])))
    for signature, rows in enumerate([1, 2, 1, 2]):
        assert len(fl.read(f"{url}/get?X-Amz-Signature={signature}&id={rows}", cache=True)) == rows
    assert len(list(cache_folder.iterdir())) == 2


def test_a_zip_from_the_web_is_cached(serve, tmp_path):
    fl.write(fl.read(io.BytesIO(OLD)), tmp_path / "a.zip", "libsvm")
    url = serve(lambda request: (200, {"ETag": '"1"'}, (tmp_path / "a.zip").read_bytes()))
    assert len(fl.read(f"{url}/a.zip", cache=True)) == ROWS


def test_a_pattern_picks_from_a_page_of_links(serve):
    pages = {"/": b'<a href="day_10"></a><a href="day_2"></a>', "/day_2": OLD, "/day_10": NEW}

    def answer(request):
        if request.path not in pages:
            return 404, {}, b""
        return 200, {"ETag": f'"{request.path}"'}, pages[request.path]

    labels = fl.read(serve(answer) + "/day_*", cache=True)["label"]
    assert np.array_equal(labels, np.repeat([1, 0], ROWS))


@pytest.fixture
def store(tmp_path):
    return fl.Dataset.from_arrays({"x": np.arange(50_000)}).save(tmp_path / "store")


def file_at(folder, request):
    return (folder / request.path.partition("?")[0][1:]).read_bytes()


def test_a_shard_outlasts_a_busy_server_and_cuts(serve, tmp_path, store):
    busy = iter([True] * 5)

    def answer(request):
        if "part-" in request.path and next(busy, False):
            return 503, {}, b""
        status, headers, body = ranged(request, file_at(tmp_path, request), {"ETag": '"1"'})
        return status, headers, [body[:30_000]]

    assert_same(fl.read(serve(answer) + "/store/"), store)


def test_a_damaged_copy_of_a_shard_is_fetched_again(serve, tmp_path, store, cache_folder):
    url = serve(lambda request: (200, {}, file_at(tmp_path, request))) + "/store/"
    assert_same(fl.read(url), store)
    [copy] = cache_folder.glob("shards/part-*")
    copy.unlink()
    copy.write_bytes(b"cut")
    assert_same(fl.read(url), store)


@pytest.mark.parametrize("job", ["files", "shards"])
def test_ctrl_c_ends_a_stalled_download(serve, tmp_path, store, stall, job):
    (tmp_path / "a").write_bytes(OLD)
    interrupt = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])

    def stalled(content):
        yield content[:1000]
        if interrupt.ident is None:
            interrupt.start()
        stall()

    def answer(request):
        content = file_at(tmp_path, request)
        body = content if "manifest" in request.path else stalled(content)
        return 200, {"Content-Length": len(content)}, body

    url, began = serve(answer), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        if job == "files":
            fl.convert([tmp_path / "a", f"{url}/a"], tmp_path / "out", threads=2)
        else:
            list(fl.Loader(fl.read(f"{url}/store/"), 100))
    assert time.monotonic() - began < web.SILENCE_SECONDS / 2


def test_the_token_of_a_store_is_sent_for_each_file(serve, tmp_path, store):
    def answer(request):
        signed = request.path.endswith("?sig=a%2F")
        return (200, {}, file_at(tmp_path, request)) if signed else (403, {}, b"")

    data = fl.read(serve(answer) + "/store/?sig=a%2F")
    assert_same(pickle.loads(pickle.dumps(data)), store)
