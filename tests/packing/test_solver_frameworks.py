import pytest
import torch

import feedline as fl
from feedline.packing import generate, pack, score

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize(
    "layout", ["items", fl.pad("items"), fl.pad("items", side="left", fill=-1, multiple=4)]
)
def test_score_takes_a_torch_batch(layout):
    data = generate(20, (2, 6), seed=0)
    sequences = torch.zeros(20, 6, dtype=torch.int64)
    for row, count in enumerate(data["items"].lengths):
        sequences[row, :count] = torch.from_numpy(pack(data["items"].row(row)).sequence)
    items = data.batch({"items": layout}, to="torch")["items"]
    items.values.requires_grad_()
    assert score(items, sequences).tolist() == data["baseline"].tolist()
