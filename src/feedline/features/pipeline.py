"""Steps that are fitted together, saved together, and applied in their order."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from types import MappingProxyType
from typing import Any, Self

from feedline.columns.chunks import Chunk, Schema, schema_of
from feedline.columns.coercion import to_chunk
from feedline.dataset import Dataset, stored, table_of
from feedline.features.base import Step
from feedline.features.fitting import Fit, Fitting
from feedline.features.saving import load_pipeline, save_pipeline
from feedline.features.transformed import Transformed, small_pieces
from feedline.fields import Fields
from feedline.layouts.base import Columns
from feedline.runtime.errors import WrongArgument
from feedline.runtime.threads import map_in_order, thread_count
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location, folder_at


class Pipeline:
    """A list of `steps` that each replace one column. Once fitted, it is thread-safe.

    >>> import feedline as fl
    >>> from feedline.features import Log1p, Vocabulary
    >>> train = fl.Dataset.from_arrays({"views": [0, 9], "tags": [["a", "b"], ["b"]]})
    >>> pipeline = Pipeline([Log1p("views"), Vocabulary("tags")]).fit(train)
    >>> pipeline.transform(train)
    Dataset(2 rows; views: float32, tags: int64[*])
    >>> pipeline.fields["tags"].width
    5
    """

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = tuple(steps) if isinstance(steps, Iterable) else ()
        if not self._steps or not all(isinstance(step, Step) for step in self._steps):
            raise WrongArgument(
                f'a Pipeline takes a list of steps, as in [Vocabulary("site")], not {steps!r}'
            )
        self._fit: Fit | None = None

    def fit(self, data: Dataset, *, threads: int | None = None) -> Self:
        """Learn from `data` in one streaming pass, forgetting any earlier fit, and return self.

        Only a step that learns from the output of another that learns needs a further pass.
        `threads` is by default all cores.
        """
        table, threads = table_of(data), thread_count(threads)
        fitting = Fitting(self._steps, table.schema)
        while fitting.columns:
            if not table.rows:
                raise ValueError("there are no rows to fit on")
            with closing(small_pieces("Fitting", data, 0, fitting.columns)) as pieces:
                for _ in map_in_order(fitting.add, (piece.chunk for piece in pieces), threads):
                    pass
            fitting = Fitting(self._steps, table.schema, fitting.finish(threads))
        self._fit = Fit(fitting.finish(threads))
        return self

    def transform(
        self,
        data: Dataset,
        *,
        dest: Location | None = None,
        overwrite: bool = False,
        threads: int | None = None,
    ) -> Dataset:
        """`data` with the steps applied: in memory, or streamed into a new store at `dest`.

        `overwrite` replaces a store that is there. `threads` is by default all cores.
        """
        fit = self._fit_for(table_of(data).schema)
        rows = Transformed(partial(small_pieces, "Transforming", data), fit, thread_count(threads))
        if dest is None:
            return data._with(rows.collect()[0])
        return stored(build_store(rows, dest, if_exists_from(overwrite, False)).store)

    def __call__(self, columns: Mapping[str, Any], rng: object = None) -> dict[str, Any]:
        """New columns for a few rows, as a Loader's `transform` or at serving time.

        `columns` is what `Dataset.from_arrays` takes, and is left as it is.
        """
        if not isinstance(columns, Mapping):
            raise WrongArgument(
                f"expected a dict of columns, found {type(columns).__name__}. For a Dataset, use "
                "transform(data)."
            )
        chunk = columns if isinstance(columns, Columns) else to_chunk(columns)
        if self._fit is None:
            self._refuse_unclear_lists(columns, chunk)
        changed = (self._fit or self._fit_for(schema_of(chunk)))(chunk)
        return Columns(changed, chunk.rows, chunk.valid) if isinstance(chunk, Columns) else changed

    @property
    def fields(self) -> Mapping[str, Fields]:
        """For each column that the steps turn into ids, its fields and their sizes."""
        return MappingProxyType(self._fitted().fields)

    def save(self, folder: Location) -> None:
        """Write `pipeline.json` and each vocabulary to `folder`, whole or not at all."""
        save_pipeline(folder_at(folder), self._fitted())

    @classmethod
    def load(cls, folder: Location) -> Self:
        """What `save` or `feedline prepare` wrote to `folder`. Nothing is unpickled."""
        fit = load_pipeline(folder_at(folder))
        pipeline = cls([fitted.step for fitted in fit.steps])
        pipeline._fit = fit
        return pipeline

    def __repr__(self) -> str:
        return f"Pipeline({list(self._steps)}{', fitted' if self._fit else ''})"

    def _fitted(self) -> Fit:
        if self._fit is None:
            raise ValueError("this pipeline is not fitted. Call fit(train) first.")
        return self._fit

    def _refuse_unclear_lists(self, given: Mapping[str, Any], chunk: Chunk) -> None:
        """Or one request's list would get other ids than the same list among longer ones."""
        for name in (step.column for step in self._steps if step._tells_fields_apart):
            if isinstance(given.get(name), list | tuple) and getattr(chunk[name], "ndim", 1) > 1:
                raise ValueError(
                    f'the lists of "{name}" are all of one length, so they may be fields or ragged '
                    "rows, which get other ids. Call fit(train) first, or pass an array for fields "
                    "and an fl.Ragged for ragged rows."
                )

    def _fit_for(self, schema: Schema) -> Fit:
        """Steps that learn nothing from rows need no call of `fit`."""
        if self._fit is None and not (fitting := Fitting(self._steps, schema)).columns:
            return Fit(fitting.finish(1))
        return self._fitted()
