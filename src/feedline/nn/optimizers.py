"""Optimisers with TensorFlow 1's rules and defaults, for dense and sparse gradients."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from feedline.runtime.arguments import one_of
from feedline.runtime.errors import WrongArgument

Options = Mapping[str, float]


def _shrink(weights: Tensor, rate: Tensor | float, options: Options) -> None:
    """The proximal step, for rules that have l1 and l2."""
    if options.get("l1"):
        weights.sub_(weights.clamp(-rate * options["l1"], rate * options["l1"]))
    if options.get("l2"):
        weights.div_(1 + rate * options["l2"])


def _descent(weights: Tensor, grad: Tensor, options: Options) -> None:
    """Gradient descent moves each weight by `lr` times its gradient."""
    _shrink(weights.sub_(grad, alpha=options["lr"]), options["lr"], options)


def _adagrad(weights: Tensor, grad: Tensor, options: Options, squares: Tensor) -> None:
    """Adagrad divides the rate by the root of the sum of squared gradients."""
    rate = squares.addcmul_(grad, grad).rsqrt().mul_(options["lr"])
    _shrink(weights.addcmul_(grad, rate, value=-1), rate, options)


def _adadelta(
    weights: Tensor, grad: Tensor, options: Options, squares: Tensor, squared_moves: Tensor
) -> None:
    """Adadelta scales the gradient by running means of squared moves and squared gradients."""
    share, epsilon = 1 - options["rho"], options["epsilon"]
    squares.lerp_(grad.square(), share)
    move = ((squared_moves + epsilon) / (squares + epsilon)).sqrt_().mul_(grad)
    squared_moves.lerp_(move.square(), share)
    weights.sub_(move, alpha=options["lr"])


def _adam(
    weights: Tensor, grad: Tensor, options: Options, mean: Tensor, squares: Tensor, step: int
) -> None:
    """This Adam adds `epsilon` before the bias correction, as TensorFlow 1 does."""
    beta1, beta2 = options["beta1"], options["beta2"]
    mean.lerp_(grad, 1 - beta1)
    squares.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    rate = options["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
    weights.addcdiv_(mean, squares.sqrt().add_(options["epsilon"]), value=-rate)


def _rmsprop(weights: Tensor, grad: Tensor, options: Options, squares: Tensor) -> None:
    """RMSProp divides the rate by the root of a running mean of squared gradients."""
    squares.lerp_(grad.square(), 1 - options["rho"])
    weights.addcdiv_(grad, (squares + options["epsilon"]).sqrt_(), value=-options["lr"])


def _ftrl(weights: Tensor, grad: Tensor, options: Options, squares: Tensor, linear: Tensor) -> None:
    """This is FTRL-Proximal with a learning rate power of -0.5."""
    lr, l1 = options["lr"], options["l1"]
    if not lr:  # a schedule's warm-up may start there, and the rule divides by it
        return
    before = squares.sqrt()
    after = squares.addcmul_(grad, grad).sqrt()
    linear.add_(grad - weights * (after - before) / lr)
    weights.copy_((linear.clamp(-l1, l1) - linear) / (after / lr + 2 * options["l2"]))


class UpdateRule(NamedTuple):
    """A function that changes weights and their slots in place, with its default options.

    A slot is a tensor of state with the shape of the weights, such as a sum of squares. `slots`
    has each one's first value, or the name of the option that gives it.
    """

    update: Callable[..., None]
    options: Options
    slots: Mapping[str, float | str]


START = "initial_accumulator_value"
RULES = {
    "gd": UpdateRule(_descent, {}, {}),
    "pgd": UpdateRule(_descent, {"l1": 0, "l2": 0}, {}),
    "adagrad": UpdateRule(_adagrad, {START: 0.1}, {"squares": START}),
    "padagrad": UpdateRule(_adagrad, {START: 0.1, "l1": 0, "l2": 0}, {"squares": START}),
    "adadelta": UpdateRule(
        _adadelta, {"rho": 0.95, "epsilon": 1e-8}, {"squares": 0, "squared_moves": 0}
    ),
    "adam": UpdateRule(
        _adam, {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}, {"mean": 0, "squares": 0}
    ),
    "rmsprop": UpdateRule(_rmsprop, {"rho": 0.9, "epsilon": 1e-10}, {"squares": 1}),
    "ftrl": UpdateRule(_ftrl, {START: 0.1, "l1": 0, "l2": 0}, {"squares": START, "linear": 0}),
}
KNOWN_OPTIONS = {"weight_decay", "momentum", "betas", "eps", "alpha", "lr_decay"}.union(
    *(rule.options for rule in RULES.values())
)


class SlotOptimizer(torch.optim.Optimizer):
    """An optimiser that updates each weight on its own, so sparse gradients touch few rows."""

    def __init__(self, rule: UpdateRule, parameters: Iterable[object], defaults: Options) -> None:
        self._rule = rule
        super().__init__(parameters, defaults)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_rule": self._rule}

    def add_param_group(self, param_group: dict[str, object]) -> None:
        # A group may have extra keys, but another optimiser's option would be silently ignored.
        for name in param_group.keys() & KNOWN_OPTIONS:
            one_of("an option of a parameter group", name, ["lr", *self._rule.options])
        for name in param_group.keys() & self.defaults.keys():
            param_group[name] = _checked(name, param_group[name])
        super().add_param_group(param_group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Tensor] | None = None) -> Tensor | None:
        with torch.enable_grad():
            loss = closure() if closure else None
        for options in self.param_groups:
            for weights in options["params"]:
                if weights.grad is not None:
                    self._update(weights, weights.grad, options)
        return loss

    def _update(self, weights: Tensor, grad: Tensor, options: Options) -> None:
        update, state = self._rule.update, self.state[weights]
        for name, first in self._rule.slots.items() if not state else ():
            state[name] = torch.full_like(weights, options[START] if first == START else first)
        if update is _adam:  # Its momentum moves every row, and it counts its steps.
            grad, state["step"] = grad.to_dense(), state.get("step", 0) + 1
        if not grad.is_sparse:
            update(weights, grad, options, **state)
            return
        grad = grad.coalesce()
        named = tuple(grad.indices())
        rows, slots = weights[named], {name: slot[named] for name, slot in state.items()}
        update(rows, grad.values(), options, **slots)
        weights[named] = rows
        for name, slot in slots.items():
            state[name][named] = slot


def optimizer(
    name: str, parameters: Iterable[object], lr: float, **options: float
) -> torch.optim.Optimizer:
    """Make an optimiser with the rule and the defaults of `tf.compat.v1.train`.

    | name | options and defaults |
    |---|---|
    | "gd" | none |
    | "pgd" | `l1=0, l2=0` |
    | "adagrad" | `initial_accumulator_value=0.1` |
    | "padagrad", "ftrl" | those of "adagrad" and "pgd" |
    | "adadelta" | `rho=0.95, epsilon=1e-8` |
    | "adam" | `beta1=0.9, beta2=0.999, epsilon=1e-8` |
    | "rmsprop" | `rho=0.9, epsilon=1e-10` |

    Args:
        name: The rule, from this table.
        parameters: What any PyTorch optimiser takes, or a `ParameterDict`.
        lr: The learning rate.
        **options: The rule's options. One that it lacks, such as `weight_decay`, is an error, in a
            parameter group too.

    Returns:
        A `torch.optim.Optimizer`, so parameter groups, schedules and `state_dict` work as usual.
        Sparse gradients change only the rows that they name, except under "adam".

    Examples:
        >>> weight = torch.ones(1, requires_grad=True)
        >>> weight.grad = torch.tensor([0.5])
        >>> optimizer("ftrl", [weight], lr=0.1).step()
        >>> round(weight.item(), 5)
        0.38096
    """
    rule = RULES[one_of("the optimiser", name, RULES)]
    for option in options:
        one_of(f'an option of "{name}"', option, ["lr", *rule.options])
    if isinstance(parameters, Mapping | torch.nn.ParameterDict):
        parameters = parameters.values()
    given = {"lr": lr, **rule.options, **options}
    return SlotOptimizer(rule, parameters, {key: _checked(key, given[key]) for key in given})


def _checked(name: str, value: object) -> float:
    positive = name in ("epsilon", START)
    bound = 1 if name in ("rho", "beta1", "beta2") else math.inf
    if isinstance(value, numbers.Real) and 0 <= float(value) < bound and (value or not positive):
        return float(value)
    valid = "above 0" if positive else "of at least 0" + " and below 1" * (bound == 1)
    raise WrongArgument(f"{name} must be a number {valid}, not {value!r}")
