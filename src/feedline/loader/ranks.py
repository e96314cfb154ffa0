"""The checks of `rank` and `world_size`, also against the framework that is running."""

import sys
import time

from feedline.layouts.base import Outputs
from feedline.layouts.padding import PadColumn, PadMembers
from feedline.order.base import EpochOrder
from feedline.order.steps import RankSplit
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import WrongArgument

# How long a rank waits to learn its neighbour's seed. That rank may never iterate the loader.
SEED_SECONDS = 5.0


def checked_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size is None:
        refuse_hidden_ranks()
        if rank is not None:
            raise WrongArgument(f"rank={rank!r} needs world_size, the number of ranks")
        return 0, 1
    world_size = whole_number("world_size", world_size, least=1, most=2**20)
    if rank is None and world_size > 1:
        raise WrongArgument(f"world_size={world_size} needs rank, from 0 to {world_size - 1}")
    return whole_number("rank", 0 if rank is None else rank, most=world_size - 1), world_size


def running_ranks() -> int:
    """The processes of torch.distributed, or 1 if it is not running."""
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if distributed and running else 1


def refuse_hidden_ranks() -> None:
    """Raise if torch.distributed runs several ranks: only the user knows if they share rows."""
    if running_ranks() > 1:
        raise WrongArgument(
            f"torch.distributed runs {running_ranks()} ranks. To share the rows out, "
            "pass rank=torch.distributed.get_rank() and "
            "world_size=torch.distributed.get_world_size(). To give this rank every row, pass "
            "world_size=1."
        )


def refuse_hidden_jax_processes() -> None:
    """Raise if jax.distributed runs several processes, each of which would get every row."""
    # Asking `jax.process_count` would start JAX's devices.
    distributed = sys.modules.get("jax._src.distributed")
    if distributed and (processes := distributed.global_state.num_processes) > 1:
        raise WrongArgument(
            f"jax.distributed runs {processes} processes. To share the rows out, pass "
            "rank=jax.process_index() and world_size=jax.process_count(). To give this process "
            "every row, pass world_size=1."
        )


def refuse_unequal_seeds(fingerprint: str, seed: int) -> None:
    """Raise if the next rank of torch.distributed shuffles the same data with another seed.

    Each rank lists its seeds in the process group's store. A collective call would hang where
    only one rank iterates.
    """
    distributed = sys.modules["torch.distributed"]
    store, rank = distributed.distributed_c10d._get_default_store(), distributed.get_rank()
    other = (rank + 1) % distributed.get_world_size()

    def seeds_of(rank: int) -> list[int]:
        key = f"feedline/{fingerprint}/{rank}"
        return list(map(int, store.get(key).split())) if store.check([key]) else []

    if seed not in (own := seeds_of(rank)):
        own.append(seed)
        store.set(f"feedline/{fingerprint}/{rank}", " ".join(map(str, own)))
        deadline = time.monotonic() + SEED_SECONDS
        while len(seeds_of(other)) < len(own) and time.monotonic() < deadline:
            time.sleep(0.01)
    theirs = seeds_of(other)
    if seed not in theirs and len(theirs) > (place := own.index(seed)):
        raise WrongArgument(
            f"rank {rank} has seed={seed} and rank {other} has seed={theirs[place]}, so some rows "
            "would come twice and others never. Pass the same seed on all ranks."
        )


def refuse_unequal_shapes(order: EpochOrder, split: RankSplit, outputs: Outputs | None) -> None:
    """Raise if the ranks' batches may differ in shape: JAX would join them without a check."""
    remedy = None
    for key, layout in (outputs or {}).items():
        if isinstance(layout, PadColumn | PadMembers) and layout.padding.length is None:
            remedy = f"Give the padding of {key!r} a length."
    if split.tail == "keep" and order.units % split.world_size:
        remedy = 'Pass tail="pad" or tail="drop".'
    if order.batch_edges is not None:
        remedy = "Pass a batch_size in place of a budget."
    if remedy:
        raise WrongArgument(f"a sharding over processes needs one shape on all of them. {remedy}")


def refuse_dataloader_worker() -> None:
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info() is not None:
        raise RuntimeError(
            "a Loader cannot be iterated in a DataLoader worker: every worker would give every "
            "row, and the epoch would be lost. Iterate over the Loader itself, or use "
            "loader.as_dataloader(num_workers=...)."
        )
