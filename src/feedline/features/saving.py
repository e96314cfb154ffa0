"""A fitted pipeline as `pipeline.json`, with an Arrow file for each vocabulary."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.columns.column import TEXT, ColumnType, blank_column
from feedline.features.base import MOST_FIELDS, Fitted, Learned
from feedline.features.buckets import Bucketize
from feedline.features.bundle import damaged, read_description, read_tables, save_bundle
from feedline.features.fitting import Fit
from feedline.features.hashing import Hash
from feedline.features.scaling import Log1p, MinMax, Standardize
from feedline.features.stacking import Stacking
from feedline.features.vocabulary import Vocabulary
from feedline.store.location import Folder

KIND = "pipeline"
STEPS = {step.__name__: step for step in (Vocabulary, Hash, Log1p, MinMax, Standardize, Bucketize)}


def save_pipeline(folder: Folder, fit: Fit, origin: Any = None) -> None:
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
                "learned": learned.numbers,
                "table": None if learned.table is None else len(tables),
            }
        )
        tables += [] if learned.table is None else [learned.table]
    stacked = fit.stacking and dataclasses.asdict(fit.stacking)
    save_bundle(folder, KIND, {"steps": described, "stacking": stacked, "origin": origin}, tables)


def load_pipeline(folder: Folder) -> Fit:
    if (described := read_description(folder, KIND)) is None:
        raise FileNotFoundError(
            f"{folder} has no {KIND}.json, so it is no saved pipeline. That of "
            f"feedline prepare is in its subfolder {KIND}."
        )
    try:
        tables = read_tables(folder, KIND, described)
        steps = [_fitted(step, tables) for step in described["steps"]]
        return Fit(steps, described["stacking"] and Stacking(**described["stacking"]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise damaged(folder, KIND, repr(error)) from None


def _fitted(described: Any, tables: Sequence[Any]) -> Fitted:
    table = None if described["table"] is None else tables[described["table"]]
    kind = tuple(described["shape"]), described["text"], described["ragged"]
    learned = Learned(*kind, described["learned"], table)
    if not 0 < learned.field_count <= MOST_FIELDS:
        raise ValueError(f"a column has the shape {learned.shape}")
    fitted = Fitted(STEPS[described["step"]](**described["options"]), learned)
    # Whatever does not fit together shows now, and the first request finds the tables built.
    fitted(blank_column(ColumnType(TEXT if learned.text else np.dtype(np.int64), learned.shape)))
    return fitted
