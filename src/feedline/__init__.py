"""Fast, resumable batches of sparse and variable-length records."""

import importlib
from typing import TYPE_CHECKING

from feedline import labels
from feedline.columns.column import Ragged
from feedline.dataset import Dataset, concat
from feedline.ingest.converting import convert
from feedline.ingest.reading import read
from feedline.ingest.writing import write
from feedline.loader.loader import Loader
from feedline.runtime.errors import FormatError, StoreError
from feedline.version import __version__

if TYPE_CHECKING:
    from feedline.fields import Fields
    from feedline.formats.criteo import Criteo
    from feedline.formats.csv.format import Csv
    from feedline.formats.ipinyou import Ipinyou
    from feedline.formats.libffm import Libffm
    from feedline.formats.libsvm import Libsvm
    from feedline.formats.orders import Orders
    from feedline.formats.pointer import Pointer
    from feedline.formats.ratings import Ratings
    from feedline.formats.slots import Slots
    from feedline.formats.solomon import Solomon
    from feedline.formats.tsplib.format import Tsplib
    from feedline.layouts.fieldwise import by_field
    from feedline.layouts.keyed import jagged
    from feedline.layouts.padding import Padded, pad
    from feedline.layouts.positions import row_numbers
    from feedline.layouts.sparse import Coo, coo, csr, dense, one_hot
    from feedline.order.blocks import by_block
    from feedline.order.lengths import by_length
    from feedline.sampling.downsampling import downsample
    from feedline.sampling.masking import mask
    from feedline.sampling.mixing import mix
    from feedline.sampling.unseen import negatives
    from feedline.sampling.weighted import sample
    from feedline.sources.published import fetch
else:
    # Formats, layouts and orders are imported on first use, which keeps `import feedline` quick.
    _LATER = {
        "fields": ["Fields"],
        "formats.criteo": ["Criteo"],
        "formats.csv.format": ["Csv"],
        "formats.ipinyou": ["Ipinyou"],
        "formats.libffm": ["Libffm"],
        "formats.libsvm": ["Libsvm"],
        "formats.orders": ["Orders"],
        "formats.pointer": ["Pointer"],
        "formats.ratings": ["Ratings"],
        "formats.slots": ["Slots"],
        "formats.solomon": ["Solomon"],
        "formats.tsplib.format": ["Tsplib"],
        "layouts.fieldwise": ["by_field"],
        "layouts.keyed": ["jagged"],
        "layouts.padding": ["Padded", "pad"],
        "layouts.positions": ["row_numbers"],
        "layouts.sparse": ["Coo", "coo", "csr", "dense", "one_hot"],
        "order.blocks": ["by_block"],
        "order.lengths": ["by_length"],
        "sampling.downsampling": ["downsample"],
        "sampling.masking": ["mask"],
        "sampling.mixing": ["mix"],
        "sampling.unseen": ["negatives"],
        "sampling.weighted": ["sample"],
        "sources.published": ["fetch"],
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'feedline' has no attribute {name!r}")
        home = next(module for module, names in _LATER.items() if name in names)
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
    "Solomon",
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
    "mask",
    "mix",
    "negatives",
    "one_hot",
    "pad",
    "read",
    "row_numbers",
    "sample",
    "write",
]
