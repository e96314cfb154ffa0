"""Shortest travelling-salesman tours, with proof: labels and datasets for models that route."""

from feedline.routing.graphs import knn
from feedline.routing.transforms import augment, normalize
from feedline.tsp.auditing import Audit, audit
from feedline.tsp.datasets import generate, instances, label, load
from feedline.tsp.decoding import decode
from feedline.tsp.gaps import gap
from feedline.tsp.lengths import tour_length
from feedline.tsp.paths import subpaths
from feedline.tsp.picture import plot
from feedline.tsp.solver import Solution, solve

__all__ = [
    "Audit",
    "Solution",
    "audit",
    "augment",
    "decode",
    "gap",
    "generate",
    "instances",
    "knn",
    "label",
    "load",
    "normalize",
    "plot",
    "solve",
    "subpaths",
    "tour_length",
]
