import io
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plain import as_dict, as_lists, assert_same
from twins import features as twin

import feedline as fl
from feedline.cli import main
from feedline.features import Pipeline, fitting
from feedline.prepare import checkpoints
from feedline.sources import blocks

pytestmark = pytest.mark.filterwarnings("ignore:left out the column")

TABLE = """id,Click,site,hour,price,views,genres
1,0,00e1,14,1.0,3,a|b
2,1,mail,,3.0,0,
3,0,00e1,15,,-1,b
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(arguments, code=0):
        with pytest.raises(SystemExit) as ended:
            main(["prepare", *arguments.split()])
        printed = capsys.readouterr()
        assert ended.value.code == code, printed.err
        return printed.err if code else printed.out

    return run


def write_criteo(name, seed, count=300, *, labelled=True):
    rng = np.random.default_rng(seed)
    rows = [
        [str(row % 2)]
        + ["" if n == 0 else str(n) for n in rng.integers(-2, 9, 13)]
        + ["" if n == 2 else f"{n * 2654435761 % 2**32:08x}" for n in rng.zipf(1.5, 26).tolist()]
        for row in range(count)
    ]
    Path(name).write_text("".join("\t".join(row[not labelled :]) + "\n" for row in rows))
    return rows


def twin_ids(train, rows, min_count=1):
    """Of the 26 last cells."""
    fields = [
        twin.ids(twin.vocabulary([row[i] for row in train], min_count), [row[i] for row in rows])
        for i in range(-26, 0)
    ]
    return np.transpose(fields).tolist()


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != ".")
    return {path: path.stat().st_mtime_ns for path in found}


def test_criteo_equals_the_twin_and_test_files_never_touch_the_fit(run):
    train = write_criteo("train", 0)
    test = [row for seed in (1, 2) for row in write_criteo(f"t{seed}", seed, labelled=False)]
    printed = json.loads(run("train --apply t1 t2 --out out --min-count 2 --json"))
    assert printed["rows"] == {"train": 300, "test": 600}
    for name, rows in ("train", train), ("test", test):
        data = fl.read(f"out/{name}")
        assert data["sparse"].tolist() == twin_ids(train, rows, 2)
        counts = [[max(int(cell or 0), 0) for cell in row[1:14]] for row in rows]
        np.testing.assert_array_equal(data["dense"], np.float32(np.log1p(counts)), strict=True)
    assert fl.read("out/train")["label"].tolist() == [0, 1] * 150
    sizes = json.loads(Path("out/fields.json").read_text())["fields"]["sparse"]["sizes"]
    assert sizes == (np.max(twin_ids(train, train, 2), axis=0) + 1).tolist()
    served = Pipeline.load("out/pipeline").transform(fl.read(["t1", "t2"]))
    assert_same(served, fl.read("out/test"))


def test_the_real_criteo_with_and_without_a_header(run, real_data):
    for name, separator, skip in (
        ("criteo/train_1000.txt", "\t", 0),
        ("csv/criteo_sample.txt", ",", 1),
    ):
        lines = (real_data / name).read_text().splitlines()[skip:]
        tokens = [(line.split(separator) + [""] * 26)[14:40] for line in lines]
        Path("train").write_bytes((real_data / name).read_bytes())
        run("train --out out --hash 1000001 --overwrite")
        wanted = [[twin.hashed(f"{14 + i}{t}", 1_000_001) for i, t in enumerate(r)] for r in tokens]
        assert fl.read("out/train")["sparse"].tolist() == wanted


def test_the_real_avazu(run, real_data):
    Path("train").write_bytes((real_data / "csv/avazu_sample.txt").read_bytes())
    header, *rows = (line.split(",") for line in Path("train").read_text().splitlines())
    run("train --out out --min-count 2")
    data, fields = fl.read("out/train"), Pipeline.load("out/pipeline").fields["sparse"]
    assert (list(data.schema), list(fields.names)) == (["label", "sparse"], header[2:])
    for ids, cells in zip(data["sparse"].T, list(zip(*rows, strict=True))[2:], strict=True):
        values = [*map(int, cells)] if all(c.lstrip("-").isdigit() for c in cells) else cells
        assert ids.tolist() == twin.ids(twin.vocabulary(values, 2), values)


def test_criteo_that_is_encoded_already_is_a_table(run):
    names = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
    Path("train").write_text(",".join(names) + "\n1" + ",0.5" * 13 + ",7" * 26 + "\n")
    run("train --out out")
    assert Pipeline.load("out/pipeline").fields["sparse"].names == tuple(names[14:])


def test_each_column_of_a_table_goes_by_its_type(run):
    Path("train").write_text(TABLE)
    Path("test").write_text("id,site,hour,price,views,genres\n4,00e1,15,4,0,b|c\n")
    run(
        "train --apply test --out out --counts views --keep id --lists genres=| --shared "
        "--types price=float32"
    )
    assert as_dict(fl.read("out/train")) == {
        "label": [0, 1, 0],
        "dense": [[-1, np.float32(np.log(4))], [1, 0], [0, 0]],
        "sparse": [[3, 8], [4, 6], [3, 9]],
        "id": [1, 2, 3],
        "genres": [[4, 3], [], [3]],
    }
    wanted = {"dense": [[2, 0]], "sparse": [[3, 9]], "id": [4], "genres": [[3, 2]]}
    assert as_dict(fl.read("out/test")) == wanted
    pipeline = Pipeline.load("out/pipeline")
    assert pipeline.fields["sparse"] == fl.Fields({"site": 5, "hour": 5})
    request = {"site": ["00e1"], "hour": [15], "price": [4], "views": [0], "genres": [["b", "c"]]}
    assert as_dict(pipeline(request | {"id": [4]})) == wanted


def test_an_id_that_is_no_row_number_can_be_a_field(run):
    Path("train").write_text("id,click,site\n7,1,a\n8,0,a\n7,0,a\n")
    run("train --out out --one-table id")
    assert Pipeline.load("out/pipeline").fields["sparse"].names == ("id", "site")
    assert fl.read("out/train")["sparse"].tolist() == [[3, 3], [4, 3], [3, 3]]


def test_select_gives_the_ids_of_the_stores_or_refuses(run):
    Path("train").write_text(TABLE)
    run("train --out shared --shared --lists genres=|")
    run("train --out apart --lists genres=|")
    shared, apart = Pipeline.load("shared/pipeline"), Pipeline.load("apart/pipeline")
    stored = fl.read("shared/train")[0:1]
    chosen = shared.select("site", "genres")({"site": ["00e1"], "genres": [["a", "b"]]})
    assert as_dict(chosen) == {
        "site": stored["sparse"][:, 0].tolist(),
        "genres": as_lists(stored["genres"]),
    }
    with pytest.raises(ValueError, match='--shared shifts the ids of "hour"'):
        shared.select("site", "hour")
    hours = fl.Dataset.from_arrays({"hour": [14], "light": [7]})
    assert shared.align("hour", hours)["light"][stored["sparse"][0, 1]] == 7
    assert apart.select("hour")({"hour": [14]})["hour"] == fl.read("apart/train")["sparse"][0, 1]


def test_standard_input_a_store_and_a_url_give_the_same(run, monkeypatch):
    write_criteo("train", 0)
    run("train --out a")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("train").read_bytes())))
    run("- --out b")
    fl.convert("train", "store")
    url = f"memory://{Path.cwd().name}"
    run(f"store --out {url}")
    for other in "b", url:
        assert_same(fl.read(f"{other}/train"), fl.read("a/train"))
    assert not list(Path("b/.prepare").rglob("*.arrow"))


@pytest.mark.parametrize("table", [False, True])
def test_skipped_lines_are_listed(run, table):
    write_criteo("train", 0, 3)
    Path("train").write_text((TABLE if table else Path("train").read_text()) + "x\t,\t,\n")
    run("train --out out", 1)
    run("train --out out --on-error skip")
    data = fl.read("out/train")
    assert (len(data), [line.line for line in data.skipped]) == (3, [4 + table])


def test_what_is_finished_is_not_done_again(run):
    for seed, name in enumerate(["train", "test", "other"]):
        write_criteo(name, seed)
    run("train --out out")
    before = files("out")
    run("train --out out --apply test")
    finished = files("out")
    assert {path: finished[path] for path in before if path.name != "origins.json"} == {
        path: time for path, time in before.items() if path.name != "origins.json"
    }
    run("train --out out --apply test")
    assert files("out") == finished
    assert "--overwrite" in run("train --out out --apply other", 1)


@pytest.mark.parametrize("change", ["--min-count 3", "--hash 9", "--shared", "the file"])
def test_other_settings_or_input_never_reuse_results(run, change):
    write_criteo("train", 0)
    write_criteo("test", 1)
    run("train --apply test --out out")
    if change == "the file":
        change = ""
        Path("train").write_text("".join(reversed(Path("train").read_text().splitlines(True))))
    old = as_lists(fl.read("out/train")["sparse"])
    assert "--overwrite" in run(f"train --out out {change}", 1)
    assert as_lists(fl.read("out/train")["sparse"]) == old
    run(f"train --out out --overwrite {change}")
    run(f"train --out fresh {change}")
    assert old != as_lists(fl.read("out/train")["sparse"])
    assert_same(fl.read("out/train"), fl.read("fresh/train"))
    assert not list(Path("out/test").glob("[!.]*"))


KILLED = """
import os, sys
from feedline.cli import main
from feedline.features import fitting, transformed
from feedline.prepare import checkpoints
from feedline.sources import blocks

blocks.BLOCK_BYTES = transformed.PIECE_BYTES = 12_000
transformed.Transformed.checkpoint_seconds = 0
checkpoints.CHECKPOINT_SECONDS = checkpoints.WORK_PER_SAVING = 0
owner, name, calls = getattr(fitting, sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3])))
work = getattr(owner, name)
setattr(owner, name, lambda *a: os.kill(os.getpid(), 9) if next(calls, None) is None else work(*a))
main("prepare train --apply test --out out --threads 1".split())
"""


@pytest.mark.parametrize("table", [False, True])
@pytest.mark.parametrize("stage", ["FitPass add", "FittedPipeline __call__"])
def test_after_a_kill_only_the_rest_is_done(run, monkeypatch, stage, table):
    for seed, name in enumerate(["train", "test"]):
        rows = write_criteo(name, seed)
        if table:
            header = ["label", *(f"column{i}" for i in range(39))]
            Path(name).write_text("".join(",".join(row) + "\n" for row in [header, *rows]))
    killed = subprocess.run([sys.executable, "-c", KILLED, *stage.split(), "4"], cwd=Path.cwd())
    assert killed.returncode == -signal.SIGKILL
    run("train --apply test --out unbroken")

    seen = {"add": 0, "__call__": 0}
    for owner, name in (fitting.FitPass, "add"), (fitting.FittedPipeline, "__call__"):

        def counted(self, chunk, work=getattr(owner, name), name=name):  # noqa: B008
            seen[name] += len(chunk["label"])
            return work(self, chunk)

        monkeypatch.setattr(owner, name, counted)
    run("train --apply test --out out --threads 1")
    if stage == "FitPass add":
        assert 0 < seen["add"] < 300
    else:
        assert seen["add"] == 0
        assert 300 < seen["__call__"] < 600
    for name in "train", "test":
        assert_same(fl.read(f"out/{name}"), fl.read(f"unbroken/{name}"))


def test_a_checkpoint_of_other_input_is_not_taken_up(run, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    write_criteo("train", 0)
    Path("train").write_text(Path("train").read_text() + "damaged\n")
    assert "train:301" in run("train --out out", 1)
    assert list(Path("out").rglob("checkpoint.json"))
    rows = write_criteo("train", 1)
    run("train --out out")
    assert fl.read("out/train")["sparse"].tolist() == twin_ids(rows, rows)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("train --out out --hash 9 --min-count 2", 2, "leave out --min-count"),
        ("train --out out --apply ./train", 2, "both the training and the test"),
        ("train --out out --drop sight", 2, 'no column "sight"'),
        ("train --out out --drop hour --keep hour", 2, "named twice"),
        ("train --out out --label site", 1, "must be one number"),
        ("unlabelled --out out", 2, "--label"),
        ("empty --out out --format criteo", 1, "no rows"),
        ("train --out .", 1, "Name a new or empty folder"),
        ("train --out empty", 1, "Name a new or empty folder"),
        ("train --out out --apply unlabelled", 1, 'unlabelled:1: .*"site"'),
    ],
)
def test_mistakes_are_explained(run, arguments, code, message):
    Path("train").write_text(TABLE)
    Path("unlabelled").write_text("a,b\n1,x\n")
    Path("empty").touch()
    assert re.search(message, run(arguments, code))


def test_training_rows_without_a_label_are_refused(run):
    Path("first").write_text("click,site\n1,a\n")
    Path("gap").write_text("click,site\n1,a\n,b\n")
    assert 'row 1 has no "click"' in run("gap --out out", 1)
    run("first --apply gap --out out")
    np.testing.assert_array_equal(fl.read("out/test")["label"], [1, np.nan])
    assert 'row 1 has no "click"' in run("gap --out out --update", 1)


def test_a_table_that_pandas_wrote_gives_what_a_clean_one_does(run):
    Path("clean").write_text("click,item,price\n1,20000001,1.0\n0,,3.0\n1,20000000,2.0\n")
    pd.read_csv("clean").to_csv("train.csv")
    run("clean --out wanted")
    run("train.csv --out out")
    assert fl.read("out/train")["sparse"].tolist() == [[4], [1], [3]]
    assert_same(fl.read("out/train"), fl.read("wanted/train"))


@pytest.mark.parametrize("header", ['"",click,site', "Unnamed: 0,click,site"])
def test_an_index_is_no_feature_but_can_be_kept(run, header):
    Path("train").write_text(f"{header}\n1,1,a\n2,0,b\n")
    run("train --out out")
    assert Pipeline.load("out/pipeline").fields["sparse"].names == ("site",)
    if header.startswith('"'):
        run("train --out kept --keep column_1")
        assert fl.read("kept/train")["column_1"].tolist() == [1, 2]


@pytest.mark.parametrize("cell", ["inf", "-inf"])
def test_an_infinite_number_is_refused_wherever_it_comes(run, cell):
    Path("first").write_text("click,ratio\n1,1.5\n0,2.5\n")
    Path("bad").write_text(f"click,ratio\n1,1.5\n0,{cell}\n")
    for call in "bad --out new", "first --apply bad --out out", "bad --out out --update":
        assert f'row 1 of "ratio" is {cell}' in run(call, 1)
    run(f"bad --out out --update --missing={cell}")
    assert fl.read("out/train")["dense"].ravel().tolist() == [-1, 1, -1, 0]


def test_no_save_replaces_the_pipeline_of_a_prepared_folder(run):
    Path("train").write_text("click,site\n1,a\n0,b\n")
    run("train --out out")
    before, pipeline = files("out"), Pipeline.load("out/pipeline")
    with pytest.raises(FileExistsError, match="Save to another folder"):
        pipeline.save("out/pipeline")
    assert files("out") == before
    for _ in range(2):
        pipeline.save("copy")
