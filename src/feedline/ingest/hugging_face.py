"""The rows in a folder that Hugging Face Datasets wrote with `save_to_disk`."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress

from feedline.runtime.errors import FormatError, WrongArgument
from feedline.sources.files import File

_MOST_STATE_BYTES = 16 << 20


def without_descriptions(files: Sequence[File]) -> list[File]:
    """`files`, but of each saved dataset only the Arrow files that its `state.json` lists.

    Beside them lie descriptions, and the caches of `map`, whose rows are not the dataset's.
    """
    by_place = {os.path.split(file.name): file for file in files}
    listed: dict[str, list[str]] = {}
    for (folder, name), file in by_place.items():
        if name == "dataset_dict.json":
            splits = sorted(f for f, n in by_place if n == "state.json" and f.startswith(folder))
            if splits:
                raise WrongArgument(
                    f"{folder} holds the splits of a Hugging Face dataset. Read one, such as "
                    f'"{splits[-1]}", or a list of them.'
                )
        if name == "state.json" and (folder, "dataset_info.json") in by_place:
            with suppress(ValueError, LookupError, TypeError):  # then it is some other file
                state = json.loads(file.head(_MOST_STATE_BYTES))
                listed[folder] = [str(entry["filename"]) for entry in state["_data_files"]]
    for folder, names in listed.items():
        if lost := [name for name in names if (folder, name) not in by_place]:
            raise FormatError(f"this saved dataset lacks {lost[0]}. Copy it again.", folder)
        if not names:
            raise FormatError("this saved dataset has no rows, and no columns.", folder)
    places = ((file, *os.path.split(file.name)) for file in files)
    return [file for file, folder, name in places if name in listed.get(folder, [name])]
