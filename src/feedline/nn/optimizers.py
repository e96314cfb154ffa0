"""Optimisers with TensorFlow 1's rules and defaults, for dense and sparse gradients."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from feedline.runtime.arguments import one_of

Options = Mapping[str, Any]


class SlotOptimizer(torch.optim.Optimizer):
    """An optimiser that updates each weight on its own, so sparse gradients touch few rows.

    A slot is a tensor of state with the shape of the weights, such as a sum of squares.
    """

    OPTIONS: ClassVar[dict[str, float]] = {}
    # Each slot's first value, or the name of the option that gives it.
    SLOTS: ClassVar[dict[str, float | str]] = {}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        """Change `weights` and the slots in place."""
        raise NotImplementedError

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # A group may have extra keys, but another optimiser's option would be silently ignored.
        for name in param_group.keys() & KNOWN_OPTIONS:
            one_of("an option of a parameter group", name, ["lr", *self.OPTIONS])
        for name in param_group.keys() & self.defaults.keys():
            param_group[name] = _checked(name, param_group[name])
        super().add_param_group(param_group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for options in self.param_groups:
            for weights in options["params"]:
                if weights.grad is not None:
                    if not self.state[weights]:
                        for name, first in self.SLOTS.items():
                            value = options[first] if isinstance(first, str) else first
                            self.state[weights][name] = torch.full_like(weights, value)
                    self.apply(weights, weights.grad, options, self.state[weights])
        return loss

    def apply(self, weights: Tensor, grad: Tensor, options: Options, state: dict[str, Any]) -> None:
        if not grad.is_sparse:
            self.update(weights, grad, options, **state)
            return
        grad = grad.coalesce()
        named = tuple(grad.indices())
        rows, slots = weights[named], {name: slot[named] for name, slot in state.items()}
        self.update(rows, grad.values(), options, **slots)
        weights[named] = rows
        for name, slot in slots.items():
            state[name][named] = slot


def _shrink(weights: Tensor, rate: Tensor | float, options: Options) -> None:
    """The proximal step, for rules that have l1 and l2."""
    if options.get("l1"):
        weights.sub_(weights.clamp(-rate * options["l1"], rate * options["l1"]))
    if options.get("l2"):
        weights.div_(1 + rate * options["l2"])


class GradientDescent(SlotOptimizer):
    """Gradient descent moves each weight by `lr` times its gradient."""

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        _shrink(weights.sub_(grad, alpha=options["lr"]), options["lr"], options)


class ProximalGradientDescent(GradientDescent):
    """This is gradient descent with L1 and L2 shrinkage after each step."""

    OPTIONS: ClassVar = {"l1": 0.0, "l2": 0.0}


class Adagrad(SlotOptimizer):
    """Adagrad divides the rate by the root of the sum of squared gradients."""

    OPTIONS: ClassVar = {"initial_accumulator_value": 0.1}
    SLOTS: ClassVar = {"squares": "initial_accumulator_value"}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        rate = slots["squares"].addcmul_(grad, grad).rsqrt().mul_(options["lr"])
        _shrink(weights.addcmul_(grad, rate, value=-1), rate, options)


class ProximalAdagrad(Adagrad):
    """This is Adagrad with L1 and L2 shrinkage after each step."""

    OPTIONS: ClassVar = Adagrad.OPTIONS | ProximalGradientDescent.OPTIONS


class Adadelta(SlotOptimizer):
    """Adadelta scales the gradient by running means of squared moves and squared gradients."""

    OPTIONS: ClassVar = {"rho": 0.95, "epsilon": 1e-8}
    SLOTS: ClassVar = {"squares": 0, "squared_moves": 0}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        share, epsilon = 1 - options["rho"], options["epsilon"]
        squares = slots["squares"].lerp_(grad.square(), share)
        move = ((slots["squared_moves"] + epsilon) / (squares + epsilon)).sqrt_().mul_(grad)
        slots["squared_moves"].lerp_(move.square(), share)
        weights.sub_(move, alpha=options["lr"])


class Adam(SlotOptimizer):
    """This is Adam with `epsilon` added before the bias correction, as in TensorFlow 1."""

    OPTIONS: ClassVar = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
    SLOTS: ClassVar = {"mean": 0, "squares": 0}

    def apply(self, weights: Tensor, grad: Tensor, options: Options, state: dict[str, Any]) -> None:
        grad = grad.to_dense()  # momentum moves every row
        beta1, beta2 = options["beta1"], options["beta2"]
        step = state["step"] = state.get("step", 0) + 1
        mean = state["mean"].lerp_(grad, 1 - beta1)
        squares = state["squares"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        rate = options["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        weights.addcdiv_(mean, squares.sqrt().add_(options["epsilon"]), value=-rate)


class RmsProp(SlotOptimizer):
    """This is RMSProp with its mean square starting at 1, as in TensorFlow 1."""

    OPTIONS: ClassVar = {"rho": 0.9, "epsilon": 1e-10}
    SLOTS: ClassVar = {"squares": 1}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        squares = slots["squares"].lerp_(grad.square(), 1 - options["rho"])
        weights.addcdiv_(grad, (squares + options["epsilon"]).sqrt_(), value=-options["lr"])


class Ftrl(SlotOptimizer):
    """This is FTRL-Proximal with a learning rate power of -0.5."""

    OPTIONS: ClassVar = ProximalAdagrad.OPTIONS
    SLOTS: ClassVar = {"squares": "initial_accumulator_value", "linear": 0}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        lr, l1 = options["lr"], options["l1"]
        if not lr:  # a schedule's warm-up may start there, and the rule divides by it
            return
        before = slots["squares"].sqrt()
        after = slots["squares"].addcmul_(grad, grad).sqrt()
        linear = slots["linear"].add_(grad - weights * (after - before) / lr)
        weights.copy_((linear.clamp(-l1, l1) - linear) / (after / lr + 2 * options["l2"]))


OPTIMIZERS: dict[str, type[SlotOptimizer]] = {
    "gd": GradientDescent,
    "pgd": ProximalGradientDescent,
    "adagrad": Adagrad,
    "padagrad": ProximalAdagrad,
    "adadelta": Adadelta,
    "adam": Adam,
    "rmsprop": RmsProp,
    "ftrl": Ftrl,
}
KNOWN_OPTIONS = {"weight_decay", "momentum", "betas", "eps", "alpha", "lr_decay"}.union(
    *(rule.OPTIONS for rule in OPTIMIZERS.values())
)


def optimizer(
    name: str, parameters: Iterable[Any], lr: float, **options: float
) -> torch.optim.Optimizer:
    """A new optimiser with the learning rate `lr`, and `options` such as `l1` or `epsilon`.

    `name` is "gd", "pgd", "adagrad", "padagrad", "adadelta", "adam", "rmsprop" or "ftrl".
    `parameters` is what any PyTorch optimiser takes, or a ParameterDict. Sparse gradients change
    only the rows that they name, except under "adam".

    >>> weight = torch.ones(1, requires_grad=True)
    >>> weight.grad = torch.tensor([0.5])
    >>> optimizer("ftrl", [weight], lr=0.1).step()
    >>> round(weight.item(), 5)
    0.38096
    """
    rule = OPTIMIZERS[one_of("the optimiser", name, OPTIMIZERS)]
    for option in options:
        one_of(f'an option of "{name}"', option, ["lr", *rule.OPTIONS])
    if isinstance(parameters, Mapping | torch.nn.ParameterDict):
        parameters = parameters.values()
    given = {"lr": lr, **rule.OPTIONS, **options}
    return rule(parameters, {option: _checked(option, value) for option, value in given.items()})


def _checked(name: str, value: Any) -> float:
    positive = name in ("epsilon", "initial_accumulator_value")
    bound = 1 if name in ("rho", "beta1", "beta2") else math.inf
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < bound) or (
        positive and not value
    ):
        valid = "above 0" if positive else "of at least 0" + " and below 1" * (bound == 1)
        raise ValueError(f"{name} must be a number {valid}, not {value!r}")
    return float(value)
