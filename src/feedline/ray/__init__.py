"""Converting, preparing and generating on a Ray cluster, and datasets to and from Ray Data."""

from feedline.ray.bridge import from_ray, to_ray
from feedline.ray.converting import convert
from feedline.ray.preparing import prepare
from feedline.ray.tours import generate

__all__ = ["convert", "from_ray", "generate", "prepare", "to_ray"]
