"""A fitted pipeline as `pipeline.json`, with an Arrow file for each vocabulary."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from feedline.columns.chunks import empty_chunk
from feedline.columns.serialization import schema_from_json, schema_to_json
from feedline.features.base import Step, StepState
from feedline.features.buckets import Bucketize
from feedline.features.bundle import damaged, read_bundle, read_description, save_bundle
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import FittedStep
from feedline.features.hashing import Cross, Hash
from feedline.features.scaling import Log1p, MinMax, Standardize
from feedline.features.stacking import Stack, Stacking
from feedline.features.times import TimeParts
from feedline.features.upgrading import upgraded_pipeline, upgraded_stacking
from feedline.features.vocabulary import Vocabulary, saved_table
from feedline.runtime.errors import DestinationExists, StoreError
from feedline.store.location import Folder

KIND = "pipeline"
STEPS: dict[str, type[Step]] = {
    step.__name__: step
    for step in (Vocabulary, Hash, Cross, Bucketize, TimeParts, Log1p, MinMax, Standardize, Stack)
} | {"Stacking": Stacking}


def save_pipeline(folder: Folder, fit: FittedPipeline, origin: object = None) -> None:
    """`origin` is the JSON in which `feedline prepare` records what it fitted on."""
    with suppress(StoreError):
        if origin is None and (read_description(folder, KIND) or {}).get("origin"):
            raise DestinationExists(
                f"{folder} has the pipeline that feedline prepare made the stores beside it with. "
                "Save to another folder, or add rows with feedline prepare --update."
            )
    steps, tables = [], list[pa.Table]()
    for fitted in fit.steps:
        state = fitted.state
        steps.append(
            {
                "step": type(fitted.step).__name__,
                "options": dataclasses.asdict(fitted.step),
                "inputs": schema_to_json(state.inputs),
                "learned": state.numbers,
                "earlier_fits": fitted.earlier_fits,
                "table": None if state.table is None else len(tables),
            }
        )
        tables += [] if state.table is None else [saved_table(state)]
    content = {"steps": steps, "columns": schema_to_json(fit.seen)}
    save_bundle(folder, KIND, content | {"origin": origin}, tables)


def load_pipeline(folder: Folder) -> FittedPipeline:
    try:
        if (saved := read_bundle(folder, KIND)) is None:
            raise FileNotFoundError(
                f"{folder} has no {KIND}.json, so it is no saved pipeline. feedline prepare saves "
                f"its pipeline in the subfolder {KIND}."
            )
        described, tables = saved
        for table in tables:
            table.validate(full=True)
        described = upgraded_pipeline(described)
        steps = [_fitted(step, tables) for step in described["steps"]]
        seen = schema_from_json(described["columns"])
        return FittedPipeline(steps + upgraded_stacking(described, steps, seen), seen)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise damaged(folder, KIND, repr(error)) from None


def _fitted(described: dict[str, Any], tables: Sequence[pa.Table]) -> FittedStep:
    step = STEPS[described["step"]](**described["options"])
    inputs = Step._blank(step, schema_from_json(described["inputs"])).inputs
    table = None if described["table"] is None else tables[described["table"]]
    earlier_fits = tuple(map(str, described["earlier_fits"]))
    fitted = FittedStep(step, StepState(inputs, described["learned"], table), earlier_fits)
    # Whatever does not fit together shows now, and the first request finds the tables built.
    fitted(empty_chunk(inputs))
    return fitted
