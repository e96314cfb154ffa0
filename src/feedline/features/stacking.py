"""A table's many columns as the few that a click model takes: `label`, `dense` and `sparse`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from feedline.columns.chunks import Chunk
from feedline.columns.column import Column
from feedline.fields import Fields, PositionalFields


@dataclass(frozen=True)
class Stacking:
    """The last step of a prepared table's pipeline, which stacks columns and drops the rest."""

    label: str
    dense: list[str]
    sparse: list[str]
    # These stay columns of their own, where the data has them.
    apart: list[str]
    shared: bool

    def fields(self, by_column: Mapping[str, Fields]) -> dict[str, Fields]:
        fields = {name: by_column[name] for name in self.apart if name in by_column}
        if not self.sparse:
            return fields
        sizes = {name: by_column[name].width for name in self.sparse}
        return {"sparse": (Fields if self.shared else PositionalFields)(sizes)} | fields

    def apply(self, chunk: Chunk, fields: Mapping[str, Fields]) -> Chunk:
        stacked = {}
        if self.label in chunk:
            stacked["label"] = self._label(chunk[self.label])
        for name, parts in ("dense", self.dense), ("sparse", self.sparse):
            if parts:
                stacked[name] = np.stack([chunk[part] for part in parts], axis=-1)
        if self.sparse and self.shared:
            if (width := fields["sparse"].width) > np.iinfo(stacked["sparse"].dtype).max:
                raise ValueError(f"{width:,} ids are too many for {stacked['sparse'].dtype}")
            stacked["sparse"] += np.array(fields["sparse"].offsets, stacked["sparse"].dtype)
        return stacked | {name: chunk[name] for name in self.apart if name in chunk}

    def _label(self, column: Column) -> Column:
        if not isinstance(column, np.ndarray) or column.dtype.kind not in "biuf":
            raise ValueError(f'the label "{self.label}" must hold numbers')
        return column.astype(np.float32)
