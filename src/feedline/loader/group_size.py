"""How many batches make one task of a thread.

Waking a thread and passing the GIL cost more than a small batch does, so batches are made in
groups. That changes when a batch is made, and never what it holds.
"""

from typing import Any

# A group ends at the first of these limits. It should fit into the processor's cache.
GROUP_BYTES = 4 << 20
GROUP_SECONDS = 0.01
GROUP_BATCHES = 128


class GroupSizer:
    """Chooses how many batches a thread makes at once, from the cost of earlier batches."""

    def __init__(self) -> None:
        self._share_of_group: float | None = None
        self.seconds_per_batch = 0.0
        self.bytes_per_group = GROUP_BYTES

    def record(self, seconds: float, size: int) -> None:
        """Note the processor time and the bytes that one batch took."""
        share = max(seconds / GROUP_SECONDS, size / GROUP_BYTES, 1 / GROUP_BATCHES)
        self._share_of_group = (share + (self._share_of_group or share)) / 2
        self.seconds_per_batch = (seconds + (self.seconds_per_batch or seconds)) / 2
        self.bytes_per_group = max(size, GROUP_BYTES)

    def group_size(self, earlier_batches: int) -> int:
        """The first groups of a pass are small, so that its first batch comes at once."""
        fitting = round(1 / (self._share_of_group or 1))
        return max(1, min(fitting, 3 * earlier_batches + 1))


def bytes_of(value: Any) -> int:
    """The memory of the arrays and SciPy matrices in a batch."""
    if isinstance(value, dict | tuple | list):
        return sum(map(bytes_of, value.values() if isinstance(value, dict) else value))
    if hasattr(value, "indptr"):
        return bytes_of((value.data, value.indices, value.indptr))
    return getattr(value, "nbytes", 0)
