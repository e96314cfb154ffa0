"""Which names in a folder or an archive are data, and in what order they are read."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from feedline.runtime.errors import WrongArgument
from feedline.runtime.urls import without_secrets

# Hidden files, and what Hadoop, Hive, Spark, macOS and Windows leave beside data.
_LITTER = re.compile(
    r"\.(?!\.?\Z).*|_SUCCESS.*|_temporary|_logs|_(common_)?metadata|_(started|committed)_\d+"
    r"|_(task_)?tmp\..*|_impala_insert_staging|.*\._COPYING_|_delta_log"
    r"|_spark_metadata|__MACOSX|Thumbs\.db|desktop\.ini",
    re.S,
)
# LightGBM's and XGBoost's numbers about the rows of another file, which would pass for labels.
_SIDE_FILE = re.compile(r"(.*)\.(query|group|weight|init|position|base_margin)", re.S)


def is_litter(relative_path: str) -> bool:
    return any(map(_LITTER.fullmatch, relative_path.split("/")))


def data_files(paths: Iterable[str], found_by: str) -> list[str]:
    """The files of a folder or glob that hold rows. A name that `found_by` spells out counts."""
    spelled = set(found_by.split("/"))
    found = {path: [part for part in path.split("/") if part not in spelled] for path in paths}
    # Spark and pyarrow pass over every name with an underscore in front, but for partition keys.
    marked = {path for path in found if any(n[:1] == "_" and "=" not in n for n in found[path])}
    left_out = marked if any(path.endswith(".parquet") for path in found.keys() - marked) else ()

    def is_data(path: str) -> bool:
        is_side_file = (side := _SIDE_FILE.fullmatch(path)) and side[1] in found
        return not (path in left_out or is_side_file or any(map(is_litter, found[path])))

    data = in_natural_order(filter(is_data, found))
    if not re.search(r"\*[^/]*json[^/]*\Z", found_by):
        _refuse_descriptions(data)
    return data


def _refuse_descriptions(paths: Sequence[str]) -> None:
    """`info.json` beside `train.jsonl` would pass for one more record."""
    by_ending = {unpacked_name(path).rpartition(".")[2]: path for path in paths}
    if "json" in by_ending and (lines := by_ending.keys() & {"jsonl", "ndjson"}):
        raise WrongArgument(
            f"{without_secrets(by_ending['json'])} lies among JSON Lines files, and may only "
            f'describe them. Name the files to read, as with "*.{min(lines)}*" or "*.*json*".'
        )


def unpacked_name(path: str) -> str:
    return re.sub(r"\.(gz|bz2|xz|zst|zip)\Z", "", path)


def in_natural_order(paths: Iterable[str]) -> list[str]:
    """Sorted with runs of digits taken as numbers: day_2 before day_10."""

    def key(path: str) -> tuple[list[list[str | int]], str]:
        parts = (re.split(r"([0-9]+)", part) for part in path.split("/"))
        return [[int(run) if i % 2 else run for i, run in enumerate(p)] for p in parts], path

    return sorted(paths, key=key)


def data_members(names: Iterable[str]) -> list[str]:
    return in_natural_order({n for n in names if not n.endswith("/") and not is_litter(n)})


def choose_members(members: Sequence[str], wanted: str, archive: str) -> list[str]:
    """The member of that name or file name, or all that match it as a pattern."""
    if wanted in members:
        return [wanted]
    named = [name for name in members if name.rpartition("/")[2] == wanted]
    if len(named) > 1:
        raise WrongArgument(f"{archive} holds {listed(named)}. Pass one whole name as member=.")
    chosen = named or [
        name
        for name in members
        if any(fnmatch.fnmatchcase(part, wanted) for part in (name, name.rpartition("/")[2]))
    ]
    if not chosen:
        raise WrongArgument(f'{archive} has no member "{wanted}". It holds {listed(members)}.')
    return chosen


def listed(names: Sequence[str], most: int = 20) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(f'"{name}"' for name in names[:most]) or "no file") + rest
