import numpy as np
import pytest
from ragged_data import laid_out, ragged
from twins import layouts as twin

import feedline as fl


def lists(jagged):
    return jagged.keys, jagged.values.tolist(), jagged.lengths.tolist()


@pytest.mark.parametrize("rows", [0, 1, 20])
def test_jagged_equals_the_twin(rows):
    rng = np.random.default_rng(rows)
    seen, _ = twin.random_entries(rng, rows, range(99))
    grid = rng.integers(99, size=(rows, 2))
    data = {"user": np.arange(rows, dtype=np.int32), "seen": ragged(seen), "grid": grid}
    wanted = {"seen": seen, "grid": grid.tolist(), "user": [[i] for i in range(rows)]}
    assert lists(laid_out(data, fl.jagged(list(wanted)))) == twin.jagged(wanted)
    wanted = {"left": grid[:, :1].tolist(), "right": grid[:, 1:].tolist(), "seen": seen}
    found = laid_out(data, fl.jagged({"grid": ["left", "right"], "seen": None}))
    assert lists(found) == twin.jagged(wanted)


def test_ids_never_become_reals():
    data = {"a": np.uint64([2**63 + 1]), "b": [-1], "c": [0.5]}
    assert laid_out(data, fl.jagged("a")).values.tolist() == [2**63 + 1]
    with pytest.raises(ValueError, match="no one integer type"):
        laid_out(data, fl.jagged(["a", "b"]))
    with pytest.raises(ValueError, match='"c" is float64'):
        laid_out(data, fl.jagged(["b", "c"]))


def test_wrong_keys_are_refused():
    for columns in [], ["a", "a"], [1], 3:
        with pytest.raises(ValueError, match="one or more names"):
            fl.jagged(columns)
    with pytest.raises(ValueError, match="given 3 keys"):
        laid_out({"a": [[1, 2]]}, fl.jagged({"a": ["x", "y", "z"]}))
