"""How many threads make batches, and how far they work ahead. Neither changes a batch."""

import os
import re
from typing import NamedTuple

from feedline.loader.group_size import GroupSizer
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


class Parallelism(NamedTuple):
    """A Loader's `threads` and `prefetch`. None is settled on the machine that makes the pass."""

    threads: int | None
    prefetch: int | None

    def most_threads(self, world_size: int) -> int:
        threads = self.threads or cores_of_rank(world_size)
        return threads if self.prefetch is None else min(threads, self.prefetch)

    def depth(self, threads: int, sizer: GroupSizer) -> int:
        """The tasks to keep under way, given what the batches so far have cost."""
        if self.prefetch is not None:
            return self.prefetch
        if self.threads is None:
            busy = int(sizer.seconds_per_batch / BATCH_SECONDS_PER_THREAD)
            threads = min(threads, busy, MOST_BYTES_AHEAD // sizer.bytes_per_group)
        return max(threads, LEAST_DEPTH)


def checked_parallelism(threads: int | None, prefetch: int | None) -> Parallelism:
    return Parallelism(
        None if threads is None else thread_count(threads),
        None if prefetch is None else whole_number("prefetch", prefetch),
    )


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
