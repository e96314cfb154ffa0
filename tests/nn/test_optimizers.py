import io

import numpy as np
import pytest
import tensorflow as tf
import torch

from feedline.nn import init_parameters, optimizer

pytestmark = pytest.mark.frameworks

FIRST_STEPS = {
    "gd": [0.95, 0.975, 0.975],
    "pgd": [0.95, 0.975, 0.975],
    "adagrad": [0.91548457, 0.95440952, 0.95440952],
    "padagrad": [0.91548457, 0.95440952, 0.95440952],
    "adadelta": [0.99995528, 0.99998415, 0.99998415],
    "adam": [0.90000006, 0.87336647, 0.85277869],
    "rmsprop": [0.94801248, 0.97531003, 0.97531003],
    "ftrl": [0.38096209, 0.41988704, 0.41988704],
}
v1 = tf.compat.v1.train
THEIRS = {
    "gd": v1.GradientDescentOptimizer,
    "pgd": v1.ProximalGradientDescentOptimizer,
    "adagrad": v1.AdagradOptimizer,
    "padagrad": v1.ProximalAdagradOptimizer,
    "adadelta": v1.AdadeltaOptimizer,
    "adam": v1.AdamOptimizer,
    "rmsprop": v1.RMSPropOptimizer,
    "ftrl": v1.FtrlOptimizer,
}
CASES = [
    *((name, {}) for name in THEIRS),
    *(
        (name, penalty)
        for name in ("pgd", "padagrad", "ftrl")
        for penalty in ({"l1": 0.3}, {"l2": 0.2}, {"l1": 0.1, "l2": 0.05})
    ),
    *((name, {"initial_accumulator_value": 2.0}) for name in ("adagrad", "padagrad", "ftrl")),
    ("adadelta", {"rho": 0.8, "epsilon": 1e-3}),
    ("adam", {"beta1": 0.7, "beta2": 0.9, "epsilon": 1e-2}),
    ("rmsprop", {"rho": 0.7, "epsilon": 1e-2}),
]
START = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)


def gradients(steps):
    """Rows, with repeats, and their gradients. The last row is never named."""
    rng = np.random.default_rng(1)
    return [(rng.integers(0, 11, 6), rng.normal(size=(6, 3)).astype("f")) for _ in range(steps)]


def take_step(ours, weights, rows, values, sparse):
    ours.zero_grad()
    picked = torch.nn.functional.embedding(torch.from_numpy(rows), weights, sparse=sparse)
    (picked * torch.from_numpy(values)).sum().backward()
    ours.step()


@pytest.mark.parametrize("name", FIRST_STEPS)
def test_the_first_steps(name):
    weight = torch.ones((), requires_grad=True)
    ours, seen = optimizer(name, [weight], 0.1), []
    for grad in 0.5, -0.25, 0.0:
        weight.grad = torch.tensor(grad)
        ours.step()
        seen.append(weight.item())
    assert seen == pytest.approx(FIRST_STEPS[name], abs=2e-6)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("name", "options"), CASES)
def test_follows_tensorflow_for_a_hundred_steps(name, options, sparse):
    renamed = {"l1": "l1_regularization_strength", "l2": "l2_regularization_strength"}
    renamed |= {"rho": "decay"} if name == "rmsprop" else {}
    theirs = THEIRS[name](0.05, **{renamed.get(key, key): options[key] for key in options})
    variable, weights = tf.Variable(START), torch.tensor(START, requires_grad=True)
    ours = optimizer(name, [weights], 0.05, **options)
    for rows, values in gradients(100):
        grad = tf.IndexedSlices(tf.constant(values), tf.constant(rows), tf.constant(START.shape))
        theirs.apply_gradients([(grad if sparse else tf.convert_to_tensor(grad), variable)])
        take_step(ours, weights, rows, values, sparse)
        np.testing.assert_allclose(weights.detach(), variable.numpy(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("name", "options"), CASES)
def test_goes_on_alike_after_a_save_and_load(name, options, sparse):
    steps = gradients(10)
    weights = torch.tensor(START, requires_grad=True)
    unbroken, saved = optimizer(name, [weights], 0.05, **options), io.BytesIO()
    for step in steps[:5]:
        take_step(unbroken, weights, *step, sparse)
    torch.save((weights, unbroken.state_dict()), saved)
    loaded, state = torch.load(io.BytesIO(saved.getvalue()), weights_only=True)
    resumed = optimizer(name, [loaded], 1.0)
    resumed.load_state_dict(state)
    for step in steps[5:]:
        take_step(unbroken, weights, *step, sparse)
        take_step(resumed, loaded, *step, sparse)
    assert torch.equal(weights, loaded)


def test_takes_groups_a_schedule_and_a_closure():
    a, b, unused = (torch.ones(1, requires_grad=True) for _ in range(3))
    ours = optimizer("pgd", [{"params": [a, unused]}, {"params": [b], "l1": 1}], 0.2)
    torch.optim.lr_scheduler.ConstantLR(ours, 0.5)

    def closure():
        loss = a + b
        loss.backward()
        return loss

    assert ours.step(closure) == 2
    assert [a.item(), b.item(), unused.item()] == pytest.approx([0.9, 0.8, 1])


@pytest.mark.parametrize("name", FIRST_STEPS)
def test_a_rate_of_zero_changes_nothing(name):
    made = init_parameters([("w", [2], "one", "float32")])
    made["w"].sum().backward()
    optimizer(name, made, 0).step()
    assert made["w"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("adaldeta", {}, 'one of "gd", "pgd", .*"adadelta"'),
        ("adam", {"l2": 0.1}, 'option of "adam" must be one of "lr", "beta1"'),
        ("adam", {"beta2": 1}, "beta2 must be a number of at least 0 and below 1"),
        ("ftrl", {"l1": -1}, "l1 must be a number of at least 0"),
        ("adagrad", {"initial_accumulator_value": 0}, "above 0"),
        ("gd", {"lr": float("nan")}, "lr must be"),
    ],
)
def test_wrong_arguments(name, options, message):
    with pytest.raises(ValueError, match=message):
        optimizer(name, [torch.ones(1, requires_grad=True)], **{"lr": 0.1} | options)


@pytest.mark.parametrize(("name", "option"), [("adam", "weight_decay"), ("adagrad", "l2")])
def test_a_group_takes_notes_but_no_option_that_its_rule_lacks(name, option):
    group = {"params": [torch.ones(1, requires_grad=True)], "name": "embeddings"}
    assert optimizer(name, [dict(group)], 0.1).param_groups[0]["name"] == "embeddings"
    with pytest.raises(ValueError, match=f"must be one of .* not '{option}'"):
        optimizer(name, [group | {option: 0.1}], 0.1)
