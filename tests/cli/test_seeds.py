import pytest

import feedline as fl


@pytest.mark.parametrize(
    ("generate", "column"),
    [("tsp generate --cities 6", "points"), ("packing generate --items 4", "items")],
)
def test_two_destinations_share_no_rows_unless_they_share_a_seed(
    command, tmp_path, generate, column
):
    def rows(name, *flags):
        assert command(*generate.split(), "--count", 5, tmp_path / name, *flags)[0] == 0
        return set(map(str, fl.read(tmp_path / name).to_arrow()[column].to_pylist()))

    assert not rows("train") & rows("test")
    assert rows("again") == rows("again", "--overwrite")
    assert rows("a", "--seed", 0) == rows("b", "--seed", 0)
