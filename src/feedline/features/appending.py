"""What a store records of the fit that made its ids, and which fits may add rows to it.

An update only adds values at the end of each vocabulary. So the record is the vocabularies' sizes
and a hash of the fit, and a later fit is an update if it has that hash when cut to those sizes.
"""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.columns.column import text_bytes
from feedline.features.fitting import FittedPipeline
from feedline.features.vocabulary import FIRST_ID, entries_of
from feedline.store.location import Folder
from feedline.store.manifest import MANIFEST, read_manifest

# The key of the record in the origin of a write.
IDS = "ids"


def record_of(fit: FittedPipeline) -> dict[str, Any]:
    sizes = [fitted.learned.numbers["sizes"] for fitted in fit.steps if fitted.step._grows]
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


def _hash_of(fit: FittedPipeline, sizes: Sequence[Sequence[int]]) -> str:
    """Stores keep this, so it must never change for a fit that exists."""
    described = [
        [type(f.step).__name__, _chosen(f.step), f.learned.shape, f.learned.text]
        + ([] if f.step._grows else [f.learned.numbers])
        for f in fit.steps
    ]
    described.append([fit.stacking and _chosen(fit.stacking)])
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for fitted, own in zip((f for f in fit.steps if f.step._grows), sizes, strict=True):
        for entries, size in zip(entries_of(fitted.learned), own, strict=True):
            values = entries.values[: size - FIRST_ID]
            digest.update(len(values).to_bytes(8, "little"))
            if isinstance(values, pa.Array):
                characters, offsets = text_bytes(values)
                digest.update(np.diff(offsets).data)
                values = characters[offsets[0] : offsets[-1]]
            digest.update(values.data)
    return digest.hexdigest()


def _chosen(options: Any) -> dict[str, Any]:
    """Without the defaults, so that an option of a later version changes nothing."""
    values = {field: getattr(options, field.name) for field in dataclasses.fields(options)}
    return {field.name: value for field, value in values.items() if value != field.default}
