"""Optimisers with TensorFlow 1's rules and defaults, for dense and sparse gradients."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from feedline.runtime.arguments import one_of

Options = Mapping[str, Any]


class Rule(torch.optim.Optimizer):
    """An update of weights and their slots, entry by entry, so that it can be given a few rows."""

    OPTIONS: ClassVar[dict[str, float]] = {}

    def start(self, options: Options) -> dict[str, float]:
        """The value at which each slot starts."""
        return {}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        """Change `weights` and the slots in place."""
        raise NotImplementedError

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # A group may carry notes of any name, but one that looks like an option must take effect.
        for name in param_group.keys() & OPTIONS_ELSEWHERE:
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
                        for name, value in self.start(options).items():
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


class GradientDescent(Rule):
    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        _shrink(weights.sub_(grad, alpha=options["lr"]), options["lr"], options)


class ProximalGradientDescent(GradientDescent):
    OPTIONS: ClassVar = {"l1": 0.0, "l2": 0.0}


class Adagrad(Rule):
    OPTIONS: ClassVar = {"initial_accumulator_value": 0.1}

    def start(self, options: Options) -> dict[str, float]:
        return {"squares": options["initial_accumulator_value"]}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        rate = slots["squares"].addcmul_(grad, grad).rsqrt().mul_(options["lr"])
        _shrink(weights.addcmul_(grad, rate, value=-1), rate, options)


class ProximalAdagrad(Adagrad):
    OPTIONS: ClassVar = Adagrad.OPTIONS | ProximalGradientDescent.OPTIONS


class Adadelta(Rule):
    OPTIONS: ClassVar = {"rho": 0.95, "epsilon": 1e-8}

    def start(self, options: Options) -> dict[str, float]:
        return {"squares": 0, "squared_moves": 0}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        share, epsilon = 1 - options["rho"], options["epsilon"]
        squares = slots["squares"].lerp_(grad.square(), share)
        move = ((slots["squared_moves"] + epsilon) / (squares + epsilon)).sqrt_().mul_(grad)
        slots["squared_moves"].lerp_(move.square(), share)
        weights.sub_(move, alpha=options["lr"])


class Adam(Rule):
    OPTIONS: ClassVar = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}

    def start(self, options: Options) -> dict[str, float]:
        return {"mean": 0, "squares": 0}

    def apply(self, weights: Tensor, grad: Tensor, options: Options, state: dict[str, Any]) -> None:
        grad = grad.to_dense()  # momentum moves every row
        beta1, beta2 = options["beta1"], options["beta2"]
        step = state["step"] = state.get("step", 0) + 1
        mean = state["mean"].lerp_(grad, 1 - beta1)
        squares = state["squares"].mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        rate = options["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        weights.addcdiv_(mean, squares.sqrt().add_(options["epsilon"]), value=-rate)


class RmsProp(Rule):
    OPTIONS: ClassVar = {"rho": 0.9, "epsilon": 1e-10}

    def start(self, options: Options) -> dict[str, float]:
        return {"squares": 1}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        squares = slots["squares"].lerp_(grad.square(), 1 - options["rho"])
        weights.addcdiv_(grad, (squares + options["epsilon"]).sqrt_(), value=-options["lr"])


class Ftrl(Rule):
    OPTIONS: ClassVar = ProximalAdagrad.OPTIONS

    def start(self, options: Options) -> dict[str, float]:
        return {"squares": options["initial_accumulator_value"], "linear": 0}

    def update(self, weights: Tensor, grad: Tensor, options: Options, **slots: Tensor) -> None:
        lr, l1 = options["lr"], options["l1"]
        if not lr:  # a schedule's warm-up may start there, and the rule divides by it
            return
        before = slots["squares"].sqrt()
        after = slots["squares"].addcmul_(grad, grad).sqrt()
        linear = slots["linear"].add_(grad - weights * (after - before) / lr)
        weights.copy_((linear.clamp(-l1, l1) - linear) / (after / lr + 2 * options["l2"]))


RULES: dict[str, type[Rule]] = {
    "gd": GradientDescent,
    "pgd": ProximalGradientDescent,
    "adagrad": Adagrad,
    "padagrad": ProximalAdagrad,
    "adadelta": Adadelta,
    "adam": Adam,
    "rmsprop": RmsProp,
    "ftrl": Ftrl,
}
OPTIONS_ELSEWHERE = {"weight_decay", "momentum", "betas", "eps", "alpha", "lr_decay"}.union(
    *(rule.OPTIONS for rule in RULES.values())
)


def optimizer(
    name: str, parameters: Iterable[Any], lr: float, **options: float
) -> torch.optim.Optimizer:
    """One of "gd", "pgd", "adagrad", "padagrad", "adadelta", "adam", "rmsprop" and "ftrl".

    `parameters` is what any PyTorch optimiser takes, or a ParameterDict. Sparse gradients change
    only the rows that they name, except under "adam".

    >>> weight = torch.ones(1, requires_grad=True)
    >>> weight.grad = torch.tensor([0.5])
    >>> optimizer("ftrl", [weight], lr=0.1).step()
    >>> round(weight.item(), 5)
    0.38096
    """
    rule = RULES[one_of("the optimiser", name, RULES)]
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
