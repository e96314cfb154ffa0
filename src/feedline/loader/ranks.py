"""The checks of `rank` and `world_size`, also against a PyTorch that is already running."""

import sys

from feedline.runtime.arguments import whole_number


def checked_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size is None:
        refuse_hidden_ranks()
        if rank is not None:
            raise ValueError(f"rank={rank!r} needs world_size, the number of ranks")
        return 0, 1
    world_size = whole_number("world_size", world_size, least=1, most=2**20)
    if rank is None and world_size > 1:
        raise ValueError(f"world_size={world_size} needs rank, from 0 to {world_size - 1}")
    return whole_number("rank", 0 if rank is None else rank, most=world_size - 1), world_size


def refuse_hidden_ranks() -> None:
    """Raise if torch.distributed runs several ranks: only the user knows if they share rows."""
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    if distributed and running and distributed.get_world_size() > 1:
        raise ValueError(
            f"torch.distributed runs {distributed.get_world_size()} ranks. To share the rows out, "
            "pass rank=torch.distributed.get_rank() and "
            "world_size=torch.distributed.get_world_size(). To give this rank every row, pass "
            "world_size=1."
        )


def refuse_dataloader_worker() -> None:
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info() is not None:
        raise RuntimeError(
            "a Loader cannot be iterated in a DataLoader worker: every worker would give every "
            "row, and the epoch would be lost. Iterate over the Loader itself, or use "
            "loader.as_dataloader(num_workers=...)."
        )
