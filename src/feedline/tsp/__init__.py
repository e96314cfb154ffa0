"""Shortest travelling-salesman tours, with proof: labels and datasets for models that route."""

from feedline.tsp.auditing import Audit, audit
from feedline.tsp.datasets import generate, instances, label, load
from feedline.tsp.lengths import tour_length
from feedline.tsp.solver import Solution, solve

__all__ = [
    "Audit",
    "Solution",
    "audit",
    "generate",
    "instances",
    "label",
    "load",
    "solve",
    "tour_length",
]
