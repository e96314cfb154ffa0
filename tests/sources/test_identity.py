"""Files are recognised by all of their bytes, whatever their name."""

import dataclasses
import io
import json
import shutil
import time
import zipfile

import fsspec
import pytest

from feedline.sources.files import resolve
from feedline.sources.identity import FileIdentity

END = b"0 1:1\n" * 50_000
TEXT = END + b"1 2:1\n" + END


def file_at(place):
    return resolve(place)[0]


def digest_of(file):
    return file.identify(hashed=True).digest


@pytest.fixture
def day(tmp_path):
    (tmp_path / "day").write_bytes(TEXT)
    return tmp_path / "day"


def test_a_copy_is_the_same_file(day):
    earlier = file_at(day).identify(hashed=True)
    earlier = FileIdentity(**json.loads(json.dumps(dataclasses.asdict(earlier))))
    fsspec.filesystem("memory").pipe("/identity/copy", TEXT)
    for copy in day, shutil.copy(day, day.with_name("copy")), "memory://identity/copy":
        assert digest_of(file_at(copy)) == earlier.digest
        assert not file_at(copy).has_grown_from(earlier)


def test_a_file_that_differs_only_in_the_middle_is_another(day):
    earlier = file_at(day).identify(hashed=True)
    day.write_bytes(END + b"1 3:1\n" + END)
    assert digest_of(file_at(day)) != earlier.digest


@pytest.mark.parametrize("start", [TEXT, END + b"1 3:1\n" + END])
def test_a_file_has_grown_if_it_starts_with_the_earlier_one(day, start):
    earlier = file_at(day).identify(hashed=True)
    day.write_bytes(start + b"1 9:1\n")
    assert digest_of(file_at(day)) != earlier.digest
    assert file_at(day).has_grown_from(earlier) == (start == TEXT)


def test_only_a_new_file_is_hashed_unasked(day, monkeypatch):
    new = file_at(day).identify()
    assert new.digest and not new.version
    later = time.time() + 10
    monkeypatch.setattr(time, "time", lambda: later)
    old = file_at(day).identify()
    assert old.version and not old.digest
    assert file_at(day).identify() == old and digest_of(file_at(day)) == new.digest
    day.write_bytes(TEXT + END)
    assert file_at(day).identify().version != old.version


def test_the_members_of_a_zip_are_files_of_their_own(day):
    with zipfile.ZipFile(day.with_name("all.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", TEXT)
        archive.writestr("b", TEXT + END)
    same, grown = resolve(day.with_name("all.zip"), ["a", "b"])
    earlier = file_at(day).identify(hashed=True)
    assert digest_of(same) == earlier.digest and grown.has_grown_from(earlier)
    assert digest_of(grown) != earlier.digest


def test_the_version_of_a_remote_file_follows_its_content(tmp_path):
    url = f"memory://{tmp_path}/data"
    fsspec.filesystem("memory").pipe(url, b"1")
    earlier = file_at(url).identify()
    assert earlier.version and file_at(url).identify() == earlier
    fsspec.filesystem("memory").pipe(url, b"22")
    assert file_at(url).identify().version != earlier.version


def test_a_stream_is_like_nothing_and_is_left_unread(day):
    stream = file_at(io.BytesIO(TEXT))
    assert not stream.repeatable
    assert stream.identify(hashed=True) == FileIdentity("<stream>")
    assert stream.head(len(TEXT) + 1) == TEXT
