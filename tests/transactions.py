"""A write to a store, step by step."""

from contextlib import contextmanager

from feedline.formats.base import Format
from feedline.store.location import folder_at
from feedline.store.origin import Origin
from feedline.store.transaction import Transaction


@contextmanager
def writing(dest, threads=1):
    """A writer that resumes an earlier one, with a `commit` of its own."""
    folder = folder_at(dest)
    with folder.writing(wait=False):
        transaction = Transaction(folder, Origin(), Format())
        with transaction.writing(threads) as writer:
            writer.commit = lambda: transaction.commit(writer)
            yield writer
