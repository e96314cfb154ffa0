"""The one upgrade step of saved pipelines: from the JSON of versions 1 and 2 to that of today."""

from typing import Any, TypeAlias

from feedline.columns.chunks import Schema
from feedline.features.fitted_step import FittedStep, schema_after
from feedline.features.stacking import Stacking

Json: TypeAlias = dict[str, Any]


def upgraded_pipeline(described: Json) -> Json:
    """The description of a pipeline of any version, in the newest."""
    if described["version"] > 2:
        return described
    steps = [_upgraded_step(step) for step in described["steps"]]
    # Version 1 kept no columns but the steps' own, and a column's first step saw it raw.
    columns = {column["name"]: column for step in reversed(steps) for column in step["inputs"]}
    return {"columns": list(columns.values())} | described | {"steps": steps}


def upgraded_stacking(described: Json, steps: list[FittedStep], seen: Schema) -> list[FittedStep]:
    """The last step of a prepared table's pipeline, if it was kept beside the other `steps`."""
    if not described.get("stacking"):
        return []
    stacking = Stacking(**described["stacking"])
    return [FittedStep(stacking, stacking._blank(schema_after(steps, seen)))]


def _upgraded_step(step: Json) -> Json:
    """A step had its column's `shape` and `ragged`, or for a list of columns their `forms`."""
    forms = step.get("forms") or {step["options"]["column"]: (step["shape"], step["ragged"])}
    dtype = "datetime64[us]" if step["step"] == "TimeParts" else "float64"
    inputs = [
        {"name": name, "dtype": "text" if step["text"] else dtype, "shape": [None] * ragged + shape}
        for name, (shape, ragged) in forms.items()
    ]
    learned = step["learned"]
    if step["step"] == "Vocabulary":  # Version 1 did not count these.
        learned = dict.fromkeys(("missing", "unknown"), [0] * len(learned["sizes"])) | learned
    return step | {"inputs": inputs, "learned": learned, "earlier_fits": []}
