"""The refusal of work that cannot fit into this machine's memory."""

import os


def machine_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def refuse_past_memory(size: int, work: str, remedy: str) -> None:
    """Raise if `work` needs `size` bytes, and the machine has fewer."""
    if size > (memory := machine_bytes()):
        raise ValueError(
            f"{work} needs about {size / 1e9:,.0f} GB, but this machine has "
            f"{memory / 1e9:,.0f} GB. {remedy}"
        )
