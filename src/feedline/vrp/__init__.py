"""Vehicle routing with capacities and time windows: instances, labels, checks and gaps."""

from feedline.routing.graphs import knn
from feedline.routing.transforms import augment, normalize
from feedline.vrp.auditing import audit
from feedline.vrp.datasets import generate, instances, label, load
from feedline.vrp.gaps import gap
from feedline.vrp.lengths import feasible, route_length
from feedline.vrp.picture import plot

__all__ = [
    "audit",
    "augment",
    "feasible",
    "gap",
    "generate",
    "instances",
    "knn",
    "label",
    "load",
    "normalize",
    "plot",
    "route_length",
]
