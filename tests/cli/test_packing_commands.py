import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from plain import as_dict, assert_same
from twins import packing as twin

import feedline as fl
from feedline import packing


@pytest.fixture
def run(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("order,l,w,h,baseline\n7,4,4,2,4,3,1,1,1,4,99\n9,1,2,3,99\n")

    def run(line, status=0):
        code, out, err = command("packing", *line.split())
        assert code == status, err
        return err if status else out

    return run


@pytest.mark.parametrize("to", ["store", "orders", "parquet", "npz"])
def test_what_is_generated_is_solved_alike(run, to):
    flags = "--sequence least-waste"
    assert run(f"generate made --items 3-6 --count 20 --seed 4 --to {to} {flags}") == (
        "made: 20 rows\n"
    )
    wanted = packing.label(packing.generate(20, (3, 6), seed=4), sequence="least_waste")
    assert_same(fl.read("made", "orders" if to == "orders" else None), wanted)
    lines = [json.loads(line) for line in run(f"solve made --json {flags}").splitlines()]
    assert [line.pop("order") for line in lines] == list(range(20))
    assert [line["area"] for line in lines] == wanted["baseline"].tolist()
    for items, line in zip(as_dict(wanted)["items"], lines, strict=True):
        twin.check(items, packing.Packing(**{key: np.array(line[key]) for key in line}))


def test_solve_prints_or_relabels(run):
    assert run("solve orders.csv").splitlines() == [
        "order 7: area 40, bin 4 x 4 x 3, sequence 1 2 3",
        "order 9: area 11, bin 3 x 2 x 1, sequence 1",
    ]
    assert run("solve orders.csv --out - --to orders") == "7,4,4,2,4,3,1,1,1,4,40\n9,1,2,3,11\n"


def test_plot_writes_a_picture_and_keeps_one_that_is_there(run):
    run("plot orders.csv packed.PNG --row 1")
    first = imread("packed.PNG")
    assert "--overwrite" in run("plot orders.csv packed.PNG", 1)
    run("plot orders.csv packed.PNG --overwrite")
    assert (imread("packed.PNG") != first).mean() > 0.1


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("generate made --seed 0 --items many --count 1", 2, "--items must be a number or a range"),
        ("generate made --seed 0 --items 201 --count 1", 2, "from 1 to 200"),
        ("generate made --seed 0 --items 5 --count -1", 2, "count must be"),
        ("generate - --seed 0 --items 5 --count 1", 2, "pass --to FORMAT"),
        ("generate orders.csv --seed 0 --items 5 --count 1 --to orders", 1, "--overwrite"),
        ("solve orders.csv --sequence best", 2, '"surface", "least_waste"'),
        ("solve orders.csv --items 3", 1, "orders.csv:3"),
        ("plot orders.csv packed.png --row 2", 2, "--row must be a whole number from 0 to 1"),
        ("plot orders.csv packed.txt", 2, '".png", ".svg"'),
    ],
)
def test_a_wrong_call_or_bad_data_gets_one_message(run, line, status, message):
    assert message in run(line, status)
    assert [path.name for path in Path().iterdir()] == ["orders.csv"]
