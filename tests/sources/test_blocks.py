import gzip
import io
import os
import threading

import pytest

import feedline as fl
from feedline.formats.base import ScanOptions
from feedline.sources import blocks
from feedline.sources.files import resolve

LINES = "é one\r\ntwo\rthree\n\nfour is longer\r\n".encode() * 3


class Endless(io.RawIOBase):
    """A line, and then one that never ends."""

    given = 0

    def readable(self):
        return True

    def readinto(self, buffer):
        text = (b"" if self.given else b"1\n") + b"7" * len(buffer)
        buffer[:] = text[: len(buffer)]
        self.given += len(buffer)
        return len(buffer)


@pytest.mark.parametrize("kind", ["plain", "bom", "gzip", "utf-16"])
@pytest.mark.parametrize("size", [1, 2, 5, 17, 1000])
def test_blocks_are_whole_lines_and_go_on_from_any_end(kind, size, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    monkeypatch.setattr(blocks, "HEAD_BYTES", 16)
    stored = {"plain": LINES, "bom": b"\xef\xbb\xbf" + LINES, "gzip": gzip.compress(LINES)}
    (tmp_path / "text").write_bytes(stored.get(kind) or LINES.decode().encode("utf-16"))

    def read_from(start):
        text = blocks.Text(resolve(tmp_path)[0], "utf-8" if kind in stored else kind)
        found = [(bytes(b.buffer[: b.size - b.completed]), b.end) for b in text.blocks(99, start)]
        text.close()
        assert text.head.startswith("é one\r\ntwo\r".encode())
        return found

    found = read_from(0)
    assert [line for text, _ in found for line in text.splitlines(True)] == LINES.splitlines(True)
    for _, end in found:
        assert b"".join(text for text, _ in read_from(end)) == LINES[end:]


def test_an_endless_line_is_refused_before_more_is_read():
    stream = Endless()
    with pytest.raises(fl.FormatError, match=":2: the line is longer than max_line_bytes=67108864"):
        fl.read(stream, "libsvm", on_error="skip")
    assert stream.given < (64 << 20) + 2 * blocks.BLOCK_BYTES


def test_a_compressed_line_past_the_limit():
    bomb = gzip.compress(b"7" * (1 << 20)) * 10_000
    with pytest.raises(fl.FormatError, match=":1: the line is longer"):
        fl.read(io.BytesIO(bomb), fl.Libsvm(max_line_bytes=3 << 20))


def test_text_that_does_not_fit_its_encoding():
    with pytest.raises(fl.FormatError, match='does not fit encoding="ascii"'):
        fl.read(io.BytesIO("1 # é".encode()), "libsvm", encoding="ascii")


def test_an_abandoned_scan_leaves_no_thread_and_no_open_file(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    monkeypatch.setattr(blocks, "HEAD_BYTES", 16)
    for number in range(20):
        (tmp_path / str(number)).write_text("1 2:3\n" * 100)
    threads, files = threading.active_count(), len(os.listdir("/dev/fd"))
    pieces = fl.Libsvm()._scan(resolve(tmp_path), ScanOptions(threads=3))
    next(pieces)
    assert len(os.listdir("/dev/fd")) > files
    pieces.close()
    assert threading.active_count() <= threads
    assert len(os.listdir("/dev/fd")) <= files


def test_a_file_with_the_bom_of_utf8_is_utf8_beside_files_of_another_encoding(tmp_path):
    for encoding in ("utf-8-sig", "cp1252"):
        (tmp_path / encoding).write_text("name,n\né,1\n", encoding=encoding)
    assert fl.read(tmp_path, "csv", encoding="cp1252")["name"].to_pylist() == ["é", "é"]


@pytest.mark.parametrize("lines", [1, 100_000])
def test_text_that_ends_within_a_character(lines):
    with pytest.raises(fl.FormatError, match='does not fit encoding="utf-16"'):
        fl.read(io.BytesIO(("1 2:3\n" * lines).encode("utf-16")[:-1]), "libsvm", encoding="utf-16")
