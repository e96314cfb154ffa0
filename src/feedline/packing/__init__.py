"""Pack an order's boxes so that the bin around them has the least area, LW + LH + WH."""

from feedline.packing.datasets import generate, label
from feedline.packing.picture import plot
from feedline.packing.solver import Packing, pack, score

__all__ = ["Packing", "generate", "label", "pack", "plot", "score"]
