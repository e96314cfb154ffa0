"""What a store records of the fit that made its ids, and which fits may add rows to it.

An update only adds values at the end of each vocabulary. So the record is the vocabularies' sizes
and a hash of the fit, and a later fit is an update if it has that hash when cut to those sizes.
"""

import hashlib
import json
from contextlib import suppress
from typing import Any

from feedline.columns.ids import FIRST_ID
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.vocabulary import Vocabulary, bytes_of, entries_of
from feedline.store.location import Folder
from feedline.store.manifest import MANIFEST, read_manifest

IDS = "ids"


def record_of(fit: FittedPipeline) -> dict[str, Any]:
    sizes = [fitted.state.numbers["sizes"] for fitted in fit.steps if fitted.step._grows]
    return {"sizes": sizes, "sha256": _hash_of(fit, sizes)}


def check_append(fit: FittedPipeline, store: Folder) -> bool:
    """Refuse a fit whose ids are not the store's. False if the store has no record to tell by."""
    if MANIFEST not in store.sizes():
        return True
    origins = read_manifest(store).origin
    records = [origin[IDS] for origin in origins if isinstance(origin, dict) and IDS in origin]
    if not records:
        return False
    with suppress(ValueError, TypeError, KeyError):
        if _hash_of(fit, records[-1]["sizes"]) == records[-1]["sha256"]:
            return True
    raise ValueError(
        f"{store} has the ids of another fit, or of a later update than this pipeline has had, so "
        "an id would mean two things in it. Load the pipeline that last wrote to it and update "
        "that, or transform all rows into a new store."
    )


def _hash_of(fit: FittedPipeline, sizes: list[list[int]]) -> str:
    """The hash that release 0.2 took of `fit` when its vocabularies had these `sizes`."""
    described, vocabularies = [], []
    for fitted in fit.steps[:-1] if fit.stacking else fit.steps:
        step, state = fitted.step, fitted.state
        shape, text = step._field_shape(state), state.first_input.text
        described.append([type(step).__name__, step._chosen_options(), shape, text])
        if isinstance(step, Vocabulary):
            vocabularies.append(entries_of(state))
        else:
            described[-1].append(state.numbers)
    described.append([fit.stacking and fit.stacking._chosen_options()])
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for fields, own_sizes in zip(vocabularies, sizes, strict=True):
        for field, size in zip(fields, own_sizes, strict=True):
            for content in bytes_of(field.values[: size - FIRST_ID]):
                digest.update(content)
    return digest.hexdigest()
