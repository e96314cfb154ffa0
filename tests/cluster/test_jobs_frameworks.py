"""`prepare`, tours, object storage and the commands."""

import os
import socket
from pathlib import Path

import fsspec
import numpy as np
import pytest
from plain import assert_same
from records import libsvm_text

import feedline as fl
import feedline.ray
from feedline import tsp
from feedline.features import Pipeline
from feedline.features.fitting import FitPass
from feedline.prepare import checkpoints
from feedline.store.writer import StoreWriter

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("ray", "small_tasks")]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_criteo(name, seed, bad=()):
    rng = np.random.default_rng(seed)
    lines = [
        "\t".join(
            [str(row % 2), *map(str, rng.integers(-2, 9, 13))]
            + [f"{n % 2**32:08x}" * (n != 2) for n in rng.zipf(1.5, 26).tolist()]
        )
        for row in range(70)
    ]
    for row in bad:
        lines[row] = "1\tbad"
    Path(name).write_text("\n".join(lines) + "\n")


def assert_prepared_alike(found, wanted, parts=("train", "test")):
    for part in parts:
        left, right = fl.read(f"{found}/{part}"), fl.read(f"{wanted}/{part}")
        assert_same(left, right)
        assert list(map(str, left.skipped)) == list(map(str, right.skipped))
    with fsspec.open(f"{found}/fields.json") as fields:
        assert fields.read() == Path(wanted, "fields.json").read_bytes()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of Ray, which users do not see
@pytest.mark.parametrize("ids", [["--min-count", 3], ["--hash", 50]])
def test_prepare_criteo(command, cluster, ids):
    write_criteo("a.tsv", 0, bad=[40])
    write_criteo("b.tsv", 1)
    write_criteo("test.tsv", 2, bad=[69])
    call = [
        "prepare",
        "a.tsv",
        "b.tsv",
        "--apply",
        "test.tsv",
        "--format",
        "criteo",
        *ids,
        "--json",
    ]
    on_ray = ["--out", "ray", "--ray", cluster.address]
    failed = command(*call, *on_ray)
    assert failed[0] == 1 and failed[2].startswith("error: a.tsv:41: ")
    assert failed == command(*call, "--out", "alone")
    call += ["--on-error", "skip", "--overwrite"]
    done = command(*call, *on_ray)
    assert done[0] == 0 and done == command(*call, "--out", "alone")
    assert_prepared_alike("ray", "alone")
    shards = sorted(os.listdir("ray/train"))
    assert len(shards) > 8
    assert command(*call, "--out", "ray")[0] == 0  # without Ray, there is nothing left to do
    assert sorted(os.listdir("ray/train")) == shards


@pytest.mark.filterwarnings("ignore:skipped 1 bad line")
def test_prepare_a_table(command):
    rng = np.random.default_rng(0)
    rows = [f"{r % 2},s{rng.zipf(2)},{rng.random() * 9:.3f},{r % 7}\n" for r in range(500)]
    Path("a.csv").write_text("".join(["click,site,price,views\n", "1,2,3,4,5\n", *rows]))
    pipeline = feedline.ray.prepare("a.csv", "ray", min_count=2, counts="views", on_error="skip")
    flags = ["--min-count", 2, "--counts", "views", "--on-error", "skip"]
    assert command("prepare", "a.csv", "--out", "alone", *flags)[0] == 0
    assert_prepared_alike("ray", "alone", ["train"])
    assert_same(pipeline.transform(fl.read("a.csv", on_error="skip")), fl.read("ray/train"))
    with pytest.raises(ValueError, match="min_count must be a whole number of at least 1"):
        feedline.ray.prepare("a.csv", "other", min_count=0)


def test_updates_are_those_of_one_machine(command, cluster):
    for seed, name in enumerate(["a.tsv", "b.tsv", "test.tsv"]):
        write_criteo(name, seed)
    for out, flags in ("ray", ["--ray", cluster.address]), ("alone", []):
        assert command("prepare", "a.tsv", "--out", out, "--min-count", 2, *flags)[0] == 0
        update = ["prepare", "b.tsv", "--apply", "test.tsv", "--out", out, "--update", *flags]
        assert command(*update)[0] == 0
        assert "none added" in command(*update)[2]
    assert_prepared_alike("ray", "alone")
    found, wanted = (Pipeline.load(f"{out}/pipeline") for out in ("ray", "alone"))
    np.testing.assert_array_equal(found.counts("sparse", field=9), wanted.counts("sparse", field=9))
    assert found.counts("sparse", field=9).sum() == 140


def test_one_table_and_the_options_of_csv(command):
    for day in 1, 2:
        rows = (
            f"{r % 2};i{r % (9 * day)};i{r % 5}|i0;2024-03-0{day}T09:00;x\n" for r in range(300)
        )
        Path(f"{day}.csv").write_text("".join(rows))
    names, columns = ["click", "item", "history", "at", "note"], "click,item,history,at"
    csv = fl.Csv(names=names, lists={"history": "|"}, missing=["?"], times={"at": "iso"})
    feedline.ray.prepare("1.csv", "ray", csv, one_table=names[1:3], columns=names[:4])
    pipeline = feedline.ray.prepare("2.csv", "ray", fl.Csv(names=names), update=True)
    flags = ["--out", "alone", "--names", ",".join(names)]
    first = (
        f"--lists history=| --missing ? --times at=iso --one-table item,history --columns {columns}"
    )
    assert command("prepare", "1.csv", *flags, *first.split())[0] == 0
    assert command("prepare", "2.csv", *flags, "--update")[0] == 0
    assert_prepared_alike("ray", "alone", ["train"])
    assert pipeline.fields["sparse"].sizes == (3 + 18, 25, 8)


def test_a_day_has_the_format_and_the_names_of_the_first():
    Path("1.csv").write_text("1,a\n0,007\n")
    Path("2.csv").write_text("1,007\n0,7\n")
    Path("3.csv").write_text("Item,Click\na,1\n")
    feedline.ray.prepare("1.csv", "named", fl.Csv(names=["click", "item"]))
    feedline.ray.prepare("2.csv", "named", update=True)
    assert fl.read("named/train")["sparse"][:, 0].tolist() == [4, 3, 3, 5]
    Path("0.csv").write_text("click,item\n0,a\n")
    feedline.ray.prepare("0.csv", "headed")
    feedline.ray.prepare("3.csv", "headed", update=True)
    assert fl.read("headed/train")["sparse"][:, 0].tolist() == [3, 3]


def test_an_interrupted_prepare_does_only_the_rest(command, monkeypatch):
    write_criteo("a.tsv", 0)
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "WORK_PER_SAVING", 0)
    calls = {"merge": 0, "adopt": 0}

    def interrupt_third_call(owner, name):
        def counted(*arguments, work=getattr(owner, name), **options):  # noqa: B008
            calls[name] += 1
            if calls[name] == 3:
                raise KeyboardInterrupt
            return work(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    interrupt_third_call(FitPass, "merge")
    interrupt_third_call(StoreWriter, "adopt")
    for _ in calls:
        with pytest.raises(KeyboardInterrupt):
            feedline.ray.prepare("a.tsv", "ray", min_count=2)
    feedline.ray.prepare("a.tsv", "ray", min_count=2)
    tasks = len(list(Path("ray/train").glob("*.arrow")))
    # Each pass repeats the interrupted call, and the checkpoint is merged once.
    assert tasks > 3 and calls == {"merge": tasks + 2, "adopt": tasks + 1}
    command("prepare", "a.tsv", "--out", "alone", "--min-count", 2)
    assert_prepared_alike("ray", "alone", ["train"])


def test_from_object_storage_to_object_storage(s3, command):
    Path("a.libsvm").write_text(libsvm_text(1000))
    write_criteo("a.tsv", 0)
    s3.put(["a.libsvm", "a.tsv"], ["bucket/a.libsvm", "bucket/a.tsv"])
    data = feedline.ray.convert("s3://bucket/a.libsvm", "s3://bucket/store")
    assert_same(data, fl.read("a.libsvm"))
    names = [name.rpartition("/")[2] for name in s3.ls("bucket/store", refresh=True)]
    assert len(names) > 4 and [n for n in names if not n.startswith("part-")] == ["manifest.json"]
    assert_same(feedline.ray.from_ray(feedline.ray.to_ray(data)), data)
    feedline.ray.prepare("s3://bucket/a.tsv", "s3://bucket/prepared")
    command("prepare", "a.tsv", "--out", "alone")
    assert_prepared_alike("s3://bucket/prepared", "alone", ["train"])


def test_tours_are_those_of_one_machine(monkeypatch):
    monkeypatch.setattr("feedline.tsp.solver.group_size", lambda cities: 3)
    monkeypatch.setattr("feedline.ray.mapping.ITEMS_A_ROUND", 4)
    wanted = tsp.generate(50, (5, 12), seed=7)
    assert_same(feedline.ray.generate(50, (5, 12), seed=7), wanted)
    assert_same(feedline.ray.generate(50, (5, 12), seed=7, dest="store"), wanted)
    assert_same(feedline.ray.generate(0, 5, seed=7), wanted[:0])
    with pytest.raises(FileExistsError):
        feedline.ray.generate(50, (5, 12), seed=8, dest="store")


def test_routes_are_those_of_one_machine(command, cluster, monkeypatch):
    routes = ["vrp", "generate", "--customers", 10, "--count", 5, "--seed", 0, "--effort", 0.1]
    assert command(*routes, "alone.txt")[0] == 0
    monkeypatch.setattr("feedline.vrp.solver._search", None)  # the workers have their own
    assert command(*routes, "ray.txt", "--ray", cluster.address)[0] == 0
    assert Path("ray.txt").read_text() == Path("alone.txt").read_text()


def test_the_commands(command, cluster, monkeypatch):
    tours = ["tsp", "generate", "--cities", "5-9", "--count", 30, "--seed", 0]
    assert command(*tours, "alone.txt")[0] == 0
    monkeypatch.setattr("feedline.tsp.solver.solve_chunk", None)  # the workers have their own
    assert command(*tours, "ray.txt", "--ray", cluster.address)[0] == 0
    assert Path("ray.txt").read_text() == Path("alone.txt").read_text()

    Path("a.libsvm").write_text(libsvm_text(1000))
    convert = ["convert", "a.libsvm", "store", "--ray"]
    assert command(*convert, cluster.address) == (0, "store: 1,000 rows\n", "")
    assert_same(fl.read("store"), fl.read("a.libsvm"))
    assert len(list(Path("store").glob("*.arrow"))) > 3
    for wrong, message in [
        ([*convert, "ray://127.0.0.1:1"], "HOST:PORT"),
        ([*convert, cluster.address, "--to", "npz"], "--ray writes a store"),
        ([*tours, "x", "--ray", cluster.address, "--threads", 2], "--threads"),
    ]:
        code, _, error = command(*wrong)
        assert code == 2 and message in error


def test_an_address_where_nothing_listens(command):
    Path("a.libsvm").write_text(libsvm_text(9))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*deaf.getsockname())
        code, _, error = command("convert", "a.libsvm", "store", "--ray", address)
    assert code == 1 and error.startswith(f"error: cannot join the Ray cluster at {address}: ")
