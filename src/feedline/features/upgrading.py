"""The one upgrade step of saved pipelines: from the JSON of versions 1 and 2 to that of today."""

from itertools import accumulate
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


def upgraded_pipeline(described: Json) -> Json:
    """The description of a pipeline of any version, in the newest."""
    if described["version"] > 2:
        return described
    steps = [_upgraded_step(step) for step in described["steps"]]
    # Version 1 kept no columns but the steps' own, and a column's first step saw it raw.
    columns = {column["name"]: column for step in reversed(steps) for column in step["inputs"]}
    if described["stacking"]:
        steps.append(_stacking_step(described["stacking"], steps))
    return {"columns": list(columns.values())} | described | {"steps": steps}


def _upgraded_step(step: Json) -> Json:
    """A step had its column's `shape` and `ragged`, or for a list of columns their `forms`."""
    forms = step.get("forms") or {step["options"]["column"]: (step["shape"], step["ragged"])}
    dtype = (
        "text" if step["text"] else "datetime64[us]" if step["step"] == "TimeParts" else "float64"
    )
    inputs = [
        _column(name, dtype, [None] * ragged + shape) for name, (shape, ragged) in forms.items()
    ]
    learned = step["learned"]
    if step["step"] == "Vocabulary":  # Version 1 did not count these.
        learned = dict.fromkeys(("missing", "unknown"), [0] * len(learned["sizes"])) | learned
    return step | {"inputs": inputs, "learned": learned, "earlier_fits": []}


def _stacking_step(options: Json, steps: list[Json]) -> Json:
    """Stacking stood beside the steps, and took its offsets from them each time."""
    inputs = [_column(name, "float32", []) for name in options["dense"]]
    inputs += [_column(name, "int32", []) for name in options["sparse"]]
    learned = {}
    if options["shared"] and options["sparse"]:
        sizes = [_size_of(name, steps) for name in options["sparse"]]
        learned = {"offsets": [0, *accumulate(sizes[:-1])]}
    described = {"step": "Stacking", "options": options, "inputs": inputs, "learned": learned}
    return described | {"earlier_fits": [], "table": None}


def _size_of(name: str, steps: list[Json]) -> int:
    """The number of ids in a field of a table that was prepared with --shared."""
    for step in steps:
        if step["options"]["column"] == name and step["step"] != "TimeParts":
            return int(step["options"].get("buckets") or step["learned"]["sizes"][0])
    return 25 if name.endswith("_hour") else 8


def _column(name: str, dtype: str, shape: list[int | None]) -> Json:
    return {"name": name, "dtype": dtype, "shape": shape}
