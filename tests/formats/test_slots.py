import io
from dataclasses import replace

import numpy as np
import pytest
from plain import as_dict

import feedline as fl
from feedline.formats.text import reals
from feedline.ingest.scanning import Scan
from feedline.sources import blocks


def read(text, **options):
    return fl.read(io.BytesIO(text.encode()), fl.Slots(**options))


@pytest.mark.parametrize("listed", [(), ["click", "a", "b"]])
def test_a_missing_slot_differs_from_id_0(listed):
    text = "click:1 a:0 a:5\nclick:0 b:7"
    found = as_dict(read(text, sparse=listed))
    assert (found["a"], found["b"]) == ([[0, 5], []], [[], [7]])
    found = as_dict(read(text, sparse=listed, fill=0))
    assert (found["a"], found["b"]) == ([[0, 5], [0]], [[0], [7]])


def test_widths_give_rectangles():
    data = read("3:7 w:1 x:oops w:2\n3:8", sparse={3: 1}, dense={"w": 2})
    assert as_dict(data) == {"3": [7, 8], "w": [[1, 2], [0, 0]]}
    assert [kind.dtype.name for kind in data.schema.values()] == ["int64", "float32"]


@pytest.mark.parametrize("size", [1, 1000])
def test_one_real_makes_a_slot_real(size, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    data = read("a:16777217 b:16777217\na:0.5 b:-2\na:3")
    assert as_dict(data) == {"a": [[16777217], [0.5], [3]], "b": [[16777217], [-2], []]}


def test_a_large_integer_never_turns_real():
    with pytest.raises(fl.FormatError, match='id_dtype="uint64"'):
        read(f"a:{2**63}")
    assert as_dict(read(f"{2**63}:a", value_first=True, id_dtype="uint64")) == {"a": [[2**63]]}


@pytest.mark.parametrize("size", [1000, 1 << 20])
def test_the_limit_of_slots(size, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
    assert len(read(" ".join(f"s{n}:1" for n in range(10_000))).schema) == 10_000
    with pytest.raises(fl.FormatError, match="more than 10,000 slots"):
        read("\n".join(f"s{n}:1" for n in range(10_001)))


@pytest.mark.parametrize("listed", [(), ["größe"]])
def test_a_name_in_another_encoding(listed):
    text, slots = "größe:1".encode("latin-1"), fl.Slots(sparse=listed)
    with pytest.raises(fl.FormatError, match="encoding="):
        fl.read(io.BytesIO(text), slots)
    assert list(fl.read(io.BytesIO(text), slots, encoding="latin-1").schema) == ["größe"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sparse": ["a"], "dense": ["a"]}, "listed twice"),
        ({"sparse": {"a", "b"}}, "a list of names"),
        ({"dense": {"a": 0}}, 'width of "a"'),
        ({"sparse": ["a:b"]}, "without blanks and colons"),
        ({"sparse": range(10_001)}, "10,000"),
        ({"counted": True}, "needs the slots listed"),
        ({"fill": -1}, "fill must"),
    ],
)
def test_wrong_options(options, reason):
    with pytest.raises(ValueError, match=reason):
        fl.Slots(**options)


def test_a_bom_between_joined_files_hides_no_slot():
    assert as_dict(read("\ufeffa:1\n\ufeffa:2\n", sparse=["a"])) == {"a": [[1], [2]]}


def test_options_are_values():
    slots = fl.Slots(sparse="a", dense={"w": 2, "v": None})
    assert len({slots, replace(slots), fl.Slots(sparse=["a"], dense={"w": 2, "v": None})}) == 1
    assert slots != replace(slots, dense={"v": None, "w": 2})


def test_a_whole_real_is_written_as_a_real(tmp_path):
    data = fl.Dataset.from_arrays({"a": np.array([1]), "w": np.array([[1.0, -2.0]])})
    fl.write(data, tmp_path / "out", "slots")
    assert (tmp_path / "out").read_text() == "a:1 w:1.0 w:-2.0\n"


@pytest.mark.parametrize(
    ("lengths", "options", "reason"),
    [
        ([[1, 0], [1, 0]], {}, "row 1 .* no values"),
        ([[1, 1], [0, 0]], {}, '"b" is empty in every row'),
        ([[1, 1], [1, 0]], {"fill": 0}, "row 1 .* fill"),
        ([[1, 2], [1, 1]], {"sparse": {"a": 1, "b": 1}}, 'row 1 .* 1 values in "a"'),
        ([[1, 1], [1, 1]], {"sparse": ["a"]}, 'no place for the column "b"'),
    ],
)
def test_what_would_not_read_back_is_refused(lengths, options, reason, tmp_path):
    a, b = (fl.Ragged.from_lengths(np.arange(sum(row)), row) for row in lengths)
    with pytest.raises(ValueError, match=reason):
        fl.write(fl.Dataset.from_arrays({"a": a, "b": b}), tmp_path / "out", fl.Slots(**options))


def test_pieces_of_many_slots_do_not_pile_up_before_a_store(tmp_path, monkeypatch):
    (path := tmp_path / "a").write_text("".join(f"s{row % 900}:5\n" for row in range(40_000)))
    made, measured = [], reals._measured
    monkeypatch.setattr(reals, "_measured", lambda *job: made.append(1) or measured(*job))
    ahead = [len(made) - taken for taken, _ in enumerate(Scan.of(path, threads=8).pieces(), 1)]
    assert len(ahead) > 4 and not any(ahead)
