import json
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from plain import assert_same

import feedline as fl
from feedline import tsp
from feedline.routing.generation import GeneratedRows, Generation

FIVE = "0.1 0.1 0.4 0.4 0.1 0.4 0.4 0.1 0.25 0.05"
OUTPUTS = ["store", "tours.txt", "tours.npz", "tours.txt.gz"]


def generating(out, count=1600, cities="5-20", seed=1):
    return "tsp", "generate", "--cities", cities, "--count", count, "--seed", seed, out, "--json"


def assert_holds(out, count=1600, cities=(5, 20), seed=1):
    found = fl.read(out)
    assert_same(found, tsp.generate(count, cities, seed=seed).select(found.schema))
    assert {"points", "tour"} <= found.schema.keys()


def times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", OUTPUTS)
def test_generate_does_nothing_twice_and_reuses_nothing_else(command, tmp_path, name):
    out = tmp_path / name
    assert json.loads(command(*generating(out, 30))[1])["solved_now"] == 30
    assert_holds(out, 30)
    before = times(tmp_path)
    assert json.loads(command(*generating(out, 30))[1])["solved_now"] == 0
    for other in (out, 31), (out, 30, "5-21"), (out, 30, "5-20", 2):
        code, _, errors = command(*generating(*other))
        assert (code, "--overwrite" in errors) == (1, True)
    assert times(tmp_path) == before
    assert command(*generating(out, 30, "7", 2), "--overwrite")[0] == 0
    assert_holds(out, 30, 7, 2)


@pytest.mark.parametrize("name", OUTPUTS[:2])
def test_generate_and_solve_by_effort(command, tmp_path, name):
    out, flags = tmp_path / name, ["--effort", 0.1, "--distribution", "clustered"]
    wanted = tsp.generate(3, 80, seed=1, effort=0.1, distribution="clustered")
    assert command(*generating(out, 3, "80"), *flags)[::2] == (0, "")
    assert_same(fl.read(out).select("points", "tour"), wanted.select("points", "tour"))
    assert json.loads(command(*generating(out, 3, "80"), *flags)[1])["solved_now"] == 0
    for other in flags[:2], flags[2:]:
        assert "--overwrite" in command(*generating(out, 3, "80"), *other)[2]
    lines = command("tsp", "solve", out, "--effort", 0.1, "--json")[1].splitlines()
    assert json.loads(lines[2])["tour"] == wanted["tour"].row(2).tolist()


def test_a_changed_file_is_not_taken_for_complete(command, tmp_path):
    out = tmp_path / "tours.txt"
    command(*generating(out, 3))
    out.write_text(out.read_text().replace("0.", "1.", 1))
    assert command(*generating(out, 3))[0] == 1
    out.unlink()
    assert command(*generating(out, 3))[0] == 0
    assert_holds(out, 3)


@pytest.mark.parametrize("name", OUTPUTS[:3])
@pytest.mark.parametrize("seed", [1, 2])
def test_generate_goes_on_with_the_same_settings_only(command, tmp_path, monkeypatch, name, seed):
    out, make = tmp_path / name, Generation.make

    def interrupted(settings, numbers, stop):
        if numbers.start >= 1000:
            raise KeyboardInterrupt
        return make(settings, numbers, stop)

    with monkeypatch.context() as patch:
        patch.setattr(GeneratedRows, "checkpoint_seconds", 0)
        patch.setattr(Generation, "make", interrupted)
        assert command(*generating(out))[0] == 130
    solved = json.loads(command(*generating(out, seed=seed))[1])["solved_now"]
    assert solved == (600 if seed == 1 else 1600)
    assert_holds(out, seed=seed)
    assert {path.name for path in tmp_path.iterdir()} <= {name, f".{name}.json"}


def test_generate_survives_a_kill(command, tmp_path):
    out = tmp_path / "tours.txt"
    script = (
        "import time, feedline.cli, feedline.routing.generation as tours\n"
        "tours.GeneratedRows.checkpoint_seconds, make = 0, tours.Generation.make\n"
        "tours.Generation.make = lambda settings, numbers, stop: "
        "time.sleep(300) if numbers.start else make(settings, numbers)\n"
        "feedline.cli.main()"
    )

    def reached_500():
        return any("500}" in path.read_text() for path in tmp_path.glob("*.parts/.unfinished-*"))

    with subprocess.Popen([sys.executable, "-c", script, *map(str, generating(out))]) as process:
        while process.poll() is None and not reached_500():
            time.sleep(0.05)
        process.kill()
    assert not out.exists()
    assert json.loads(command(*generating(out))[1])["solved_now"] == 1100
    assert_holds(out)


def test_generate_reports_unproved_tours_each_time(command, tmp_path):
    for _ in range(2):
        _, out, errors = command(*generating(tmp_path / "a.txt", 2, "200"), "--time-limit", 1e-9)
        assert json.loads(out)["unproved"] == 2
        assert "2 tours were not proved" in errors


def test_generate_to_standard_output_and_a_url(command):
    assert command(*generating("-", 3))[1].count(" output ") == 3
    for solved in 3, 0:
        assert json.loads(command(*generating("memory://tsp/a.txt", 3))[1])["solved_now"] == solved
    assert_holds("memory://tsp/a.txt", 3)


@pytest.mark.parametrize("cities", ["0", "20-5", "five", "5-"])
def test_wrong_sizes_are_a_wrong_call(command, tmp_path, cities):
    assert command(*generating(tmp_path / "out", 1, cities))[0] == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "0 0 1 1 0 1 1 0",
        "0 0 1 1 0 1 1 0 output 1 2 3 4 1\r\n",
        "0 0\n1 1\n0 1\n1 0\n",
        "0,0\n1,1\n0,1\n1,0\n",
        "0,0;0\n1;1,0\n0;1\n1;0\n",
        "\ufeffname,X,Y\na,0,0\nb,1,1\nc,0,1\nd,1,0\n",
    ],
)
def test_solve_reads_cities_as_people_type_them(command, tmp_path, text):
    (tmp_path / "cities").write_text(text)
    assert command("tsp", "solve", tmp_path / "cities") == (0, "1 3 2 4\t4\tproved\n", "")


def test_solve_tsplib(command, real_data):
    paths = [real_data / "tsplib" / name for name in ("burma14.tsp", "gr24.tsp")]
    lines = command("tsp", "solve", *paths, "--json")[1].splitlines()
    assert [json.loads(line)["length"] for line in lines] == [3323, 1272]


def test_solve_names_bad_points(command, tmp_path):
    (tmp_path / "a.txt").write_text(f"{FIVE}\n0 0 nan 1\n")
    code, out, errors = command("tsp", "solve", tmp_path / "a.txt")
    assert (code, out, "row 1: city 2" in errors) == (1, "", True)


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "$x^$ <b>&.txt"
    tours = ["1 2 3 4 5 1", "1 2 2 4 9 1", "1 5 4 2 3 1"]
    path.write_text("".join(f"{FIVE} output {tour}\n" for tour in tours))
    return path


@pytest.mark.parametrize("name", OUTPUTS[:3])
def test_audit_reports_and_fixes(command, labels, tmp_path, name):
    code, out, _ = command("tsp", "audit", labels, "--fix", tmp_path / name)
    assert code == 0
    assert [" ".join(line.split()) for line in out.splitlines()] == [
        "instances 3",
        "invalid 1 (rows from 0: 1)",
        "optimal 1 (33.3%)",
        "mean gap 10.2%",
        "worst gap 20.4% (row 0)",
    ]
    report = json.loads(command("tsp", "audit", tmp_path / name, "--json")[1])
    assert (report["rows"], report["optimal"], report["invalid_rows"]) == (3, 3, [])
    assert command("tsp", "audit", labels, "--fix", tmp_path / name)[0] == 1


def test_fixing_refuses_text_for_matrices_before_it_solves(command, tmp_path, monkeypatch):
    source = tmp_path / "a.npz"
    np.savez(source, distances=[[[0, 9, 1], [1, 0, 9], [9, 1, 0]]], tour=[[1, 2, 3]])
    with monkeypatch.context() as patch:
        patch.delattr("feedline.tsp.auditing.solve_rows")
        code, _, error = command("tsp", "audit", source, "--fix", tmp_path / "b.txt")
    assert code == 1 and '"distances". Write a store' in error
    assert command("tsp", "audit", source, "--fix", tmp_path / "b")[0] == 0
    assert fl.read(tmp_path / "b")["tour"].row(0).tolist() == [1, 3, 2]


def test_fixing_keeps_every_digit(command, tmp_path):
    points = " ".join(map(repr, np.random.default_rng(0).random(6).tolist()))
    (tmp_path / "a.txt").write_text(f"{points} output 1 1 1\n")
    out = command("tsp", "audit", tmp_path / "a.txt", "--fix", "-")[1]
    assert out == f"{points} output 1 2 3 1\n"


@pytest.mark.parametrize(
    ("row", "caption"),
    [(0, "1.4647559, 20.4% too long"), (1, "no tour, as it names city 9"), (2, "optimal")],
)
def test_plot_keeps_text_as_text(command, labels, tmp_path, row, caption):
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert command("tsp", "plot", labels, tmp_path / "a.svg", "--row", row)[0] == 0
    texts = list(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {f"{labels.name}, row {row}", "shortest: 1.2162278"} <= set(texts)
    assert any(text.startswith("label") and text.endswith(caption) for text in texts)


def test_plot_refuses_what_it_cannot_draw(command, labels, tmp_path):
    fl.Dataset.from_arrays({"distances": [[[0, 1], [1, 0]]]}).save(tmp_path / "matrix")
    assert "nothing to draw" in command("tsp", "plot", tmp_path / "matrix", tmp_path / "a.png")[2]
    assert command("tsp", "plot", labels, tmp_path / "a.png", "--row", 3)[0] == 2
    assert not (tmp_path / "a.png").exists()


def test_a_name_that_promises_another_file_is_not_made_a_store(command, tmp_path):
    code, _, error = command(
        "tsp", "generate", "--cities", 5, "--count", 1, "--seed", 0, tmp_path / "x.parquet"
    )
    assert code == 2 and "--to store" in error
    assert not (tmp_path / "x.parquet").exists()


def test_an_audit_allows_for_the_digits_of_float32_points(command, tmp_path):
    """In float32 the last city is in the middle, and so both tours are equally long."""
    points = "0 0 1 0 0.5 1 0.50000002 0.9"
    (path := tmp_path / "ties.txt").write_text(
        f"{points} output 1 2 4 3 1\n{points} output 1 2 3 4 1\n"
    )
    assert tsp.audit(fl.read(path, fl.Pointer(dtype="float64"))).optimal.sum() == 1
    assert json.loads(command("tsp", "audit", path, "--json")[1])["optimal"] == 2
