import jax.numpy as jnp
import pytest
import torch

import feedline as fl
from feedline import packing, tsp
from feedline.labels import to_classes

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize(
    "tensor",
    [
        lambda rows: torch.tensor(rows, dtype=torch.float32, requires_grad=True),
        lambda rows: torch.tensor(rows, dtype=torch.bfloat16),
        lambda rows: jnp.array(rows, jnp.bfloat16),
    ],
)
def test_what_a_model_gives_is_taken_as_it_is(tensor):
    triangle = tensor([[0, 0], [3, 0], [3, 4]])
    assert tsp.tour_length(triangle, torch.tensor([1, 2, 3])) == tsp.solve(triangle).length == 12
    assert packing.score(tensor([[[1, 2, 3]]]), [[1]]).tolist() == [11]
    assert to_classes(tensor([[0.25, 0.75]])).tolist() == [1]
    data = fl.Dataset.from_arrays({"x": [5, 6]})
    assert fl.Loader(data, 2, order=fl.sample(tensor([0, 1]))).batch(0, 0)["x"].tolist() == [6, 6]


def test_threads_that_make_csr_tensors_leave_pytorchs_checks_on():
    data = fl.Dataset.from_arrays({"ids": [[1, 2]] * 4000})
    checks = torch.sparse.check_sparse_tensor_invariants
    with checks():
        for _ in fl.Loader(data, 2, outputs={"x": fl.csr(8)}, to="torch"):
            assert checks.is_enabled()
