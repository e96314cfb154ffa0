"""`fl.write`: a dataset as one file."""

import os
from typing import BinaryIO

from feedline.dataset import Dataset, table_of
from feedline.formats.base import Format
from feedline.formats.registry import given_format
from feedline.runtime.errors import WrongArgument
from feedline.sources.destinations import open_destination


def write(data: Dataset, dest: str | os.PathLike[str] | BinaryIO, format: str | Format) -> None:
    """Write all rows of `data` as one file, which reads back equal.

    `dest` is a path, an fsspec URL, a binary file object, or "-" for standard output. A path or
    URL gets the whole file or keeps what it had, and is compressed if it ends in .gz, .bz2, .xz,
    .zst or .zip. `format` is a name or its options. Data that it cannot hold is a ValueError.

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
