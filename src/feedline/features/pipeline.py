"""Steps that are fitted together, saved together, and applied in their order."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from types import MappingProxyType
from typing import NoReturn, Self

import pyarrow as pa

from feedline.columns.chunks import Chunk, Schema, empty_chunk, schema_of
from feedline.columns.coercion import to_chunk
from feedline.columns.column import Int64Array
from feedline.dataset import Dataset, rows_of, stored, table_of
from feedline.features.aligning import align
from feedline.features.appending import check_append
from feedline.features.base import Step
from feedline.features.decoding import id_range
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitting import FitPass, fit_steps, update_steps
from feedline.features.ids import IdStep
from feedline.features.requests import RequestServer, request_columns
from feedline.features.saving import load_pipeline, save_pipeline
from feedline.features.transformed import Transformed, small_pieces
from feedline.fields import Fields
from feedline.layouts.base import Columns
from feedline.runtime.errors import WrongArgument
from feedline.runtime.threads import map_in_order, thread_count
from feedline.sampling.base import TypedTransform
from feedline.store.building import build_store
from feedline.store.claim import if_exists_from
from feedline.store.location import Location, folder_at
from feedline.tables.writes import copy_writes


class Pipeline(TypedTransform):
    """A list of steps that are fitted together, saved together and applied in their order.

    Once fitted, it is thread-safe. Call it on a request, or pass it to a `Loader` as `transform`,
    which applies it to each batch, text columns included.

    Steps that learn nothing from rows can be applied without `fit`. Only a fit tells whether `[[7,
    9]]` is two fields or one ragged row, so without one `Hash` and `shared=True` refuse such lists.

    Args:
        steps: The steps, each of which replaces or adds columns.

    Examples:
        >>> import feedline as fl
        >>> from feedline.features import Log1p, Vocabulary
        >>> train = fl.Dataset.from_arrays({"views": [0, 9], "tags": [["a", "b"], ["b"]]})
        >>> pipeline = Pipeline([Log1p("views"), Vocabulary("tags")]).fit(train)
        >>> pipeline.transform(train)
        Dataset(2 rows; views: float32, tags: int64[*])
        >>> pipeline.fields["tags"].width
        5
    """

    _server: RequestServer | None = None

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = tuple(steps) if isinstance(steps, Iterable) else ()
        if not self._steps or not all(isinstance(step, Step) for step in self._steps):
            raise WrongArgument(
                f'a Pipeline takes a list of steps, as in [Vocabulary("site")], not {steps!r}'
            )
        self._fit: FittedPipeline | None = None

    def fit(self, data: Dataset, *, threads: int | None = None) -> Self:
        """Learn from the rows of `data`, and forget any earlier fit.

        It streams over the rows once. Only a step that learns from the output of another that
        learns needs a further pass. The result depends neither on the threads nor on the order of
        the rows.

        Args:
            data: The training rows.
            threads: How many threads work. By default, one for each core.

        Returns:
            This pipeline.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> pipeline.fields["site"].sizes
            (5,)
        """
        count, schema = thread_count(threads), table_of(data).schema

        def add_rows(fitting: FitPass) -> None:
            if not len(data):
                raise ValueError("there are no rows to fit on")
            _add_rows(data, count, fitting)

        fit = fit_steps(self._steps, schema, add_rows, count)
        fit.build_tables(count)
        fit(empty_chunk(schema))  # options that do not suit a column show now
        self._fit = fit
        return self

    def update(self, data: Dataset, *, threads: int | None = None) -> Self:
        """Add the counts of new rows to the vocabularies, without changing any id.

        Values that reach `min_count` within `data` get the next ids, by falling count, up to
        `max_size`. The counts of rarer values are not kept for the next update. Scalers and buckets
        stay as they were fitted. A vocabulary with `shared=True` on several fields is refused,
        since a new value would shift the later fields.

        Args:
            data: The new rows.
            threads: How many threads work. By default, one for each core.

        Returns:
            This pipeline.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> monday = fl.Dataset.from_arrays({"item": [7, 9]})
            >>> tuesday = fl.Dataset.from_arrays({"item": [5, 5, 9]})
            >>> pipeline = Pipeline([Vocabulary("item")]).fit(monday).update(tuesday)
            >>> pipeline({"item": [7, 9, 5]})["item"].tolist()
            [3, 4, 5]
        """
        count, schema = thread_count(threads), table_of(data).schema
        self._fit = update_steps(self._fitted(), schema, partial(_add_rows, data, count), count)
        return self

    def transform(
        self,
        data: Dataset,
        *,
        dest: Location | None = None,
        overwrite: bool = False,
        append: bool = False,
        threads: int | None = None,
    ) -> Dataset:
        """Apply the steps to a dataset, in memory or streamed into a store.

        Args:
            data: Rows with the columns that the steps take.
            dest: The folder or URL of a store to write. Without it, the result is in memory.
            overwrite: Whether to replace a store that is at `dest`.
            append: Whether to add to that store. Its ids must be those of this fit, before or after
                any updates.
            threads: How many threads work. By default, one for each core.

        Returns:
            The transformed rows. After an append, all rows of the store.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> pipeline.transform(train)["site"].tolist()
            [3, 4, 3]
        """
        table, if_exists = table_of(data), if_exists_from(overwrite, append)
        fit, pieces = self._fit_for(table.schema), partial(small_pieces, "Transforming", data)
        rows = Transformed(pieces, table.schema, rows_of(data).origin(), fit, thread_count(threads))
        rows.appended_at, rows.sorted = table.appended_at, rows_of(data).sorted
        if dest is None:
            if append:
                raise WrongArgument("append=True needs dest=, the store to add to")
            result, _ = rows.collect()
            copy_writes(table, result)
            return data._with(result)
        if append:
            check_append(fit, folder_at(dest))
        return stored(build_store(rows, dest, if_exists).store)

    def __call__(self, columns: object, rng: object = None) -> Chunk:
        """Apply the steps to a request at serving time, or to a batch of a `Loader`.

        None is a missing value, or an empty row where the fit saw a ragged column.

        Args:
            columns: A dict of arrays or lists, a list of dicts, or a table of pandas, Polars or
                Arrow. It is left as it is.
            rng: Unused. A `Loader` passes one to each transform.

        Returns:
            A new dict of columns, as a layout takes them.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> pipeline([{"site": "a"}, {"site": None}])["site"].tolist()
            [4, 1]
        """
        fit, server = self._fit, self._server
        if isinstance(columns, Columns):
            changed = (fit or self._fit_for(columns._schema))(columns)
            if isinstance(changed, Columns):
                return changed
            return Columns(changed, columns.rows, columns.valid)
        if fit is None:
            chunk = to_chunk(given := request_columns(columns))
            self._refuse_unclear_lists(given, chunk)
            return self._fit_for(schema_of(chunk))(chunk)
        if server is None or server.fit is not fit:
            server = self._server = RequestServer(fit)
        return server(columns)

    def decode(self, column: str, ids: object, *, field: int | str | None = None) -> pa.Array:
        """Turn a vocabulary's ids back into its values.

        Args:
            column: The name of a column of ids, or of a field of `sparse` in a prepared folder.
            ids: Ids in lists, an array, a tensor or a `Ragged`. With `shared=True` they have their
                offsets.
            field: For a column [rows, k], the number or name of a field. With `shared=True` it may
                be left out.

        Returns:
            An Arrow array in the shape of `ids`, with null for padding, missing and unknown.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> pipeline.decode("site", [[3, 4], [2, 3]]).to_pylist()
            [['b', 'a'], [None, 'b']]
        """
        return id_range(self._fitted(), column, field).decode(ids)

    def counts(self, column: str, *, field: int | str | None = None) -> Int64Array:
        """Tell how often the fit and its updates saw each id of a vocabulary.

        Args:
            column: The name of a column of ids.
            field: For a column [rows, k], the number or name of a field. With `shared=True` it may
                be left out.

        Returns:
            int64 [ids], from the field's first id on, or for all fields of a shared column.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> pipeline.counts("site").tolist()
            [0, 0, 0, 2, 1]
        """
        return id_range(self._fitted(), column, field).counts()

    def align(self, column: str, table: Dataset, *, key: str | None = None) -> Dataset:
        """Put a side table in the order of a vocabulary's ids, as an item tower needs it.

        The reserved ids, and ids whose value `table` lacks, get zeros or empty rows. After an
        update, call it again for the new ids.

        Args:
            column: The name of a column of ids that has one field.
            table: The side table, with each raw value at most once.
            key: Its column of raw values. By default, the one named like `column`.

        Returns:
            The other columns of `table`, with row i for id i.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> log = fl.Dataset.from_arrays({"item": ["b", "a", "b"]})
            >>> items = fl.Dataset.from_arrays({"item": ["a", "b", "c"], "price": [10, 20, 30]})
            >>> Pipeline([Vocabulary("item")]).fit(log).align("item", items)["price"].tolist()
            [0, 0, 0, 20, 10]
        """
        return align(self._fitted(), column, table, key)

    def select(self, *columns: str) -> Self:
        """Give the fitted steps of some columns alone, for a side table or a request.

        From a prepared folder's pipeline, the columns do not come stacked. A field of `sparse`
        that `--shared` shifts is refused, since its ids would differ from those in the stores.

        Args:
            *columns: The names of columns that steps read or write.

        Returns:
            A new pipeline. Later updates of either do not reach the other.

        Examples:
            >>> import feedline as fl
            >>> from feedline.features import Log1p, Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["a"], "views": [9]})
            >>> pipeline = Pipeline([Vocabulary("site"), Log1p("views")]).fit(train)
            >>> pipeline.select("site")({"site": ["a"]})
            {'site': array([3])}
        """
        if not columns or not all(isinstance(name, str) for name in columns):
            raise WrongArgument(
                f'select takes names of columns, as in select("item"), not {columns}'
            )
        selected = self._fitted().select(columns)
        self._fitted().check_unshifted(selected.outputs)
        return self._of(selected)

    @property
    def fields(self) -> Mapping[str, Fields]:
        """This maps each column of ids that the steps write to its `Fields` and their sizes."""
        return MappingProxyType(self._fitted().fields)

    def save(self, folder: Location) -> None:
        """Write `pipeline.json` and each vocabulary to a folder, whole or not at all.

        It replaces an earlier pipeline there, but never that of a prepared folder.

        Args:
            folder: A path or an fsspec URL.

        Examples:
            >>> import tempfile
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     pipeline.save(folder)
            ...     Pipeline.load(folder)({"site": ["a"]})
            {'site': array([4])}
        """
        save_pipeline(folder_at(folder), self._fitted())

    @classmethod
    def load(cls, folder: Location) -> Self:
        """Read a pipeline that `save` or `feedline prepare` wrote, in any release.

        Nothing is unpickled. A damaged or newer pipeline raises `fl.StoreError`.

        Args:
            folder: A path or an fsspec URL. For a prepared folder, its subfolder `pipeline`.

        Returns:
            The fitted pipeline.

        Examples:
            >>> import tempfile
            >>> import feedline as fl
            >>> from feedline.features import Vocabulary
            >>> train = fl.Dataset.from_arrays({"site": ["b", "a", "b"]})
            >>> pipeline = Pipeline([Vocabulary("site")]).fit(train)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     pipeline.save(folder)
            ...     Pipeline.load(folder)({"site": ["a"]})
            {'site': array([4])}
        """
        return cls._of(load_pipeline(folder_at(folder)))

    @classmethod
    def _of(cls, fit: FittedPipeline) -> Self:
        pipeline = cls([fitted.step for fitted in fit.steps])
        pipeline._fit = fit
        return pipeline

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_server"}

    def __repr__(self) -> str:
        return f"Pipeline({list(self._steps)}{', fitted' if self._fit else ''})"

    def _fitted(self) -> FittedPipeline:
        return self._fit or self._refuse_unfitted()

    def _refuse_unclear_lists(self, given: Mapping[str, object], chunk: Chunk) -> None:
        """Without a fit, a list would get other ids by itself than among longer ones."""
        apart = (
            step for step in self._steps if isinstance(step, IdStep) and step._tells_fields_apart
        )
        for name in (step._inputs[0] for step in apart):
            if isinstance(given.get(name), list | tuple) and getattr(chunk[name], "ndim", 1) > 1:
                raise ValueError(
                    f'the lists of "{name}" are all of one length, so they may be fields or ragged '
                    "rows, which get other ids. Call fit(train) first, or pass an array for fields "
                    "and an fl.Ragged for ragged rows."
                )

    def _schema_for(self, schema: Schema) -> Schema:
        return self._fit_for(schema).schema_for(schema)

    def _fit_for(self, schema: Schema) -> FittedPipeline:
        """The fit, or one made now if the steps learn nothing from rows."""
        return self._fit or fit_steps(self._steps, schema, self._refuse_unfitted)

    def _refuse_unfitted(self, _: object = None) -> NoReturn:
        raise ValueError("this pipeline is not fitted. Call fit(train) first.")


def _add_rows(data: Dataset, threads: int, fitting: FitPass) -> None:
    with closing(small_pieces("Fitting", data, 0, fitting.columns)) as pieces:
        for _ in map_in_order(fitting.add, (piece.chunk for piece in pieces), threads):
            pass
