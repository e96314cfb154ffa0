"""The check that no file gives rows to both the training and the test store."""

from collections.abc import Sequence
from dataclasses import replace

from feedline.ingest.scanning import Scan
from feedline.store.origin import Origin
from feedline.store.source import RowSource


def shared_file(source: RowSource, others: Sequence[Origin], threads: int) -> str | None:
    """The name of a file of `source` whose rows `others` have, or those of a copy of it."""
    origin = source.origin()
    for file in origin.files if others else ():
        alone = replace(origin, files=(file,))
        if alone.unseen(others, "the other store", threads).files:
            continue
        if not isinstance(source, Scan):
            return f"the shard {file.path}"
        if (scan := source.for_append(None, alone)).collect(1)[0].rows:
            return scan.files[0].name
    return None
