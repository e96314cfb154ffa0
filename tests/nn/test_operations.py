import numpy as np
import pytest
import tensorflow as tf
import torch

from feedline.nn import activation, gather_nd, k_max_pool

pytestmark = pytest.mark.frameworks

VALUES = np.random.default_rng(0).normal(size=(3, 4, 5))


@pytest.mark.parametrize("name", ["sigmoid", "softmax", "relu", "tanh", "elu", "none"])
def test_activations_equal_tensorflows(name):
    wanted = VALUES if name == "none" else getattr(tf.nn, name)(VALUES)
    np.testing.assert_allclose(activation(name)(torch.tensor(VALUES)), wanted, atol=1e-12)


@pytest.mark.parametrize("depth", range(4))
@pytest.mark.parametrize("outer", [(), (0,), (7,), (2, 6)])
def test_gather_nd_equals_tensorflows_with_its_gradient(depth, outer):
    indices = np.random.default_rng(1).integers(0, 3, (*outer, depth))
    values = torch.tensor(VALUES, requires_grad=True)
    found = gather_nd(values, indices.astype(np.uint8))
    assert np.array_equal(found.detach(), tf.gather_nd(VALUES, indices))
    assert not np.shares_memory(found.detach().numpy(), values.detach().numpy())
    assert torch.autograd.gradcheck(lambda x: gather_nd(x, indices), values, fast_mode=True)


@pytest.mark.parametrize("shape", [(40,), (3, 40), (2, 3, 2, 40)])
@pytest.mark.parametrize("k", [0, 1, 17, 40])
def test_k_max_pool_keeps_the_earliest_of_the_largest_in_order(shape, k):
    values = torch.tensor(np.random.default_rng(2).integers(0, 5, shape) * 1.0, requires_grad=True)
    pooled = k_max_pool(values, k)
    pooled.sum().backward()
    assert pooled.shape == (*shape[:-1], k)
    for at in np.ndindex(shape[:-1]):
        row = values[at].tolist()
        kept = sorted(sorted(range(40), key=lambda i: -row[i])[:k])
        assert pooled[at].tolist() == [row[i] for i in kept]
        assert values.grad[at].tolist() == [i in kept for i in range(40)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: activation("gelu"), '"sigmoid", "softmax"'),
        (lambda: gather_nd(torch.ones(2), [[0, 0]]), "k at most 1"),
        (lambda: gather_nd(torch.ones(2), [[True]]), "whole numbers"),
        (lambda: k_max_pool(torch.ones(2), 3), "from 0 to 2"),
        (lambda: k_max_pool(torch.ones(()), 1), "an axis"),
    ],
)
def test_wrong_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
