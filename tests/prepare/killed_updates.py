"""`prepare --update`, killed at each step that touches the file system.

Run as `python killed_updates.py FOLDER`: it forks, which is unsafe in a test process.
"""

import itertools
import json
import os
import shutil
import sys
import warnings
from pathlib import Path

from faults import killed_at
from plain import as_dict

import feedline as fl
from feedline.features import Pipeline
from feedline.ingest.scanning import Scan
from feedline.prepare.job import prepare
from feedline.prepare.plan import Plan

DAYS = {"first.csv": "aab", "second.csv": "cbdd", "third.csv": "ec"}


def run(day, update=True):
    prepare(Scan.of(day, threads=1), None, "out", Plan(), update=update, threads=1)


def state():
    """The store's rows as the pipeline beside it reads them, and that pipeline's counts."""
    pipeline, train = Pipeline.load("out/pipeline"), fl.read("out/train")
    sizes = json.loads(Path("out/fields.json").read_text())["fields"]["sparse"]["sizes"]
    assert train["sparse"].max() < sizes[0]
    sites = "".join(pipeline.decode("site", train["sparse"][:, 0]).to_pylist())
    return sites, pipeline.counts("site").tolist(), sizes, as_dict(train)


def restore(copy):
    shutil.rmtree("out")
    shutil.copytree(copy, "out")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.fsync = lambda descriptor: None  # only a power cut would show the difference
    warnings.simplefilter("ignore")
    for name, sites in DAYS.items():
        Path(name).write_text("click,site\n" + "".join(f"1,{site}\n" for site in sites))
    run("first.csv", update=False)
    shutil.copytree("out", "before")
    old = state()
    run("second.csv")
    new, between = state(), 0
    assert new[:2] == ("aabcbdd", [0, 0, 0, 2, 2, 2, 1])
    for step in itertools.count():
        restore("before")
        if not killed_at(step, lambda: run("second.csv")):
            break
        sites, counts, *_ = state()
        assert (sites, counts) in [old[:2], (old[0], new[1]), new[:2]], step
        if (sites, counts) == (old[0], new[1]) and (between := between + 1) == 1:
            # Another day may come first, and the killed one is still not counted twice.
            with warnings.catch_warnings(record=True, action="always") as said:
                run("third.csv")
            assert "second.csv, but" in str(said[0].message)
            run("second.csv")
            assert state()[:2] == ("aabeccbdd", [0, 0, 0, 2, 2, 2, 2, 1])
            continue
        run("second.csv")
        assert state() == new, step
    assert step > 30 and between > 1, (step, between)
