import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.packing import generate, label, pack, score


def test_the_rules_have_their_known_means_and_the_default_beats_chance():
    data = generate(2000, 9, seed=0)
    shuffled = np.random.default_rng(0).random((2000, 9)).argsort(axis=1) + 1
    surface, chance = data["baseline"].mean(), score(data["items"], shuffled).mean()
    least_waste = label(data, sequence="least_waste")["baseline"].mean()
    assert [surface, chance, least_waste] == pytest.approx([13_760, 14_556, 15_306], rel=0.03)
    assert surface < 0.96 * chance


@pytest.mark.parametrize("rule", ["surface", "least_waste", "search"])
def test_label_gives_each_order_its_packing_on_any_number_of_threads(rule):
    parts = [generate(count, (1, 8), seed=count) for count in (100, 30)]
    data = fl.concat(parts)[::-1]
    wanted = [pack(items, sequence=rule).area for items in as_dict(data)["items"]]
    for threads in 1, 3:
        labelled = label(data, sequence=rule, threads=threads)
        assert labelled["baseline"].tolist() == wanted
        assert labelled.schema == data.schema


def test_label_names_the_row_of_the_whole_dataset():
    bad = fl.Dataset.from_arrays({"items": [[[1, 1, 1]], [[1, 0, 1]]]})
    good = fl.Dataset.from_arrays({"items": [[[1, 1, 1]]] * 3})
    with pytest.raises(ValueError, match="item 1 of row 4 measures 1 x 0 x 1"):
        label(fl.concat([good, bad]))
    with pytest.raises(ValueError, match='no column "items"'):
        label(fl.Dataset.from_arrays({"x": [1]}))


def test_an_order_depends_on_the_seed_and_its_number_alone():
    many = generate(40_000, (1, 3), seed=7)
    assert_same(generate(50, (1, 3), seed=7, threads=1), many[:50])
    assert as_dict(many[:50]) != as_dict(generate(50, (1, 3), seed=8))
    assert many[32_768:32_818]["baseline"].tolist() != many[:50]["baseline"].tolist()
    assert set(many["items"].lengths) == {1, 2, 3}
    assert set(many["items"].values.ravel()) == set(range(1, 60))
    assert generate(0, 3, seed=0).schema == many.schema


def test_a_seed_means_the_same_in_every_release():
    assert as_dict(generate(1, 2, seed=0))["items"] == [[[10, 28, 21], [37, 54, 54]]]


@pytest.mark.parametrize("items", [0, 201, (5, 4), 2.5, (1, 2, 3), "8"])
def test_generate_refuses_a_wrong_number_of_items(items):
    with pytest.raises(ValueError, match="items must be a whole number"):
        generate(1, items, seed=0)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_minutes_of_work(threads):
    code = (
        "import numpy as np, feedline as fl; from feedline.packing import label\n"
        "data = fl.Dataset.from_arrays({'items': np.random.rand(5000, 200, 3) + 0.01})\n"
        f"print(flush=True); label(data, sequence='search', threads={threads})"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as job:
        try:
            job.stdout.readline()
            time.sleep(0.3)
            job.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in job.communicate(timeout=30)[1]
        finally:
            job.kill()
