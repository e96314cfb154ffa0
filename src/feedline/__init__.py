"""Fast, resumable batches of sparse and variable-length records."""

import importlib
from typing import TYPE_CHECKING

from feedline import labels
from feedline.columns import Ragged
from feedline.converting import convert
from feedline.dataset import Dataset, concat
from feedline.errors import FormatError, StoreError
from feedline.loader.loader import Loader
from feedline.reading import read
from feedline.version import __version__
from feedline.writing import write

if TYPE_CHECKING:
    from feedline.fields import Fields
    from feedline.formats.criteo import Criteo
    from feedline.formats.csv import Csv
    from feedline.formats.ipinyou import Ipinyou
    from feedline.formats.libffm import Libffm
    from feedline.formats.libsvm import Libsvm
    from feedline.formats.orders import Orders
    from feedline.formats.pointer import Pointer
    from feedline.formats.ratings import Ratings
    from feedline.formats.slots import Slots
    from feedline.formats.tsplib import Tsplib
    from feedline.layouts.fieldwise import by_field
    from feedline.layouts.keyed import jagged
    from feedline.layouts.padding import Padded, pad
    from feedline.layouts.positions import row_numbers
    from feedline.layouts.sparse import Coo, coo, csr, dense, one_hot
    from feedline.order.blocks import by_block
    from feedline.order.downsampling import downsample
    from feedline.order.lengths import by_length
    from feedline.order.sampling import sample
    from feedline.sources.published import fetch
else:
    # Formats, layouts and orders are imported on first use, which keeps `import feedline` quick.
    _LATER = {
        "fields": ["Fields"],
        "layouts.fieldwise": ["by_field"],
        "layouts.keyed": ["jagged"],
        "layouts.padding": ["Padded", "pad"],
        "layouts.positions": ["row_numbers"],
        "layouts.sparse": ["Coo", "coo", "csr", "dense", "one_hot"],
        "order.blocks": ["by_block"],
        "order.downsampling": ["downsample"],
        "order.lengths": ["by_length"],
        "order.sampling": ["sample"],
        "sources.published": ["fetch"],
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'feedline' has no attribute {name!r}")
        home = next(
            (module for module in _LATER if name in _LATER[module]), f"formats.{name.lower()}"
        )
        globals()[name] = getattr(importlib.import_module(f"feedline.{home}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Coo",
    "Criteo",
    "Csv",
    "Dataset",
    "Fields",
    "FormatError",
    "Ipinyou",
    "Libffm",
    "Libsvm",
    "Loader",
    "Orders",
    "Padded",
    "Pointer",
    "Ragged",
    "Ratings",
    "Slots",
    "StoreError",
    "Tsplib",
    "__version__",
    "by_block",
    "by_field",
    "by_length",
    "concat",
    "convert",
    "coo",
    "csr",
    "dense",
    "downsample",
    "fetch",
    "jagged",
    "labels",
    "one_hot",
    "pad",
    "read",
    "row_numbers",
    "sample",
    "write",
]
