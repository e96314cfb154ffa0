"""Which folders a store may be written to, and which of their files a writer may remove."""

from collections.abc import Collection
from typing import Literal, TypeAlias

from feedline.runtime.atomic import PARTIAL_SUFFIX
from feedline.runtime.errors import DestinationExists, WrongArgument
from feedline.store.journal import CHECKPOINT_PREFIX, JOURNAL
from feedline.store.location import Folder
from feedline.store.manifest import MANIFEST, SHARD_NAME
from feedline.store.opening import holds_store

IfExists: TypeAlias = Literal["refuse", "overwrite", "append"]

_DRAFTS = tuple(f".{name}" for name in (f"{MANIFEST}.", f"{JOURNAL}.", CHECKPOINT_PREFIX))


def if_exists_from(overwrite: bool, append: bool) -> IfExists:
    if overwrite and append:
        raise WrongArgument("pass overwrite=True or append=True, not both")
    return "overwrite" if overwrite else "append" if append else "refuse"


def check_destination(folder: Folder, if_exists: IfExists) -> None:
    """Raise unless `folder` is new, empty or a store."""
    try:
        names = [name for name in folder.names() if not name.startswith(".")]
    except NotADirectoryError:
        names = ["a file"]
        is_store = False
    else:
        is_store = holds_store(folder)
    if names and not is_store:
        raise DestinationExists(
            f"{folder} exists and is not a store, so nothing there is replaced. "
            "Name a new or empty folder."
        )
    lost_its_manifest = JOURNAL not in names and any(map(SHARD_NAME.fullmatch, names))
    if MANIFEST not in names and lost_its_manifest and if_exists != "overwrite":
        raise DestinationExists(
            f"{folder} holds shards, but no {MANIFEST}. Restore that, or pass "
            "overwrite=True to replace them."
        )


def refuse_other_store(folder: Folder) -> None:
    """Raise if `folder` has a store. The caller has found that it is not the one asked for."""
    if MANIFEST in folder.names():
        raise DestinationExists(
            f"{folder} is a store already, made from other input or with other settings, or "
            "damaged. Pass overwrite=True to replace it, or name another folder."
        )


def sweep(folder: Folder, keep: Collection[str]) -> None:
    """Remove the shards and drafts that no manifest or journal needs. Other files stay."""
    for name in set(folder.names()).difference(keep):
        draft = name.startswith(_DRAFTS) and name.endswith(PARTIAL_SUFFIX)
        of_journal = name == JOURNAL or name.startswith(CHECKPOINT_PREFIX)
        if draft or of_journal or SHARD_NAME.fullmatch(name):
            folder.remove(name)
