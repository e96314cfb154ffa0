"""Folders of Delta Lake, Hudi and Iceberg, which also keep the Parquet files of old versions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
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
    """Raises if the first or the last Parquet file among `paths` lies within such a table."""
    parts = [PurePosixPath(path) for path in paths if path.endswith(".parquet")]
    above = {folder for part in parts[:1] + parts[-1:] for folder in part.parents if folder.name}
    for folder in sorted(above, reverse=True):
        for format, (own, ending, call) in _FORMATS.items():
            with suppress(OSError):  # such as no folder of that name, or no right to list it
                if any(name.endswith(ending) for name in list_folder(f"{folder}/{own}")):
                    raise FormatError(
                        f"this is a table of {format}, whose files also hold deleted and replaced "
                        f"rows. Pass {call} to fl.read or fl.convert.",
                        f"{scheme}{folder}",
                    )
