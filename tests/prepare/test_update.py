"""`--one-table` and `--update`."""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.features import Pipeline

HEADER = "click,item,history,price,order\n"
MONDAY = HEADER + "1,a,b|a,1.0,x1\n0,b,,3.0,x2\n"
TUESDAY = HEADER + "1,7,7|8,5.0,003\n0,8,7,,004\n"
FIRST = "monday --out out --lists history=| --one-table item,history --keep order"


@pytest.fixture
def run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("monday").write_text(MONDAY)
    Path("tuesday").write_text(TUESDAY)

    def run(arguments, code=0):
        found, _, said = command("prepare", *arguments.split())
        assert found == code, said
        return said

    return run


def contents(folder="out"):
    found = (path for path in Path(folder).rglob("[!.]*.*") if ".prepare" not in path.parts)
    return {path: path.read_bytes() for path in found}


@pytest.mark.parametrize("again", ["", "--lists history=| --one-table item,history --keep order"])
def test_a_day_is_read_as_the_first_and_gets_the_next_ids(run, again):
    run(FIRST)
    run(f"tuesday --out out --update {again}")
    assert as_dict(fl.read("out/train")) == {
        "label": [1, 0, 1, 0],
        "dense": [[-1], [1], [3], [0]],
        "sparse": [[3], [4], [5], [6]],
        "order": ["x1", "x2", "003", "004"],
        "history": [[4, 3], [], [5, 6], [5]],
    }
    fields = json.loads(Path("out/fields.json").read_text())["fields"]
    assert [field["sizes"] for field in fields.values()] == [[7], [7]]
    pipeline = Pipeline.load("out/pipeline")
    assert pipeline.decode("sparse", [3, 6], field="item").to_pylist() == ["a", "8"]
    assert (
        pipeline.counts("item").tolist()
        == pipeline.counts("history").tolist()
        == [0, 0, 0, 2, 2, 3, 2]
    )
    served = pipeline([{"item": "8", "history": None, "price": 3}])
    assert as_dict(served) == {"dense": [[1]], "sparse": [[6]], "history": [[]]}


def test_one_table_of_hashes(run):
    run(f"{FIRST} --hash 1000")
    run("tuesday --out out --update")
    train = fl.read("out/train")
    [a, b, seven, eight] = train["sparse"][:, 0].tolist()
    assert as_dict(train)["history"] == [[b, a], [], [seven, eight], [seven]]


def test_the_same_day_twice_is_noticed(run, monkeypatch):
    run(FIRST)
    run("tuesday --out out --update")
    shutil.copy("tuesday", "copy")
    os.utime("monday", (0, 0))
    before = contents()
    for files in "tuesday", "copy", "monday", "monday tuesday":
        assert "already: none added" in run(f"{files} --out out --update")
    Path("wednesday").write_text(HEADER + "1,c,,1,x\n")
    assert contents() == before
    assert not run("tuesday wednesday copy wednesday --out out --update")
    assert as_dict(fl.read("out/train"))["order"] == ["x1", "x2", "003", "004", "x"]


def test_standard_input_is_known_by_all_of_its_rows(run, monkeypatch):
    def piped(last, flags="--update"):
        text = "click,site\n" + f"0,{'a' * 40}\n" * 2000 + last
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run(f"- --out out {flags}")

    assert not piped("1,x\n", "") + piped("1,y\n")
    assert "none added" in piped("1,x\n") and "none added" in piped("1,y\n")
    assert len(fl.read("out/train")) == 4002


def test_days_that_differ_only_in_the_middle_are_both_added(run):
    for name in "xy":
        rows = f"0,{'a' * 40}\n" * 2000
        Path(name).write_text(f"click,site\n{rows}1,{name}\n{rows}")
    assert not run("x --out out") + run("y --out out --update")
    assert len(fl.read("out/train")) == 8002


def test_parts_without_rows_are_neither_repeats_nor_on_both_sides(run):
    for day in "abc":
        Path(day).mkdir()
        files(**{f"{day}/0.csv": f"click,item\n1,{day}\n", f"{day}/1.csv": "click,item\n"})
    assert not run("a --apply c --out out") + run("b --apply c --out out --update")
    assert fl.read("out/train")["sparse"].tolist() == [[3], [4]]


def test_no_file_is_in_both_the_training_and_the_test_store(run):
    files(copy=MONDAY, wednesday=HEADER + "1,c,,1,x\n")
    fl.convert("copy", "store")
    for sides in "monday --apply copy", "monday --apply store", "store --apply monday":
        assert "among both" in run(f"{sides} --out out", 2)
    run(f"{FIRST} --apply tuesday")
    before = contents()
    assert "among both" in run("wednesday --out out --update --apply copy --overwrite", 2)
    assert "on both sides" in run("tuesday --out out --update", 1)
    assert contents() == before
    run("tuesday --out out --update --overwrite")
    assert not list(Path("out/test").glob("[!.]*"))
    assert "among both" in run(f"{FIRST} --apply tuesday", 2)


def test_a_later_apply_needs_no_reading_flags(run):
    run(FIRST)
    run(f"{FIRST.replace('--lists history=|', '')} --apply tuesday")
    assert as_dict(fl.read("out/test"))["history"] == [[2, 2], [2]]


def test_the_first_command_leaves_the_updates_unless_it_overwrites(run):
    run(FIRST)
    first = as_dict(fl.read("out/train"))
    assert "pass --update" in run(FIRST.replace("monday", "tuesday"), 1)
    run("tuesday --out out --update")
    before = contents()
    run(FIRST)
    assert contents() == before
    run(f"{FIRST} --overwrite")
    assert as_dict(fl.read("out/train")) == first
    assert Pipeline.load("out/pipeline").fields["history"].width == 5


def test_test_files_get_the_new_ids(run):
    Path("test").write_text(HEADER + "1,7,a,1,x\n")
    run(f"{FIRST} --apply test")
    assert fl.read("out/test")["sparse"].tolist() == [[2]]
    run("tuesday --out out --update --apply test")
    assert as_dict(fl.read("out/test"))["sparse"] == [[5]]
    assert as_dict(fl.read("out/test"))["history"] == [[3]]


def test_criteo_equals_a_pipeline_that_is_updated(run):
    for seed, name in enumerate(["monday", "tuesday"]):
        tokens = np.random.default_rng(seed).zipf(1.5, (50, 26)).tolist()
        rows = (["1", *"3" * 13, *(f"{n * 2654435761 % 2**32:08x}" for n in row)] for row in tokens)
        Path(name).write_text("".join("\t".join(row) + "\n" for row in rows))
    url = f"memory://{Path.cwd().name}"
    run(f"monday --out {url} --min-count 2")
    pipeline = Pipeline.load(f"{url}/pipeline")
    wanted = [pipeline.transform(fl.read("monday"))]
    wanted.append(pipeline.update(fl.read("tuesday")).transform(fl.read("tuesday")))
    fl.convert("tuesday", "store")
    run(f"store --out {url} --update")
    assert "none added" in run(f"store --out {url} --update")
    assert_same(fl.read(f"{url}/train"), fl.concat(wanted))
    assert Pipeline.load(f"{url}/pipeline").fields == pipeline.fields


@pytest.mark.parametrize(
    ("day", "flags", "code", "message"),
    [
        (TUESDAY, "--min-count 2", 2, "another --min-count"),
        (TUESDAY, "--out new", 2, "without --update"),
        ("item,history,price,order\nc,,1,x\n", "", 1, "with the label"),
        (HEADER + "1,c,,cheap,x\n", "", 1, '"price" held numbers'),
        (TUESDAY + "1,2,3,4,5,6,7\n", "", 1, "day:4"),
    ],
)
def test_a_refused_day_changes_nothing(run, day, flags, code, message):
    run(FIRST)
    before = contents()
    Path("day").write_text(day)
    assert message in run(f"day --out out --update {flags}", code)
    assert contents() == before and not Path("new").exists()


def test_ids_that_would_shift_or_differ_are_refused(run):
    assert "equal ids" in run(f"{FIRST} --shared", 2)
    run("monday --out out --shared")
    assert "would shift" in run("tuesday --out out --update", 1)


def test_rows_that_python_added_with_newer_ids_are_noticed(run):
    run(FIRST)
    day = fl.read(
        "tuesday",
        fl.Csv(lists={"history": "|"}, types=dict.fromkeys(["item", "history", "order"], "text")),
    )
    Pipeline.load("out/pipeline").update(day).transform(day, dest="out/train", append=True)
    assert "another fit" in run("tuesday --out out --update", 1)


def test_a_kill_at_any_step_leaves_pipeline_and_store_in_agreement(tmp_path):
    here = Path(__file__).parent
    paths = os.pathsep.join(filter(None, [str(here.parent), os.environ.get("PYTHONPATH")]))
    script = [sys.executable, here / "killed_updates.py", tmp_path]
    subprocess.run(script, check=True, env=os.environ | {"PYTHONPATH": paths})


def test_the_options_of_csv_hold_for_test_files_and_later_days(run):
    Path("monday").write_text('1;"a;2024-03-04T09:00;1,000;7;8\n0;b;2024-03-04T10:00;3,000;7;9\n')
    Path("tuesday").write_text("1;;2024-03-05T11:00;2,000;6;?\n")
    Path("test").write_text('0;"a;?;?;7;7\n')
    names = "--names click,site,at,views,*pair"
    run(
        f"monday --apply test --out out {names} "
        "--no-quoted --missing ? --thousands , --times at=iso"
    )
    run(f"tuesday --out out --update {names}")
    assert as_dict(fl.read("out/train")) == {
        "label": [1, 0, 1],
        "sparse": [[3, 9, 0, 3], [4, 10, 0, 4], [1, 11, 1, 5]],
        "pair": [[3, 3], [3, 4], [4, 1]],
    }
    assert fl.read("out/test")["sparse"].tolist() == [[3, 24, 7, 1]]


@pytest.mark.parametrize(
    ("first", "day", "flags", "ids"),
    [
        ("1,a\n0,007\n1,b\n", "1,c\n0,a\n", "", [6, 4]),
        ("1 a\n0 007\n1 b\n", "1 c\n0 a\n", "", [6, 4]),
        ("1,a\n0,007\n1,b\n", "1,007\n0,7\n", "", [3, 6]),
        ("1,a\n0,007\n1,b\n", "1,007\n0,7\n", "--names click,item", [3, 6]),
        ("1,a\n0,007\n1,b\n", '{"click": 1, "item": "a"}\n', "", [4]),
        ("1,5\n0,6\n", "1,7\n0,5\n", "", [5, 3]),
        ("1,5\n0,6\n", "1,?\n0,5\n", "--missing ?", [1, 3]),
        ("1,5\n0,6\n", "1,\n0,\n", "--names click,item", [1, 1]),
    ],
)
def test_a_day_without_a_header_has_the_names_of_the_first(run, first, day, flags, ids):
    Path("monday").write_text(first)
    files(day=day, test=day + "\n")
    run("monday --out out --names click,item")
    run(f"day --apply test --out out --update {flags}")
    assert fl.read("out/train")["sparse"][-len(ids) :, 0].tolist() == ids
    assert fl.read("out/test")["sparse"][:, 0].tolist() == ids


@pytest.mark.parametrize("gap", ["", "NA", "\\N", "?"])
def test_a_column_of_gaps_alone_is_the_numbers_that_it_was(run, gap):
    Path("monday").write_text("click,item,price,site\n1,5,1.0,a\n0,6,3.0,b\n")
    header = "click,item,price,site\n"
    files(day=f"{header}1,{gap},{gap},a\n", test=f"{header}{gap},{gap},{gap},a\n")
    run("monday --apply test --out out --missing ?")
    run("day --out out --update")
    assert np.isnan(fl.read("out/test")["label"]).all()
    for data in fl.read("out/test"), fl.read("out/train")[2:]:
        assert as_dict(data.select("dense", "sparse")) == {"dense": [[0]], "sparse": [[1, 3]]}


def test_text_in_a_column_that_was_empty_needs_a_new_fit(run):
    Path("monday").write_text("click,item,coupon\n1,a,\n")
    Path("day").write_text("click,item,coupon\n0,a,save\n")
    run("monday --out out")
    assert "--overwrite in place of --update" in run("day --out out --update", 1)
    run("monday day --out out --overwrite")
    assert fl.read("out/train")["sparse"].tolist() == [[3, 1], [3, 3]]


def test_chosen_columns_hold_for_later_days_and_a_test_file_needs_no_label(run):
    Path("test").write_text("price,item\n1,b\n")
    run("monday --apply test --out out --columns click,item")
    run("tuesday --out out --update")
    assert as_dict(fl.read("out/train")) == {"label": [1, 0, 1, 0], "sparse": [[3], [4], [5], [6]]}
    assert as_dict(fl.read("out/test")) == {"sparse": [[4]]}


def test_several_stores_and_their_chosen_columns_are_known_again(run):
    for day in "abcd":
        fl.convert(fl.Dataset.from_arrays({"click": [1], "item": [day], "note": [0]}), day)
    for _ in range(2):
        run("a b --out out --columns click,item")
        said = run("c d --out out --update")
    assert "none added" in said
    assert fl.read("out/train")["sparse"].tolist() == [[3], [4], [5], [6]]
    assert "other settings" in run("a b --out out", 1)


def files(**texts):
    for name, text in texts.items():
        Path(name).write_text(text)


def test_names_on_a_table_with_text_among_its_numbers(run):
    files(half="1,a\n0,007\n", few="1,7\n0,007\n1,a\n")
    run("half --out out --names click,item")
    assert fl.read("out/train")["sparse"].tolist() == [[4], [3]]
    run("few --out other --names click,item")
    assert fl.read("other/train")["sparse"].tolist() == [[4], [3], [5]]


@pytest.mark.parametrize("ids", ["", "--hash 9"])
def test_a_fraction_in_a_column_that_was_whole_needs_a_new_fit(run, ids):
    files(first="click,price\n1,2\n", day="click,price\n0,2.5\n")
    run(f"first --out out {ids}")
    assert "start again with --overwrite" in run("day --out out --update", 1)
    run(f"first day --out out --overwrite {ids}")
    assert fl.read("out/train")["dense"].tolist() == [[-1], [1]]


@pytest.mark.parametrize(
    ("flag", "dense"), [("--counts price", np.log1p(2.5)), ("--types price=float32", 0.5)]
)
def test_a_fraction_in_test_files_alone(run, flag, dense):
    files(first="click,price\n1,1\n0,3\n", test="price\n2.5\n")
    assert flag in run("first --apply test --out out", 1)
    run(f"first --apply test --out out --overwrite {flag}")
    assert fl.read("out/test")["dense"][0, 0] == pytest.approx(dense)


@pytest.mark.parametrize("flags", ["", "--columns click,site,price --types site=text"])
def test_later_headers_may_have_another_order_and_letter_case(run, flags):
    files(first="click,site,price\n1,a,1.0\n0,b,3.0\n")
    files(day="Price,Site,Click\n4.0,b,1\n", test="SITE,PRICE,CLICK\nb,4.0,1\n")
    run(f"first --out out {flags}")
    run("day --apply test --out out --update")
    for data in fl.read("out/train")[2:], fl.read("out/test"):
        assert as_dict(data) == {"label": [1], "dense": [[2]], "sparse": [[4]]}


@pytest.mark.parametrize(
    "flag",
    [
        "--types junk=text",
        "--hex junk",
        "--lists junk=|",
        "--times junk=%Y",
        "--columns click,site,junk",
    ],
)
def test_later_files_need_no_dropped_column(run, flag):
    files(first="click,site,junk\n1,a,2024\n", day="click,site\n0,b\n", test="site\na\n")
    run(f"first --apply test --out out --drop junk {flag}")
    run("day --out out --update")
    assert as_dict(fl.read("out/train")) == {"label": [1, 0], "sparse": [[3], [4]]}
    assert as_dict(fl.read("out/test")) == {"sparse": [[3]]}
    files(other="click,site\n1,c\n")
    assert 'no column "typo"' in run("other --out out --update --hex typo", 1)


def test_lists_that_are_all_empty_share_a_table_with_text(run):
    files(first='{"click": 1, "item": "a", "h": []}\n')
    files(day='{"click": 0, "item": "b", "h": ["a", "b"]}\n')
    assert "warning" not in run("first --out out --one-table item,h")
    run("day --out out --update")
    wanted = {"label": [1, 0], "sparse": [[3], [4]], "h": [[], [3, 4]]}
    assert as_dict(fl.read("out/train")) == wanted


@pytest.mark.parametrize(
    ("flag", "cell", "wanted"),
    [
        ("--types c=text", "save", {"sparse": [[3, 1], [3, 3]]}),
        ("--types c=float32", "2.5", {"dense": [[0], [2.5]], "sparse": [[3], [3]]}),
        ("--drop c", "save", {"sparse": [[3], [3]]}),
    ],
)
def test_an_empty_column_can_be_given_its_type_from_the_start(run, flag, cell, wanted):
    files(first="click,item,c\n1,a,\n", day=f"click,item,c\n0,a,{cell}\n")
    run(f"first --out out {flag}")
    run("day --out out --update")
    assert as_dict(fl.read("out/train")) == {"label": [1, 0], **wanted}


def test_empty_lists_of_a_csv_can_be_given_their_type(run):
    files(first="click,h\n1,\n", day="click,h\n0,a|b\n")
    run("first --out out --lists h=| --types h=text")
    run("day --out out --update")
    assert as_dict(fl.read("out/train"))["h"] == [[], [3, 4]]


@pytest.mark.parametrize("flags", ["", "--shared"])
def test_a_side_table_is_aligned_with_the_ids_of_the_store(run, flags):
    Path("log").write_text("click,site,item\n1,news,a\n0,mail,b\n0,mail,b\n")
    run(f"log --out out {flags}")
    items = fl.Dataset.from_arrays({"item": ["a", "b"], "price": [10, 20]})
    prices = Pipeline.load("out/pipeline").align("item", items)["price"]
    assert prices[fl.read("out/train")["sparse"][:, 1]].tolist() == [10, 20, 20]


@pytest.mark.parametrize("later", ["first --apply day", "day --update"])
def test_truths_and_times_must_be_spelled_as_in_the_first_files(run, later):
    files(first="click,m\n1,True\n0,False\n", day="click,m\n1,TRUE\n0,true\n0,false\n")
    run("first --out out")
    assert "--types m=bool" in run(f"{later} --out out", code=1)
    run("first --apply day --out out --types m=bool --overwrite")
    true, false = fl.read("out/train")["sparse"][:, 0]
    assert fl.read("out/test")["sparse"][:, 0].tolist() == [true, true, false]

    files(first="click,t\n1,2024-01-01T10:00+02:00\n", day="click,t\n1,2024-01-01T10:00\n")
    run("first --out times --times t=iso")
    assert "offset or zone" in run(f"{later} --out times --times t=iso", code=1)


def test_a_day_that_was_packed_since_is_not_added_again(run):
    run(FIRST)
    Path("monday.gz").write_bytes(gzip.compress(MONDAY.encode()))
    run("monday.gz tuesday --out out --update")
    assert len(fl.read("out/train")) == 4
    assert "both the training and the test" in run("monday --apply monday.gz --out other", code=2)


def test_stated_types_decide_and_are_only_for_a_csv(run):
    files(log="click,p\n1,10.0\n0,20.0\n", lines='{"click": 1, "p": 10.0}\n')
    run("log --out out --types p=float64")
    assert fl.read("out/train")["dense"].tolist() == [[-1], [1]]
    assert "jsonl has no option --types" in run("lines --out other --types p=float32", code=2)
