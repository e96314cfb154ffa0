"""Whether a fit may append to a store whose columns do not remember the fit that wrote them.

Where they do, the store's writer decides. Release 0.2 kept one record for the whole store: the
vocabularies' sizes and a hash. An update only adds values at the end of each vocabulary, so it has
that hash when it is cut to those sizes. Release 0.1 kept no record.
"""

import hashlib
import json
from contextlib import suppress
from typing import Any

from feedline.columns.ids import FIRST_ID
from feedline.features.bundle import read_description
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.saving import KIND, load_pipeline
from feedline.features.vocabulary import Vocabulary, bytes_of, entries_of
from feedline.store.location import Folder, folder_at
from feedline.store.manifest import MANIFEST, parse_manifest


def check_append(fit: FittedPipeline, store: Folder) -> None:
    if (content := store.read(MANIFEST)) is None:
        return
    manifest = parse_manifest(content, str(store))
    written = [kind for name, kind in manifest.schema.items() if name in fit.outputs]
    if not (written and manifest.rows) or any(kind.meaning.ids for kind in written):
        return
    record: Any = manifest.recorded_fit
    if record is None and json.loads(content)["version"] == 1:
        if _was_prepared_with(fit, store):
            return
        raise ValueError(
            f"{store} has no record of the fit that made its ids, so they may mean other values. "
            "If this pipeline made them, write a new store once, which will remember it: "
            "fl.concat([fl.read(store), pipeline.transform(data)]).save(new_store)."
        )
    with suppress(ValueError, TypeError, KeyError):
        if _hash_of(fit, record["sizes"]) == record["sha256"]:
            return
    raise ValueError(
        f"{store} has raw values or the ids of another fit, so an id would mean two things in it. "
        "Load the pipeline that last wrote to it and update that, or transform all rows into a "
        "new store."
    )


def _was_prepared_with(fit: FittedPipeline, store: Folder) -> bool:
    """Whether `fit` is the pipeline of the prepared folder that has `store`, or an update of it."""
    parent, _, name = store.location.rpartition("/")
    beside = folder_at(f"{parent}/pipeline")
    if name not in ("train", "test") or not (read_description(beside, KIND) or {}).get("origin"):
        return False
    saved = load_pipeline(beside).steps
    return len(saved) == len(fit.steps) and all(
        then.step == now.step and then.fits[-1] in now.fits
        for then, now in zip(saved, fit.steps, strict=True)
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
