"""Negative sampling: for each row, values that its user has not seen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline.columns.chunks import Schema, schema_of
from feedline.columns.coercion import to_chunk
from feedline.columns.column import ColumnType, flat_values, row_count
from feedline.dataset import Dataset, table_of
from feedline.layouts.limit import MAX_OUTPUT_BYTES, too_large
from feedline.order.base import column_name
from feedline.runtime.arguments import boolean, is_finite, whole_number
from feedline.runtime.errors import UnknownColumn, WrongArgument
from feedline.sampling.base import BuiltInTransform, row_stream, with_new
from feedline.sampling.population import Population
from feedline.sampling.positives import Positives, check_ids, shaped_like
from feedline.tables.keys import check_comparable
from feedline.tables.lookup import shown
from feedline.tables.names import as_argument, column_names


def negatives(
    log: Dataset,
    column: str,
    count: int,
    *,
    unseen_by: str | Sequence[str] | None = None,
    power: float = 0,
    distinct: bool = False,
    fixed: bool = False,
    log_q: bool = False,
    into: str = "negatives",
) -> BuiltInTransform:
    """Make a Loader's transform that draws negative samples for each row.

    No negative is the row's own value, or a Vocabulary's id for padding, missing or unknown. Draws
    are exact, and stay quick for a user who has seen almost everything. If too few values are left,
    the batch raises an error that names the user.

    The draws depend on the Loader's seed, the epoch and the row's place in it alone, and are the
    same on every machine and in every release. So a row keeps them after a resume, and under
    another `batch_size` or `world_size`, unless `by_length` then moves the row. After a transform
    that changed the number of rows, they follow the batch's generator.

    Args:
        log: The events to draw from. They are read once. The transform keeps 4 bytes for each
            distinct pair of a user and a value, or 12 with a `power`, and the distinct users and
            values.
        column: The column to draw values of. It holds whole numbers, so encode text first. Where it
            is ragged in the batch, as after `group_by`, each entry gets `count` negatives, which
            avoid that entry's value.
        count: How many negatives a row gets. With `log_q` it may be 0, for in-batch negatives,
            which come by popularity: pass `power=1`.
        unseen_by: One or more columns that name the user, whose values in `log` are not drawn
            either. A user who is not in `log`, or a row without one, has seen nothing.
        power: Values are drawn in proportion to their frequency in `log` to this power: 0 is
            uniform, 1 is by popularity, and 0.75 is word2vec's choice.
        distinct: True forbids repeats among the `count`: each is drawn from the values still left.
        fixed: True gives a row the same negatives in every epoch and order, as validation wants.
            They then follow the seed and the row's number in the Loader's data, so no earlier
            transform may change the number of rows.
        log_q: True adds the float32 columns `{into}_log_q` and `{column}_log_q`: the logarithm of
            the chance that one draw from all of the log's values gives that value. Subtract them
            from the logits of a sampled softmax. A value that `log` lacks counts as seen once. It
            does not go with `distinct`.
        into: The new column's name.

    Returns:
        A transform that adds `into` [rows, count] in the dtype of `log[column]`, or for a ragged
        column a `Ragged` of [entries, count].

    Examples:
        >>> import feedline as fl
        >>> log = fl.Dataset.from_arrays({"user": [1, 1, 2, 2], "item": [10, 11, 11, 12]})
        >>> unseen = fl.negatives(log, "item", 2, unseen_by="user")
        >>> next(iter(fl.Loader(log, 4, transform=unseen)))["negatives"].tolist()
        [[12, 12], [12, 12], [10, 10], [10, 10]]
    """
    table = table_of(log)
    distinct, fixed = boolean("distinct", distinct), boolean("fixed", fixed)
    log_q = boolean("log_q", log_q)
    count = whole_number("count", count, least=0 if log_q else 1, most=2**40)
    if log_q and distinct:
        raise WrongArgument(
            "log_q is the chance of an independent draw, which those of distinct=True are not. "
            "Leave one of the two out."
        )
    if not is_finite(power):
        raise WrongArgument(f"power must be a finite number, such as 0 or 0.75, not {power!r}")
    if not isinstance(into, str):
        raise WrongArgument(f"into must be the name of the new column, not {into!r}")
    by = () if unseen_by is None else column_names(table, unseen_by, "unseen_by")
    reads = table.known([column_name(column), *by])
    check_ids(column, table.schema[column].dtype)
    population = Population(table, column, by, float(power))
    kinds = {name: table.schema[name] for name in reads}
    return Negatives(population, reads, column, by, kinds, count, distinct, fixed, log_q, into)


@dataclass(frozen=True, eq=False)
class Negatives(BuiltInTransform):
    """The transform that `negatives` returns."""

    population: Population
    reads: tuple[str, ...]
    column: str
    unseen_by: tuple[str, ...]
    log_schema: Schema
    count: int
    distinct: bool
    fixed: bool
    log_q: bool
    into: str

    def adds(self, schema: Schema) -> Schema:
        for name in self.reads:
            if name not in schema:
                raise UnknownColumn(name, schema)
        if self.into in schema:
            raise ValueError(f'there is a column "{self.into}" already. Pass another into=.')
        check_ids(self.column, schema[self.column].dtype)
        for name, kind in self.log_schema.items():
            check_comparable(name, schema[name], name, kind)
        shape = (*schema[self.column].shape, self.count)
        added = {self.into: replace(self.log_schema[self.column], shape=shape)}
        if self.log_q:
            added[f"{self.into}_log_q"] = ColumnType(np.dtype(np.float32), shape)
            added[f"{self.column}_log_q"] = ColumnType(np.dtype(np.float32), shape[:-1])
        return added

    def __call__(self, columns: Mapping[str, Any], rng: Any) -> dict[str, Any]:
        for name in self.reads:
            if name not in columns:
                raise UnknownColumn(name, columns)
        own = {name: columns[name] for name in (*self.reads, self.into) if name in columns}
        if not all(isinstance(column, np.ndarray) and column.ndim for column in own.values()):
            own = to_chunk(own)
        self.adds(schema_of(own))
        key, places, rows = row_stream(rng, row_count(own[self.column]), fixed=self.fixed)
        batch = Positives(own, self.column, self.unseen_by, rows)
        shape = len(batch.ids), self.count
        if (size := 8 * math.prod(shape)) > MAX_OUTPUT_BYTES:
            raise too_large(f"with count={self.count}", shape, size, "Draw fewer negatives")
        drawn = np.empty(shape, np.int64)
        if (entry := self.population.draw(batch, key, places, self.distinct, drawn)) >= 0:
            raise self._too_few(batch, entry)
        dtype = self.log_schema[self.column].dtype
        new = {self.into: shaped_like(own[self.column], drawn.astype(dtype, copy=False))}
        if self.log_q:
            for name, ids in (self.into, drawn), (self.column, batch.ids):
                new[f"{name}_log_q"] = shaped_like(own[self.column], self.population.log_q(ids))
            self._refuse_other_log_q(columns, new)
        return with_new(columns, new)

    def _refuse_other_log_q(self, columns: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        name = f"{self.column}_log_q"
        if name not in columns:
            return
        if not np.array_equal(flat_values(columns[name]), flat_values(new[name])):
            raise ValueError(
                f'there is a column "{name}" already, with other chances. Of negatives that are '
                "drawn in different ways, give only one kind log_q=True."
            )

    def _too_few(self, batch: Positives, entry: int) -> ValueError:
        group = self.population.groups_of(batch)[entry]
        left = self.population.left_for(group, batch.ids[entry])
        who, why = f"row {batch.row_of(entry)}", "without its own value"
        if group >= 0:
            user = ", ".join(shown(keys, group) for keys in self.population.users)
            who, why = f"{as_argument(self.unseen_by)} {user} in {who}", "after those seen"
        values = f'of the {len(self.population.ids):,} values of "{self.column}"'
        if left:
            return ValueError(
                f"{who} needs {self.count:,} distinct negatives, but {why} there are only {left:,} "
                f"{values}. Lower count, or pass distinct=False."
            )
        return ValueError(
            f"{who} can get no negative: {why}, none {values} is left. Leave such rows out with "
            "filter, or draw from a log with more values."
        )
