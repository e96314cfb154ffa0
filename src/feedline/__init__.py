"""Fast, resumable batches of sparse and variable-length records."""

from feedline.columns import Ragged
from feedline.converting import convert
from feedline.dataset import Dataset, concat
from feedline.errors import FormatError, StoreError
from feedline.formats.libsvm import Libsvm
from feedline.loader.loader import Loader
from feedline.order.blocks import by_block
from feedline.order.downsampling import downsample
from feedline.order.lengths import by_length
from feedline.order.sampling import sample
from feedline.reading import read
from feedline.version import __version__

__all__ = [
    "Dataset",
    "FormatError",
    "Libsvm",
    "Loader",
    "Ragged",
    "StoreError",
    "__version__",
    "by_block",
    "by_length",
    "concat",
    "convert",
    "downsample",
    "read",
    "sample",
]
