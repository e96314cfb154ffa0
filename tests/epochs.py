"""Small datasets whose rows know their number, and the rows that loaders give of them."""

import numpy as np

import feedline as fl


def numbered(rows, lengths=None):
    """Columns `row`, `label` (1 in every fourth row) and `items` (the row's number, repeated)."""
    numbers = np.arange(rows)
    lengths = numbers * 7 % 11 if lengths is None else np.asarray(lengths)
    items = fl.Ragged.from_lengths(np.repeat(numbers, lengths), lengths)
    return fl.Dataset.from_arrays({"row": numbers, "label": (numbers % 4 == 0) * 1, "items": items})


def rows_of(batch):
    """The rows of a batch, without the filling."""
    return (batch["row"][batch["valid"]] if "valid" in batch else batch["row"]).tolist()


def batches_of(batches):
    return [rows_of(batch) for batch in batches]


def sequence_of(batches):
    return [row for batch in batches for row in rows_of(batch)]


def on_ranks(world_size, data, batch_size, **options):
    options.setdefault("prefetch", 0)
    return [
        fl.Loader(data, batch_size, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]


def in_lockstep(loaders):
    """The batches of one pass, step by step and rank by rank. All ranks must end together."""
    return [batch for step in zip(*loaders, strict=True) for batch in step]
