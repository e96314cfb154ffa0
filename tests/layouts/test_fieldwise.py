import numpy as np
import pytest
from plain import as_lists
from ragged_data import laid_out, sparse_data
from twins import layouts as twin

import feedline as fl


@pytest.fixture(params=["contiguous", "scattered"])
def fields_and_ids(request, tmp_path):
    if request.param == "contiguous":
        owned = {"none": [], "a": [0, 1, 2], "void": [], "b": [3], "c": [4, 5, 6, 7], "end": []}
        return fl.Fields({name: len(ids) for name, ids in owned.items()}), owned
    owned = {"c": [10**12, 4, 3], "a": [1, 8, 9, 20], "b": [2, 5, 21]}
    path = tmp_path / "featindex.txt"
    path.write_text("".join(f"{name}:v{i}\t{i}\n" for name, ids in owned.items() for i in ids))
    return fl.Fields.from_featindex(path), owned


@pytest.mark.parametrize("rows", [0, 1, 2, 60])
def test_fields_equal_the_twin(fields_and_ids, rows):
    fields, owned = fields_and_ids
    choices = [i for ids in owned.values() for i in ids]
    ids, values = twin.random_entries(np.random.default_rng(rows), rows, choices)
    layouts = {each: fl.by_field(fields, each) for each in (None, fl.coo, fl.csr, fl.dense)}
    batch = sparse_data(ids, values).batch(layouts)
    assert all(list(split) == list(owned) for split in batch.values())
    for name, (places, own_values) in twin.by_field(ids, values, owned).items():
        field, coo, size = batch[None][name], batch[fl.coo][name], len(owned[name])
        assert as_lists(fl.Ragged(field.ids, field.offsets)) == places
        assert as_lists(fl.Ragged(field.values, field.offsets)) == own_values
        found = zip(map(tuple, coo.indices.tolist()), coo.values.tolist(), strict=True)
        assert list(found) == list(twin.cells(places, own_values).items())
        assert coo.shape == (rows, size)
        wanted = twin.dense(places, own_values, size)
        assert batch[fl.dense][name].tolist() == batch[fl.csr][name].toarray().tolist() == wanted


@pytest.mark.parametrize("each", [None, fl.coo])
@pytest.mark.parametrize("stray", [-1, 10, 2**62])
def test_an_id_of_no_field_is_named_with_its_row(fields_and_ids, each, stray):
    data = sparse_data([[3, 3, 3, 2], [4, stray]], [[1] * 4, [1] * 2])
    with pytest.raises(ValueError, match=f'row 1 of "ids" has the id {stray}, which none of'):
        laid_out(data, fl.by_field(fields_and_ids[0], each))


def test_wrong_arguments_say_what_to_pass():
    with pytest.raises(ValueError, match=r"fl.Fields\(sizes\)"):
        fl.by_field([2, 3])
    with pytest.raises(ValueError, match=r"each=fl\.coo"):
        fl.by_field(fl.Fields([2]), fl.coo(2))
