"""Fast, resumable batches of sparse and variable-length records."""

from feedline.columns import Ragged
from feedline.dataset import Dataset, concat
from feedline.errors import FormatError, StoreError

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "FormatError",
    "Ragged",
    "StoreError",
    "concat",
]
