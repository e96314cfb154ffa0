"""How many threads make batches, how many at a time, and how far ahead. None changes a batch.

Waking a thread and passing the GIL cost more than a small batch does, so one task of a thread
makes a group of batches.
"""

import os
import re

from feedline.runtime.arguments import whole_number
from feedline.runtime.threads import thread_count

# Open MPI, MPICH and Intel MPI, MVAPICH, and Slurm, whose value can be "4(x2),3".
BINDING_LAUNCHERS = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
)
USUAL_RANKS_ON_A_MACHINE = 8

# Part of every batch's work holds the GIL, so small batches cannot keep many threads busy.
BATCH_SECONDS_PER_THREAD = 50e-6
MOST_BYTES_AHEAD = 512 << 20
LEAST_DEPTH = 2

# A group ends at the first of these limits. It should fit into the processor's cache.
GROUP_BYTES = 4 << 20
GROUP_SECONDS = 0.01
GROUP_BATCHES = 128


class Parallelism:
    """Turns a Loader's `threads` and `prefetch`, and the cost of its batches, into a workload.

    An argument that is None is settled on the machine that makes the pass.
    """

    def __init__(self, threads: int | None, prefetch: int | None) -> None:
        self._threads = None if threads is None else thread_count(threads)
        self._prefetch = None if prefetch is None else whole_number("prefetch", prefetch)
        # What one batch costs: a moving mean of processor time, and the latest size.
        self._seconds, self._bytes = 0.0, 0

    def record(self, seconds: float, size: int) -> None:
        """Note the processor time and the bytes that one batch took."""
        self._seconds, self._bytes = (seconds + (self._seconds or seconds)) / 2, max(size, 1)

    def most_threads(self, world_size: int) -> int:
        threads = self._threads or cores_of_rank(world_size)
        return threads if self._prefetch is None else min(threads, self._prefetch)

    def depth(self, threads: int) -> int:
        """The number of groups to keep under way."""
        if self._prefetch is not None:
            return self._prefetch
        # With one more, a thread that is done need not wait for the training loop to wake up.
        depth = threads + 1
        if self._threads is None:
            busy = int(self._seconds / BATCH_SECONDS_PER_THREAD)
            depth = min(depth, busy, MOST_BYTES_AHEAD // max(self._bytes, GROUP_BYTES))
        return max(depth, LEAST_DEPTH)

    def group_size(self, earlier_batches: int) -> int:
        """The batches of the next group. A pass starts small, so its first batch comes at once."""
        share = max(self._seconds / GROUP_SECONDS, self._bytes / GROUP_BYTES, 1 / GROUP_BATCHES)
        return max(1, min(round(1 / share), 3 * earlier_batches + 1)) if self._bytes else 1


def cores_of_rank(world_size: int) -> int:
    """This rank's share of the cores that it may use."""
    cores = thread_count(None)
    if ranks := _ranks_in("LOCAL_WORLD_SIZE"):
        share = cores // ranks
    elif (ranks := max(map(_ranks_in, BINDING_LAUNCHERS))) > 1:
        # These may have bound the rank to its share already, which must not be divided again.
        share = min(cores, (os.cpu_count() or 1) // ranks)
    else:  # Even the one task of a launcher may have started several ranks.
        share = cores // min(world_size, USUAL_RANKS_ON_A_MACHINE)
    return max(share, min(cores, LEAST_DEPTH))


def _ranks_in(variable: str) -> int:
    number = re.match(r"[0-9]{1,9}", os.environ.get(variable, ""))
    return int(number[0]) if number else 0


def bytes_of(value: object) -> int:
    """The memory of the arrays and SciPy matrices in a batch."""
    if isinstance(value, dict | tuple | list):
        return sum(map(bytes_of, value.values() if isinstance(value, dict) else value))
    if hasattr(value, "indptr"):
        return bytes_of([getattr(value, part) for part in ("data", "indices", "indptr")])
    return getattr(value, "nbytes", 0)
