import json
from itertools import islice

import numpy as np
import pytest
from epochs import batches_of, numbered, rows_of, sequence_of

import feedline as fl
from feedline.columns.column import ColumnType
from feedline.tables.base import Table


def test_a_state_is_a_few_json_values():
    loader = fl.Loader(numbered(100), np.int64(4), seed=np.uint64(3), rank=1, world_size=2)
    list(islice(loader, 3))
    state = json.loads(json.dumps(loader.state_dict()))
    del state["fingerprint"]
    assert state == {
        "version": 2,
        "order_version": 1,
        "seed": 3,
        "epoch": 0,
        "units": 24,
        "global_batch": 8,
    }


def test_a_text_file_its_store_and_a_copy_in_other_chunks_agree(tmp_path):
    path = tmp_path / "rows.libsvm"
    path.write_text("".join(f"{row % 2} {row}:0.5 900:{row}\n" for row in range(300)))
    text = fl.read(path)
    copies = [text, fl.convert(path, tmp_path / "store"), fl.concat([text[:77], text[77:]])]
    assert len({fl.Loader(data, 8).state_dict()["fingerprint"] for data in copies}) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data[:-1],
        lambda data: data[::-1],
        lambda data: data.select("row", "label", "word"),
        lambda data: data.with_columns(label=data["label"].view(np.uint64)),
        lambda data: data.with_columns(label=np.append(data["label"][:-1], 5)),
        lambda data: data.with_columns(word=["b"] * len(data)),
    ],
)
def test_a_state_from_other_data_is_refused(change):
    data, outputs = numbered(300).with_columns(word=["a"] * 300), {"row": "row"}
    state = fl.Loader(data, 8, outputs=outputs).state_dict()
    with pytest.raises(ValueError, match="other data"):
        fl.Loader(change(data), 8, outputs=outputs).load_state_dict(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state | {"version": 3}, "has version 3.*Upgrade"),
        (lambda state: state | {"order_version": 2}, "has order_version 2"),
        (lambda state: state | {"units": 20}, "from 0 to 19"),
        (lambda state: state | {"epoch": "1"}, "epoch must be"),
        (lambda state: state | {"global_batch": 0}, "global_batch must be"),
        (lambda state: state | {"epoch_offset": 0.5}, "epoch_offset must be"),
        (lambda state: state | {"fingerprint": None}, "other data"),
        (lambda state: {"loader": state}, 'no "version"'),
        (json.dumps, "not str"),
    ],
)
def test_a_damaged_state_is_refused_and_moves_nothing(change, message):
    loader = fl.Loader(numbered(20), 4)
    loader.set_epoch(2)
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict(change(loader.state_dict()))
    assert loader.epoch == 2


@pytest.mark.parametrize("options", [{"shuffle": True}, {"order": fl.by_length("items")}])
@pytest.mark.parametrize("version", [1, 2])
def test_an_epoch_from_before_an_append_is_finished_on_the_old_rows(tmp_path, options, version):
    path, data = tmp_path / "store", numbered(130)
    data[:100].save(path)
    before = fl.Loader(fl.read(path), 8, **options)
    batches = iter(before)
    list(islice(batches, 3))
    state, rest = before.state_dict(), batches_of(batches)
    advice = r"grown from 100 to 130 rows.*data\[:100\]"
    if version == 1:
        state |= {"version": 1, "fingerprint": state["fingerprint"].removesuffix("-100")}
        advice = "other data: the rows, their number"
    data[100:].save(path, append=True)
    grown = fl.Loader(fl.read(path), 8, **options)
    with pytest.raises(ValueError, match=advice):
        grown.load_state_dict(state)

    old = fl.Loader(fl.read(path)[:100], 8, **options)
    old.load_state_dict(state)
    assert batches_of(old) == rest
    grown.set_epoch(old.epoch)
    assert sorted(sequence_of(grown)) == list(range(130)) and grown.epoch == 2


def test_more_rows_are_not_called_grown_if_the_old_ones_differ():
    state = fl.Loader(numbered(100), 8).state_dict()
    with pytest.raises(ValueError, match="other data") as raised:
        fl.Loader(numbered(130)[::-1], 8).load_state_dict(state)
    assert "grown" not in str(raised.value)


def test_larger_steps_that_drop_the_rest_go_on_with_the_next_epoch():
    small, large = (fl.Loader(numbered(20), size, shuffle=True, tail="drop") for size in (3, 8))
    list(islice(small, 5))
    large.load_state_dict(small.state_dict())
    assert list(large.epochs(2)) == [1]
    assert batches_of(large) == [rows_of(large.batch(1, step)) for step in range(2)]


def test_the_epoch_after_a_resume_is_that_of_the_new_batch_size():
    old, new, fresh = (fl.Loader(numbered(90), n, order=fl.by_length("items")) for n in (4, 7, 7))
    list(islice(old, 5))
    new.load_state_dict(old.state_dict())
    assert new.state_dict() == old.state_dict()
    list(new), list(fresh)
    assert batches_of(new) == batches_of(fresh)


class Counting(Table):
    """Each row holds its own number, and nothing is stored."""

    def __init__(self, rows):
        self.rows = rows
        self.schema = {"row": ColumnType(np.dtype(np.int64), ())}
        self.taken = 0

    def take(self, rows, names):
        self.taken += len(rows)
        return {"row": rows.copy()}


@pytest.mark.parametrize(
    "options", [{"shuffle": True}, {"order": fl.by_block(block_rows=65_536, window_blocks=16)}]
)
@pytest.mark.parametrize("rows", [2 * 10**9, 10**13])
def test_billions_of_rows_need_no_index_and_resume_without_a_replay(options, rows):
    """No machine could hold or replay the larger epoch."""
    table = Counting(rows)
    train, _ = fl.Dataset(table).split([0.9, 0.1], seed=0)
    loader = fl.Loader(train, 100, prefetch=0, **options)
    state = loader.state_dict()
    for step in (1, len(loader) // 2, len(loader) - 1):
        table.taken = 0
        loader.load_state_dict(state | {"units": 100 * step})
        batch = next(iter(loader))
        assert table.taken == 100
        assert rows_of(batch) == rows_of(loader.batch(0, step))
        assert len(set(rows_of(batch))) == 100 and rows // 2 < batch["row"].max() < rows
