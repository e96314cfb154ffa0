"""Each limit refuses promptly, in a process whose address space is capped at 1 GB."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest

pytestmark = [
    pytest.mark.memory,
    pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the cap"),
]

# The limit on processor time only ends a run that would never stop.
CAPPED = """
import gc, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import feedline as fl
for call in sys.argv[1:]:
    try:
        eval(call)
        print(json.dumps("accepted"))
    except ValueError as error:
        print(json.dumps(str(error)))
    gc.collect()
"""

FIRST_LINES = {
    "libsvm": "1 1:1\n",
    "libffm": "1 1:1:1\n",
    "ipinyou": "1 1 1:1\n",
    "slots": "a:1\n",
    "pointer": "0 0 1 1 output 1 2 1\n",
    "ratings": "1,2,3\n",
    "orders": "1,1,1,1,6\n",
    "criteo": "1" + "\t" * 39 + "ffffffff\n",
    "csv": "a,b\n",
    "tsplib": "NODE_COORD_SECTION\n",
}


@pytest.fixture
def refusals(tmp_path, monkeypatch):
    # Each thread of these libraries reserves address space, so their number must not vary.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MALLOC_ARENA_MAX"):
        monkeypatch.setenv(variable, "1")

    def run(*calls):
        command = [sys.executable, "-c", CAPPED, *calls]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def endless(text):
    """Two gigabytes of `text`, as gzip streams."""
    return gzip.compress(text * ((1 << 20) // len(text))) * 2048


def test_an_endless_line_in_every_text_format(tmp_path, refusals):
    line = endless(b"1")
    for format, first in FIRST_LINES.items():
        (tmp_path / format).write_bytes(gzip.compress(first.encode()) + line)
    found = refusals(*(f"fl.read({f!r}, {f!r}, threads=2)" for f in FIRST_LINES))
    for format, message in zip(FIRST_LINES, found, strict=True):
        assert message.startswith(f"{format}:2: ")
        assert "max_line_bytes" in message


@pytest.mark.parametrize("text", [b'"', b" ", b"1,", b"1:1 "])
def test_an_endless_first_line(tmp_path, refusals, text):
    (tmp_path / "a").write_bytes(endless(text))
    formats = [None, "csv", "ratings"]
    found = refusals(*(f"fl.read('a', {format!r}, threads=2)" for format in formats))
    assert [message[:5] for message in found] == ["a:1: "] * len(formats)


def test_a_quote_that_never_closes(tmp_path, refusals):
    (tmp_path / "a").write_bytes(gzip.compress(b'a,b\n1,"') + endless(b"1,2\n"))
    [message] = refusals("fl.read('a', 'csv', threads=2)")
    assert message.startswith("a:2: the record is longer than max_line_bytes")


def test_too_many_slots(tmp_path, refusals):
    (tmp_path / "a").write_text("".join(f"slot{number}:1\n" for number in range(50_000)))
    [message] = refusals("fl.read('a', threads=2)")
    assert message.startswith("a:10001: there are more than 10,000 slots")


def test_sizes_that_a_header_states(tmp_path, refusals):
    (tmp_path / "libsvm").write_text("9000000000000 9000000000000 9\n1 1:1\n")
    (tmp_path / "slots").write_text("9000000000000 1\n")
    tsplib = "DIMENSION: 2000000000\nEDGE_WEIGHT_TYPE: "
    (tmp_path / "points").write_text(tsplib + "EUC_2D\nNODE_COORD_SECTION\n1 0 0\n")
    (tmp_path / "matrix").write_text(
        tsplib + "EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n1 2 3\n"
    )
    header = io.BytesIO()
    stated = {"descr": "<f8", "fortran_order": False, "shape": (9000000000000,)}
    np.lib.format.write_array_header_1_0(header, stated)
    with zipfile.ZipFile(tmp_path / "npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    found = refusals(
        "fl.read('libsvm', fl.Libsvm(multilabel=True))",
        "fl.read('slots', fl.Slots(sparse=['a'], counted=True))",
        "fl.read('npz')",
        "fl.read('points')",
        "fl.read('matrix')",
    )
    expected = ["states 9000000000000 rows", "slots:1: ", "more than the file can hold"]
    for message, part in zip(found, [*expected, "2000000000", "2000000000"], strict=True):
        assert part in message


def test_outputs_past_two_gibibytes(refusals):
    layouts = ["fl.pad('ids', length=10**9)", "fl.dense(10**9)", "fl.one_hot('ids', 10**9)"]
    data = "fl.Dataset.from_arrays({'ids': [[1], [2, 3], []]})"
    for message in refusals(*(f"{data}.batch({{'x': {layout}}})" for layout in layouts)):
        assert "the limit is 2 GiB" in message
