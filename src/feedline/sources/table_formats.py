"""Folders of Delta Lake, Hudi and Iceberg, which also keep the Parquet files of old versions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import PurePosixPath

from feedline.runtime.errors import FormatError

# Each format's own folder, how a name in there ends, and the call that gives the live rows.
_FORMATS = {
    "Delta Lake": ("_delta_log", ".json", "deltalake.DeltaTable(folder).scan()"),
    "Hudi": (
        ".hoodie",
        "hoodie.properties",
        "pyarrow.Table.from_batches(hudi.HudiTableBuilder.from_base_uri(folder).build().read())",
    ),
    "Iceberg": (
        "metadata",
        ".metadata.json",
        "catalog.load_table(name).scan().to_arrow_batch_reader(), with a catalog of pyiceberg,",
    ),
}


def refuse_table_formats(
    paths: Iterable[str], list_folder: Callable[[str], Iterable[str]], scheme: str
) -> None:
    """Raises if a Parquet file among `paths` lies within such a table."""
    holders = {PurePosixPath(path).parent for path in paths if path.endswith(".parquet")}
    chains = [{holder, *holder.parents} for holder in holders]
    above_all = set.intersection(*chains) if chains else set()

    def has(folder: PurePosixPath, own: str, ending: str) -> bool:
        with suppress(OSError):  # such as no folder of that name, or no right to list it
            # The others have just been listed, but one above all files may be very large.
            if folder in above_all or own in names_in(folder):
                return any(name.endswith(ending) for name in names_in(folder / own))
        return False

    @cache
    def names_in(folder: PurePosixPath) -> set[str]:
        return {PurePosixPath(path).name for path in list_folder(str(folder))}

    # A partition such as day=3 is no table, and there may be thousands.
    folders = {f for chain in chains for f in chain if f in above_all or "=" not in f.name}
    for folder in sorted(folders, reverse=True):
        for format, (own, ending, call) in _FORMATS.items():
            if folder.name and has(folder, own, ending):
                raise FormatError(
                    f"this is a table of {format}, whose files also hold deleted and replaced "
                    f"rows. Pass {call} to fl.read or fl.convert.",
                    f"{scheme}{folder}",
                )
