"""Vocabularies, hashes and scales: fitted on training data, and applied alike everywhere."""

from feedline.features.buckets import Bucketize
from feedline.features.hashing import Cross, Hash
from feedline.features.pipeline import Pipeline
from feedline.features.scaling import Log1p, MinMax, Standardize
from feedline.features.stacking import Stack
from feedline.features.times import TimeParts
from feedline.features.vocabulary import Vocabulary

__all__ = [
    "Bucketize",
    "Cross",
    "Hash",
    "Log1p",
    "MinMax",
    "Pipeline",
    "Stack",
    "Standardize",
    "TimeParts",
    "Vocabulary",
]
