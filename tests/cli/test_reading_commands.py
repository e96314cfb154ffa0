import dataclasses
import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from plain import assert_same
from records import libsvm_text

import feedline as fl
from feedline.cli.source import FLAGGED_OPTIONS
from feedline.formats.registry import FORMATS

FEEDLINE = [sys.executable, "-m", "feedline"]


@pytest.fixture(autouse=True)
def clicks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clicks").write_text("1 3:0.1 7:nan\n0 2:-4\n1\n")


def write(name, text):
    with open(name, "w") as out:
        out.write(text)


def test_every_format_option_is_a_flag():
    options = {field.name for format in FORMATS.values() for field in dataclasses.fields(format)}
    assert options <= set(FLAGGED_OPTIONS)


def test_info_of_a_file_and_of_its_store_agree(command):
    code, out, _ = command("info", "clicks", "--json")
    found = json.loads(out)
    assert (code, found["format"], found["rows"]) == (0, "libsvm", 3)
    basics = found["columns"]["values"].items()
    assert {name: value for name, value in basics if name not in ("fields", "lengths")} == {
        "dtype": "float32",
        "shape": [None],
        "entries": 3,
        "missing": 1,
        "least": -4,
        "most": 0.1,
        "longest_row": 2,
    }
    assert command("convert", "clicks", "store") == (0, "store: 3 rows\n", "")
    assert json.loads(command("info", "store", "--json")[1]) == found | {"format": "store"}
    assert "ids     int64[*]" in command("info", "clicks")[1]


def test_head_prints_rows_and_reads_no_further(command):
    lines = command("head", "clicks", "-n", 2, "--json")[1].splitlines()
    assert [json.loads(line) for line in lines] == [
        {"label": 1, "ids": [3, 7], "values": [0.1, None]},
        {"label": 0, "ids": [2], "values": [-4]},
    ]
    write("long", libsvm_text(300_000) + "1 x\n")
    code, out, _ = command("head", "long")
    assert (code, out.count("row ")) == (0, 5)


def test_text_cannot_act_on_the_terminal(command):
    fl.Dataset.from_arrays({"\x1b[2Jname": ["\x1b[31m[bold]"]}).save("store")
    for name in ("head", "info"):
        out = command(name, "store")[1]
        assert "\x1b" not in out and r"\x1b[2Jname" in out


def test_check_lists_bad_lines(command):
    assert command("check", "clicks") == (0, "ok: 3 rows\n", "")
    write("bad", "1 1:1\n" * 40 + "1 1:x\n" * 25)
    code, out, err = command("check", "bad")
    assert (code, out) == (1, "")
    assert err.startswith("error: bad:41: ") and err.endswith("and 5 more bad lines\n")
    report = json.loads(command("check", "bad", "--json")[1])
    assert (report["rows"], report["bad_lines"], report["errors"][1]["line"]) == (40, 25, 42)


def test_check_finds_a_changed_value(command, tmp_path):
    fl.Dataset.from_arrays({"x": [0x1122334455]}).save("store")
    assert command("check", "store")[0] == 0
    shard = next(tmp_path.glob("store/*.arrow"))
    shard.write_bytes(shard.read_bytes().replace(b"\x55\x44\x33", b"\x55\x45\x33"))
    code, _, err = command("check", "store")
    assert code == 1 and shard.name in err and "checksum" in err


def test_convert_to_files_and_back(command):
    assert command("convert", "clicks", "out.parquet", "--to", "parquet")[0] == 0
    assert_same(fl.read("out.parquet"), fl.read("clicks"))
    code, _, err = command("convert", "clicks", "out.parquet", "--to", "npz")
    assert code == 1 and "--overwrite" in err
    assert command("convert", "clicks", "out.parquet", "--to", "libsvm", "--overwrite")[0] == 0
    assert_same(fl.read("out.parquet", "libsvm"), fl.read("clicks"))
    assert command("convert", "clicks", "clicks", "store", "--shuffle", "--seed", 1)[0] == 0
    fl.write(fl.read("clicks"), "out.parquet", "parquet")
    assert command("convert", "out.parquet", "store", "--append", "--json")[1] == (
        '{"dest": "store", "rows": 9}\n'
    )


@pytest.mark.parametrize(
    ("text", "flags", "row"),
    [
        ("1,2 3:1\n", "--multilabel", {"label": [1, 2], "ids": [3], "values": [1]}),
        (
            "1 18446744073709551615\n",
            "--binary --id-dtype uint64",
            {"label": 1, "ids": [2**64 - 1]},
        ),
        ("7|8|4\n", "--delimiter | --scale 5", {"ids": [7, 8], "label": 0.8}),
        ("7\t8\n", r"--names a,b --delimiter \t", {"a": 7, "b": 8}),
        ("c:1 h:4 h:5 x:.5\n", "--sparse c=1,h --dense x=1", {"c": 1, "h": [4, 5], "x": 0.5}),
        (
            "z,g,k\n07,a|b,ff\n",
            "--types z=text --lists g=| --hex k",
            {"z": "07", "g": ["a", "b"], "k": 255},
        ),
    ],
)
def test_format_flags(command, text, flags, row):
    write("file", text)
    code, out, err = command("head", "file", "--json", *flags.split())
    assert (code, err) == (0, "")
    assert json.loads(out) == row


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("info missing", 1, "missing"),
        ("info bad", 1, 'error: bad:2: expected a number after "1:", found "x"'),
        ("info labels", 1, "--multilabel"),
        ("convert clicks bad", 1, "not a store"),
        ("info clicks --format nothing", 2, '"libsvm"'),
        ("info clicks --format libsvm --task hull", 2, "libsvm has no option --task"),
        ("info clicks --dtype float8", 2, '"float64"'),
        ("info clicks --threads 0", 2, "at least 1"),
        ("info clicks --encoding hex", 2, "text encoding"),
        ("info clicks --sparse a=b", 2, "WIDTH"),
        ("convert clicks", 2, "Missing"),
        ("convert clicks -", 2, "--to"),
        ("convert clicks out --append --overwrite", 2, "not both"),
        ("convert clicks out --append --to npz", 2, "only a store"),
        ("nothing", 2, "No such command"),
    ],
)
def test_one_message_and_the_right_exit_code(command, arguments, code, message):
    write("bad", "1 1:1\n1 1:x\n")
    write("labels", "1,2 1:1\n")
    found, out, err = command(*arguments.split())
    assert (found, out) == (code, "")
    assert message in err and "Traceback" not in err


def test_bench_reports_both_speeds(command):
    report = json.loads(command("bench", "clicks", "--seconds", 0.01, "--json")[1])
    assert report["rows"] == 3
    assert report["read_mb_per_second"] > 0 and report["batch_rows_per_second"] > 0
    assert "rows/s" in command("bench", "clicks", "--seconds", 0)[1]


def test_cache_lists_and_clears_only_its_own(command, cache_folder):
    fl.read("clicks", cache=True)
    (cache_folder / "notes").mkdir()
    (entry,) = json.loads(command("cache", "--json")[1])["entries"]
    assert entry["name"].startswith("clicks-") and entry["bytes"] > 0
    assert command("cache", "path")[1] == f"{cache_folder}\n"
    assert command("cache", "clear")[0] == 0
    assert [path.name for path in cache_folder.iterdir()] == ["notes"]


def test_pipes():
    done = subprocess.run(
        [*FEEDLINE, "convert", "-", "-", "--to", "libsvm"],
        input=gzip.compress(b"1.0\t3:.50\r\n"),
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"1 3:0.5\n", b"")
    write("long", libsvm_text(50_000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*FEEDLINE, "head", "long", "-n", "50000"], **pipes) as job:
        job.stdout.readline()
        job.stdout.close()
        assert job.stderr.read() == b""


def test_a_terminal_shows_progress_and_ctrl_c_stops_a_conversion():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*FEEDLINE, "convert", "-", "store"],
        stdin=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        os.close(terminal)
        job.stdin.write(libsvm_text(200_000).encode())
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(screen, 4096)
        job.send_signal(signal.SIGINT)
        with suppress(OSError):
            while block := os.read(screen, 4096):
                shown += block
        assert job.wait(10) == 130
    os.close(screen)
    assert b"Traceback" not in shown and not os.path.exists("store")


def test_info_counts_the_rows_that_lack_a_column(tmp_path, command):
    (tmp_path / "a").write_text("1 1:1\n" * 3)
    (tmp_path / "b").write_text("1 qid:7 1:1\n")
    qid = json.loads(command("info", tmp_path / "[ab]", "--json")[1])["columns"]["qid"]
    assert (qid["entries"], qid["least"], qid["most"]) == (4, -1, 7)


def test_convert_says_at_once_what_it_will_not_write(tmp_path, command):
    (tmp_path / "a").write_text("1 1:1\nbad\n")
    code, _, errors = command("convert", tmp_path / "a", tmp_path / "b", "--to", "csv")
    assert (code, "does not write it" in errors) == (2, True)
    assert "pass --to parquet" in command("convert", tmp_path / "a", tmp_path / "b.parquet")[2]


def test_head_reads_only_the_start_of_a_table(tmp_path, command):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 5_000_000, 1)
    (tmp_path / "cut").write_bytes(packed[:-100])
    shown = command("head", tmp_path / "cut", "-n", "1", "--json", "--threads", "1")
    assert shown == (0, '{"a": 1, "b": 2}\n', "")
