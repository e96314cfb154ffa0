"""The real clients of S3, GCS and the Hugging Face Hub, against scripted servers on loopback."""

import base64
import gzip
import hashlib
import io
import json
from urllib.parse import parse_qs, unquote

import fsspec
import pytest
from plain import assert_same
from web_server import ranged

import feedline as fl
from feedline.runtime.errors import SourceChanged
from feedline.sources import behind_url
from feedline.sources.files import resolve

pytestmark = pytest.mark.frameworks

TEXT = b"".join(b"%d %d:0.5\n" % (row % 2, row) for row in range(40_000))


def as_json(described):
    return 200, {"Content-Type": "application/json"}, json.dumps(described).encode()


@pytest.fixture
def bucket(serve, tmp_path, monkeypatch):
    """`tmp_path` as a bucket that may not be listed. Gives a list of statuses to answer first."""
    failures = []

    def answer(request):
        file = tmp_path / request.path.partition("?")[0].removeprefix("/bucket").lstrip("/")
        if failures and request.command == "GET" and file.is_file():
            return failures.pop(), {}, b"<Error><Code>SlowDown</Code></Error>"
        if not file.is_file():
            return 403, {}, b"<Error><Code>AccessDenied</Code><Message>Denied</Message></Error>"
        content = file.read_bytes()
        return ranged(request, content, {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    settings = {"key": "a", "secret": "b", "endpoint_url": serve(answer)}
    settings["config_kwargs"] = {"retries": {"total_max_attempts": 1}}
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    (tmp_path / "day").write_bytes(TEXT)
    return failures


def test_s3_is_read_without_the_right_to_list(bucket, tmp_path):
    store = fl.convert(tmp_path / "day", tmp_path / "store")
    for name in ("day", "store", "store/"):
        assert_same(fl.read(f"s3://bucket/{name}"), store)
    with pytest.raises(PermissionError, match="bucket/night: access is denied"):
        fl.read("s3://bucket/night")


def test_s3_is_asked_again_when_it_is_busy(bucket):
    [file] = resolve("s3://bucket/day")
    bucket += [503] * 3
    assert file.between(5, 50) == TEXT[5:50] and not bucket


def test_an_s3_object_that_is_replaced_between_two_ranges(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(behind_url, "READ_AHEAD_BYTES", 1000)
    with resolve("s3://bucket/day")[0].open() as stream:
        stream.read(1500)
        (tmp_path / "day").write_bytes(TEXT[::-1])
        with pytest.raises(SourceChanged, match="replaced"):
            stream.read()


@pytest.mark.parametrize("unpacks", [True, False])
def test_gcs_gives_all_of_a_gzip_encoded_object(serve, monkeypatch, unpacks):
    stored, cuts = gzip.compress(TEXT), [len(TEXT) // 8] * 4

    def answer(request):
        path, _, query = request.path.partition("?")
        if not path.endswith("/o/day"):
            return as_json({"kind": "storage#objects"}) if path.endswith("/o") else (404, {}, b"{}")
        if "alt=media" not in query:
            facts = {"size": str(len(stored)), "contentEncoding": "gzip", "generation": "1"}
            return as_json({"kind": "storage#object", "name": "day", "bucket": "b", **facts})
        headers, body = ({}, TEXT) if unpacks else ({"Content-Encoding": "gzip"}, stored)
        return 200, {"Content-Length": len(body), **headers}, [body[: cuts.pop() if cuts else None]]

    url = serve(answer)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # no gRPC
    for protocol in ("gs", "gcs"):
        settings = {"token": "anon", "endpoint_url": url, "project": "p"}
        monkeypatch.setitem(fsspec.config.conf, protocol, settings)
    assert_same(fl.read("gs://b/day", cache=True), fl.read(io.BytesIO(TEXT)))


@pytest.fixture
def hub(serve, monkeypatch, tmp_path):
    """The files of the one repository on a Hub."""
    files = {}

    def entries(names):
        facts = [(name, files[name]) for name in names if name in files]
        return as_json(
            [
                {"type": "file", "path": name, "size": len(it), "oid": hashlib.sha1(it).hexdigest()}
                for name, it in facts
            ]
        )

    def answer(request):
        path = unquote(request.path.partition("?")[0])
        if "/resolve/" in path:
            return ranged(request, files[path.partition("/main/")[2]])
        if "/paths-info/" in path:
            return entries(parse_qs(request.body.decode()).get("paths", []))
        if "/tree/" in path:
            missing = 404, {"X-Error-Code": "EntryNotFound"}, b""
            return entries(files) if path.endswith("/main") else missing
        if "/preupload/" in path:
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return as_json({"files": [file | modes for file in json.loads(request.body)["files"]]})
        if "/commit/" in path:
            for line in map(json.loads, request.body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            return as_json({"commitUrl": f"{url}/datasets/me/set/commit/b", "commitOid": "b" * 40})
        return as_json({"id": "me/set", "sha": "b" * 40})

    url = serve(answer)
    settings = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "HF_TOKEN": "dummy"}
    for name, value in {**settings, "HF_HUB_DISABLE_TELEMETRY": "1"}.items():
        monkeypatch.setenv(name, value)
    # If it was imported before, it has taken both of these from the environment of that time.
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": url})
    return files


def test_the_hub_is_written_read_and_cached(hub, cache_folder):
    url = "hf://datasets/me/set/train.txt"
    for label in (1, 2):
        fl.write(fl.read(io.BytesIO(b"%d 3:1\n" % label)), url, "libsvm")
        assert hub == {"train.txt": b"%d 3:1\n" % label}
        assert fl.read(url, cache=True)["label"].tolist() == [label]
    assert len(list(cache_folder.iterdir())) == 1
