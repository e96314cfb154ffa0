"""Compressed files that are unpacked side by side, and plain ones that the workers read."""

import gzip
import io
import struct
import subprocess
import sys
import threading
import time
import zlib
from collections import Counter

import pytest

import feedline as fl
from feedline.formats.base import ScanOptions
from feedline.runtime.lanes import MOST_UNFINISHED, chain_ahead
from feedline.sources import blocks, on_disk
from feedline.sources.files import resolve


def day(number, rows=400):
    return b"".join(b"%d %d:1\n" % (number, n) if n % 97 else b"bad\n" for n in range(1, rows))


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    monkeypatch.setattr(blocks, "HEAD_BYTES", 64)
    for number in range(7):
        packed = gzip.compress if number % 3 else bytes
        (tmp_path / f"day_{number}").write_bytes(packed(day(number, 1 if number == 4 else 400)))
    return tmp_path


def pieces(folder, after=None, **options):
    scan = fl.Libsvm()._scan(resolve(folder), ScanOptions(skip_errors=True, **options), after)
    for chunk, path, skipped, bookmark, _ in scan:
        rows = list(zip(chunk["label"].tolist(), chunk["ids"].values.tolist(), strict=True))
        yield rows, path, list(map(str, skipped)), bookmark


@pytest.mark.parametrize("room", [1, 3000, 1 << 20])
@pytest.mark.parametrize("threads", [2, 16])
def test_rows_faults_and_bookmarks_do_not_depend_on_the_threads(days, monkeypatch, threads, room):
    monkeypatch.setattr("feedline.formats.text.driver.AHEAD_BYTES", room)
    alone = list(pieces(days))
    rows = [(number, n) for number in (0, 1, 2, 3, 5, 6) for n in range(1, 400) if n % 97]
    assert [row for piece in alone for row in piece[0]] == rows
    assert list(pieces(days, threads=threads)) == alone
    later = pieces(days, alone[20][-1], threads=threads)
    assert [row for piece in later for row in piece[0]] == [r for p in alone[21:] for r in p[0]]


def test_the_damage_of_a_later_file_waits_for_the_rows_before_it(days):
    (days / "day_5").write_bytes((days / "day_5").read_bytes()[:-9])
    seen = {1: [], 8: []}
    for threads, found in seen.items():
        with pytest.raises(fl.FormatError, match="day_5: this gzip file is cut off"):
            found.extend(pieces(days, threads=threads))
    assert seen[1] == seen[8] and len(seen[1]) > 50
    with pytest.raises(fl.FormatError, match="day_0:97"):
        fl.read(days, "libsvm", threads=8)


def test_later_generators_run_until_their_room_is_full():
    made = Counter()

    def endless(number):
        while True:
            made[number] += 1
            yield number

    items = chain_ahead(map(endless, range(9)), 3, lambda item: (item, 10), room=100)
    assert next(items) == 0
    wanted, end = {0: 1 + MOST_UNFINISHED, 1: 10, 2: 10}, time.monotonic() + 30
    while made != wanted and time.monotonic() < end:
        time.sleep(0.01)
    time.sleep(0.05)
    items.close()
    assert made == wanted


def test_a_program_exits_with_a_scan_half_read(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1 2:3\n" * 100_000) * 200)
    code = f"""
import feedline as fl
from feedline.ingest.scanning import Scan
pieces = Scan.of([{str(tmp_path / "a.gz")!r}] * 3, threads=2).pieces()
next(pieces)"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_the_caller_reads_little_of_a_plain_file(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"1 2:3 4:5\n" * 1_000_000)
    fill, counts = on_disk.OnDisk.read_checked, []

    def counted(file, descriptor, view, start):
        counts.append(len(view) * (threading.current_thread() is threading.main_thread()))
        return fill(file, descriptor, view, start)

    monkeypatch.setattr(on_disk.OnDisk, "read_checked", counted)
    advanced = []
    options = ScanOptions(threads=2, advance=advanced.append)
    scan = fl.Libsvm()._scan(resolve(tmp_path), options)
    assert sum(len(piece.chunk["label"]) for piece in scan) == 1_000_000
    assert sum(counts) < 500_000 and sum(advanced) == 10_000_000


def test_gzip_is_refused_or_read_as_by_the_standard_library():
    text = day(1, 40)
    head = b"\x1f\x8b\x08\x1c" + bytes(6) + b"\x02\x00xy" + b"name\0" + b"comment\0"
    member = head + zlib.compress(text, wbits=-15) + struct.pack("<II", zlib.crc32(text), len(text))
    whole = member + bytes(3) + member
    flipped = (whole[:n] + bytes([whole[n] ^ 4]) + whole[n + 1 :] for n in range(4, len(whole)))
    for stored in (whole, whole + b"x", *(whole[:n] for n in range(2, len(whole))), *flipped):
        try:
            expected = gzip.GzipFile(fileobj=io.BytesIO(stored)).read()
        except (OSError, EOFError, zlib.error):
            expected = None
        try:
            with resolve(io.BytesIO(stored))[0].open() as stream:
                assert stream.read() == expected
        except fl.FormatError:
            assert expected is None
