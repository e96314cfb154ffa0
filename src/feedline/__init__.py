"""Fast, resumable batches of sparse and variable-length records."""

from feedline.columns import Ragged
from feedline.dataset import Dataset, concat
from feedline.errors import FormatError, StoreError
from feedline.formats.libsvm import Libsvm

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "FormatError",
    "Libsvm",
    "Ragged",
    "StoreError",
    "concat",
]
