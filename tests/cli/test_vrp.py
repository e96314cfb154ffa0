import json
from xml.etree import ElementTree

import pytest
from plain import assert_same

import feedline as fl
from feedline import vrp
from feedline.routing.generation import GeneratedRows, Generation

QUICK = ["--effort", 0.004]
LINE = "depots 0 0 points 3 4 0 4 3 0 demands 5 5 6 capacity 10"


def generating(out, *flags):
    sizes = "--customers", 10, "--count", 60
    return "vrp", "generate", out, *sizes, "--seed", 0, *QUICK, "--json", *flags


@pytest.mark.parametrize("name", ["store", "routes.txt", "routes.npz"])
def test_generate_goes_on_after_a_kill_and_does_nothing_twice(command, tmp_path, monkeypatch, name):
    out, make = tmp_path / name, Generation.make

    def interrupted(settings, numbers, stop):
        if numbers.start >= 40:
            raise KeyboardInterrupt
        return make(settings, numbers, stop)

    with monkeypatch.context() as patch:
        patch.setattr(GeneratedRows, "checkpoint_seconds", 0)
        patch.setattr(Generation, "make", interrupted)
        assert command(*generating(out))[0] == 130
    assert 0 < json.loads(command(*generating(out))[1])["solved_now"] <= 20
    assert json.loads(command(*generating(out))[1])["solved_now"] == 0
    assert "--overwrite" in command(*generating(out, "--capacity", 21))[2]
    found, wanted = fl.read(out), vrp.generate(60, 10, seed=0, effort=0.004)
    if name.endswith(".txt"):
        assert vrp.gap(wanted, found["routes"]).tolist() == [0] * 60
        assert found["length"] == pytest.approx(wanted["length"])
    else:
        assert_same(found, wanted)


def test_generate_asks_for_a_capacity_that_has_no_default(command, tmp_path):
    code, _, errors = command("vrp", "generate", tmp_path / "a", "--customers", 7, "--count", 1)
    assert code == 2 and "--capacity" in errors


def test_solve_audit_and_plot(command, tmp_path):
    path, fixed = tmp_path / "labels.txt", tmp_path / "fixed.txt"
    labels = ["2 1 0 3", "1 0 2 0 3", "1 2 3", "1 1 0 3"]
    path.write_text("".join(f"{LINE} output 0 {label} 0\n" for label in labels))
    lines = command("vrp", "solve", path, *QUICK)[1].splitlines()
    assert lines[0] == "2 1 0 3\t18" and len(lines) == 4
    assert json.loads(command("vrp", "audit", path, *QUICK, "--fix", fixed, "--json")[1]) == {
        "rows": 4,
        "invalid": 2,
        "improved": 1,
        "worst_row": 1,
        "invalid_rows": [2, 3],
        "mean_gap": pytest.approx(1 / 6),
        "worst_gap": pytest.approx(1 / 3),
    }
    assert fl.read(fixed)["length"].tolist() == [18] * 4
    assert "(rows from 0: 2, 3)" in command("vrp", "audit", path, *QUICK)[1]
    for row, caption in (1, "33.3% longer"), (3, "repeat customer 1"):
        assert command("vrp", "plot", path, tmp_path / "a.svg", "--row", row, *QUICK)[0] == 0
        assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
        assert caption in (tmp_path / "a.svg").read_text()
    code, _, errors = command("tsp", "solve", fixed)
    assert code == 1 and "feedline vrp" in errors


@pytest.mark.parametrize("name", ["P-n16-k8.vrp", "C101.txt"])
def test_real_files_with_their_solutions(command, real_data, tmp_path, name):
    audit = ["vrp", "audit", real_data / "routing" / name, "--tour-file", "{stem}.sol", *QUICK]
    found = json.loads(command(*audit, "--json")[1])
    assert (found["rows"], found["invalid"], found["improved"]) == (1, 0, 0)
    assert "Write a store" in command(*audit, "--fix", tmp_path / "a.txt")[2]
