"""`fl.write`: a dataset as one file."""

import os
from typing import BinaryIO

from feedline.dataset import Dataset, table_of
from feedline.formats.base import Format
from feedline.formats.registry import given_format
from feedline.runtime.errors import WrongArgument
from feedline.sources.destinations import open_destination


def write(data: Dataset, dest: str | os.PathLike[str] | BinaryIO, format: str | Format) -> None:
    """Write all rows of a Dataset as one file, which reads back equal with the same options.

    Reals get their shortest exact form. A file appears whole or not at all, and an older one is
    replaced only then, keeping its permissions. After `kill -9`, a hidden `.NAME.*.partial` may
    remain beside it, which readers ignore and you can delete.

    A URL is written in an fsspec transaction, which is as atomic as its file system. `hf://` gets
    one commit, from a temporary copy. Streams, pipes and devices get the bytes as they come.

    Args:
        data: The rows to write.
        dest: A path, an fsspec URL, a binary file object, or "-" for standard output. A name that
            ends in .gz, .bz2, .xz, .zst or .zip is compressed. Missing folders are made.
        format: "libsvm", "libffm", "slots", "pointer", "routes", "tsplib", "orders", "npz",
            "parquet" or "arrow", or the options of one, such as `fl.Libsvm(multilabel=True)`.

    Raises:
        ValueError: The format cannot hold some column or row. Nothing is left out silently.

    Examples:
        >>> import io
        >>> import feedline as fl
        >>> out = io.BytesIO()
        >>> fl.write(fl.Dataset.from_arrays({"ids": [[4, 7], [2]]}), out, "parquet")
        >>> fl.read(io.BytesIO(out.getvalue()))
        Dataset(2 rows; ids: int64[*])
    """
    table, options = table_of(data), writable_format(format)
    if not table.schema:
        raise ValueError("the data has no columns to write")
    with open_destination(dest) as out:
        options._write(table, out)


def writable_format(format: str | Format) -> Format:
    options = given_format(format)
    if type(options)._write is Format._write:
        raise WrongArgument(f'feedline reads the format "{options.name}", but does not write it')
    return options
