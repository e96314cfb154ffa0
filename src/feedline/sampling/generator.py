"""The random numbers of one batch."""

import numpy as np

from feedline._native import order as native
from feedline.columns.column import Int64Array
from feedline.order.base import Epoch

TRANSFORM_STREAM = int.from_bytes(b"rng")
BY_PLACE_STREAM = int.from_bytes(b"place")
BY_ROW_STREAM = int.from_bytes(b"row")


class BatchGenerator(np.random.Generator):
    """The `rng` of a batch's transforms, which also knows where each of its rows stands.

    The columns could not carry that: a user's transform may hand on a plain dict of them.
    """

    def __init__(self, epoch: Epoch, first_place: int, rows: Int64Array) -> None:
        key = native.derive(epoch.key, TRANSFORM_STREAM)
        super().__init__(np.random.PCG64(native.derive(key, first_place)))
        # Each row's number in the data, or None after a transform changed how many there are.
        self.rows: Int64Array | None = rows
        self._first_place = first_place
        self._epoch = epoch
        self._streams = [0, 0]

    def row_seeds(self, *, fixed: bool) -> tuple[int, Int64Array]:
        """A key, and a number for each row, that batch size and ranks do not change.

        The numbers are the rows' places in the epoch or, if `fixed`, in the data. Each call gives
        another key, so that two transforms of one batch do not draw the same.
        """
        assert self.rows is not None
        if fixed:
            key, numbers = native.derive(self._epoch.seed, BY_ROW_STREAM), self.rows
        else:
            key = native.derive(self._epoch.key, BY_PLACE_STREAM)
            numbers = np.arange(self._first_place, self._first_place + len(self.rows))
        self._streams[fixed] += 1
        return native.derive(key, self._streams[fixed]), numbers
