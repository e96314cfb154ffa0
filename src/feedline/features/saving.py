"""A fitted pipeline as `pipeline.json`, with an Arrow file for each vocabulary."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from feedline.columns.chunks import empty_chunk
from feedline.columns.serialization import schema_from_json, schema_to_json
from feedline.features.base import MOST_FIELDS, FittedStep, StepState
from feedline.features.buckets import Bucketize
from feedline.features.bundle import damaged, read_description, read_tables, save_bundle
from feedline.features.fitting import FittedPipeline
from feedline.features.hashing import Hash
from feedline.features.scaling import Log1p, MinMax, Standardize
from feedline.features.stacking import Stacking
from feedline.features.times import TimeParts
from feedline.features.vocabulary import Vocabulary, saved_table
from feedline.store.location import Folder

KIND = "pipeline"
STEPS = {
    step.__name__: step
    for step in (Vocabulary, Hash, Log1p, MinMax, Standardize, Bucketize, TimeParts)
}


def save_pipeline(folder: Folder, fit: FittedPipeline, origin: Any = None) -> None:
    described = []
    tables: list[Any] = []
    for fitted in fit.steps:
        learned = fitted.learned
        described.append(
            {
                "step": type(fitted.step).__name__,
                "options": dataclasses.asdict(fitted.step),
                "shape": learned.shape,
                "text": learned.text,
                "ragged": learned.ragged,
                "forms": learned.forms,
                "learned": learned.numbers,
                "table": None if learned.table is None else len(tables),
            }
        )
        tables += [] if learned.table is None else [saved_table(learned)]
    stacked = fit.stacking and dataclasses.asdict(fit.stacking)
    content = {"steps": described, "stacking": stacked, "columns": schema_to_json(fit.seen)}
    save_bundle(folder, KIND, content | {"origin": origin}, tables)


def load_pipeline(folder: Folder) -> FittedPipeline:
    if (described := read_description(folder, KIND)) is None:
        raise FileNotFoundError(
            f"{folder} has no {KIND}.json, so it is no saved pipeline. That of "
            f"feedline prepare is in its subfolder {KIND}."
        )
    try:
        tables = read_tables(folder, KIND, described)
        steps = [_fitted(step, tables) for step in described["steps"]]
        stacking = described["stacking"] and Stacking(**described["stacking"])
        seen = schema_from_json(described["columns"]) if described["version"] > 1 else None
        return FittedPipeline(steps, stacking, seen)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise damaged(folder, KIND, repr(error)) from None


def _fitted(described: Any, tables: Sequence[Any]) -> FittedStep:
    table = None if described["table"] is None else tables[described["table"]]
    kind = tuple(described["shape"]), described["text"], described["ragged"]
    forms = {
        n: (tuple(shape), ragged) for n, (shape, ragged) in (described.get("forms") or {}).items()
    }
    learned = StepState(*kind, described["learned"], table, forms or None)
    if not 0 < learned.field_count <= MOST_FIELDS:
        raise ValueError(f"a column has the shape {learned.shape}")
    fitted = FittedStep(STEPS[described["step"]](**described["options"]), learned)
    # Whatever does not fit together shows now, and the first request finds the tables built.
    fitted(empty_chunk(fitted.schema))
    return fitted
