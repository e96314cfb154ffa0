"""The Loader."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, Self

from feedline.dataset import Dataset, table_of
from feedline.frameworks import hand_over
from feedline.frameworks.base import Batch, HandOver
from feedline.layouts.base import Outputs
from feedline.loader import state
from feedline.loader.cursor import Cursor, Pass
from feedline.loader.pace import Pace
from feedline.loader.prefetch import Prefetch
from feedline.loader.ranks import checked_ranks, refuse_dataloader_worker, refuse_hidden_ranks
from feedline.loader.recipe import Recipe, Transform
from feedline.order.base import Arrangement, Order
from feedline.order.plain import InFileOrder, Shuffled
from feedline.order.steps import TAILS, Dealing, unit_count
from feedline.runtime.arguments import checked_seed, one_of, whole_number
from feedline.runtime.errors import NoSuchRow
from feedline.tables.base import Table


class Loader:
    """Batches of a Dataset. A pass is one epoch, and the next pass has a new order.

    A batch is a dict, and owns writable memory that later batches never touch.

    - `batch_size` is the rows for each rank; None with `by_length(budget=...)`.
    - `order` is `by_length`, `sample`, `downsample` or `by_block`, which all shuffle by `seed`.
      Without one, rows come in file order unless `shuffle` is true.
    - `transform(columns, rng)` returns the columns that `outputs` then lays out. `outputs` maps
      each key of a batch to a column's name or a layout; by default a batch has every column.
    - `tail` says what happens to the rows that fill no step: "keep", "drop" or "pad".
    - `to` is "numpy", "torch" or "jax", and `device` is one of that framework.
    - `prefetch` is the tasks under way in threads; a task is one batch, or several small ones.
      With 0, each batch is made in the caller when it is asked for.

    >>> data = Dataset.from_arrays({"x": range(5)})
    >>> loader = Loader(data, 2)
    >>> [batch["x"].tolist() for batch in loader], loader.epoch
    ([[0, 1], [2, 3], [4]], 1)
    """

    def __init__(
        self,
        data: Dataset,
        batch_size: int | None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        order: Order | None = None,
        transform: Transform | None = None,
        outputs: Outputs | None = None,
        tail: str = "keep",
        rank: int | None = None,
        world_size: int | None = None,
        to: str = "numpy",
        device: Any = None,
        prefetch: int = 2,
    ) -> None:
        table = table_of(data)
        ranks, tail = checked_ranks(rank, world_size), one_of("tail", tail, TAILS)
        seed = checked_seed(seed)
        self._world_size_given = world_size is not None
        self._depth = whole_number("prefetch", prefetch)
        self._hand_over = hand_over(to, device)
        self._to_cpu_tensors = to != "jax" and device is None
        arrangement = _arrange(table, order, shuffle)
        dealing = Dealing(_units_each(batch_size, arrangement), *ranks, tail)
        self._recipe = Recipe(table, arrangement, dealing, transform, outputs)
        self._cursor = Cursor(self._recipe, seed)
        self._length = self._recipe.steps(self._cursor.position).count
        if self._length == 0:
            units = "rows" if batch_size else "batches"
            raise ValueError(
                f'tail="drop" leaves no step: a step takes {dealing.global_batch} {units}, but an '
                f'epoch has {unit_count(arrangement)}. Take smaller steps, or pass tail="keep" '
                'or tail="pad".'
            )
        self._pace = Pace()
        self._prefetch: Prefetch | None = None
        self._closings = 0

    @property
    def epoch(self) -> int:
        """The current epoch, from 0. It rises when an epoch's last batch is delivered."""
        return self._cursor.position.epoch

    @property
    def step(self) -> int:
        """The steps of the current epoch that are done, counted in this loader's step size."""
        return -(-self._cursor.position.units // self._recipe.dealing.global_batch)

    def __len__(self) -> int:
        """The steps of an unbroken epoch, the same on every rank and in every epoch."""
        return self._length

    def __repr__(self) -> str:
        return f"Loader(epoch {self.epoch}, step {self.step} of {len(self):,})"

    def batch(self, epoch: int, step: int) -> Batch:
        """What an unbroken `epoch` gives at `step`. Pure and thread-safe: nothing moves."""
        return self._hand_over(self._numpy_batch(epoch, step))

    def __iter__(self) -> Iterator[Batch]:
        """A pass over the rest of the epoch.

        After an abandoned pass it is over the next epoch, unless that pass gave one batch at
        most: a look at `next(iter(loader))` is undone.
        """
        return self._iterate(self._hand_over)

    def epochs(self, count: int) -> Iterator[int]:
        """The epochs below `count` that are unfinished: a resumed job trains no longer for it.

        >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
        >>> loader.set_epoch(1)
        >>> [(epoch, sum(1 for _ in loader)) for epoch in loader.epochs(3)]
        [(1, 3), (2, 3)]
        """
        return self._cursor.epochs(whole_number("the number of epochs", count))

    def repeat(self) -> Iterator[Batch]:
        """Batches of one epoch after another, until `close` is called."""
        closings = self._closings
        while self._closings == closings:
            yield from self

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of `epoch`, or keep the position if it is the current one."""
        self._cursor.set_epoch(whole_number("epoch", epoch, most=state.LAST_EPOCH))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as JSON values. All ranks give the same."""
        return state.to_state(self._cursor.position, self._fingerprint)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on at the next row, with the state's seed, also on other ranks or batch sizes.

        A state from other data or another order is a ValueError.
        """
        units = unit_count(self._recipe.arrangement)
        self._cursor.move_to(state.from_state(state_dict, self._fingerprint, units))

    def as_dataloader(self, *, num_workers: int = 0, **options: Any) -> Any:
        """A `torch.utils.data.DataLoader` of the same batches as tensors, for tools that want one.

        It moves this loader, and has its `state_dict` and `load_state_dict`. `options` such as
        `pin_memory` go to the DataLoader. The batches are already this rank's share.
        """
        from feedline.loader.adapters.for_torch import as_dataloader

        return as_dataloader(self, num_workers, options)

    def as_tf_dataset(self) -> Any:
        """A `tf.data.Dataset` of the same batches. Each iteration is a pass over this loader.

        A `Ragged` becomes a `tf.RaggedTensor`, and `coo` and `csr` give a `tf.SparseTensor`.
        """
        from feedline.loader.adapters.for_tensorflow import as_tf_dataset

        return as_tf_dataset(self)

    def as_keras_dataset(
        self, *, x: str | Sequence[str] | None = None, y: str | None = "label", **options: Any
    ) -> Any:
        """A `keras.utils.PyDataset` of `(inputs, batch[y], weights)`, with a new order each epoch.

        The inputs are `batch[x]`, a tuple for several keys, or by default a dict of all other
        keys. The weights are `sample_weight` times `valid`, and are left out if a batch has
        neither. With `y=None` there are only inputs. `options` go to the PyDataset.
        """
        from feedline.loader.adapters.for_keras import KerasBatches

        return KerasBatches(self, x, y, options)

    def close(self) -> None:
        """End the running pass and its threads. The loader can be iterated again."""
        self._closings += 1
        self._end_pass()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """The data (a store as its path), the options and the position, but no thread."""
        return self.__dict__ | {"_prefetch": None}

    @cached_property
    def _fingerprint(self) -> str:
        return state.fingerprint(self._recipe.table, self._recipe.arrangement)

    def _numpy_batch(self, epoch: int, step: int) -> Batch:
        epoch = whole_number("epoch", epoch, most=state.LAST_EPOCH)
        if whole_number("step", step) >= len(self):
            raise NoSuchRow(f"there is no step {step}: an epoch has steps 0 to {len(self) - 1}")
        start = self._recipe.start_of(self._cursor.seed, epoch)
        return self._recipe.batch(self._recipe.steps(start), int(step))

    def _begin(self) -> Pass:
        refuse_dataloader_worker()
        if not self._world_size_given:
            refuse_hidden_ranks()  # The process group may be younger than the loader.
        self._end_pass()
        return self._cursor.begin()

    def _end_pass(self) -> None:
        prefetch, self._prefetch = self._prefetch, None
        if prefetch is not None:
            prefetch.close()

    def _iterate(self, hand: HandOver) -> Iterator[Batch]:
        current = self._begin()
        self._prefetch = Prefetch(self._recipe, current.steps, hand.send, self._depth, self._pace)
        return self._deliver(current, self._prefetch, hand.receive)

    def _deliver(
        self, current: Pass, prefetch: Prefetch, receive: Callable[[Any], Batch]
    ) -> Iterator[Batch]:
        with closing(prefetch):
            for batches, error, _ in prefetch.groups():
                while batches and self._cursor.latest is current and self._prefetch is prefetch:
                    batch = receive(batches.popleft())
                    current.delivered += 1
                    yield batch
                if batches:
                    break
                if error:
                    raise error
        self._cursor.refuse_overtaken(current)


def _arrange(table: Table, order: Order | None, shuffle: bool) -> Arrangement:
    if shuffle not in (True, False):
        raise ValueError(f"shuffle must be True or False, not {shuffle!r}")
    if table.rows == 0:
        raise ValueError("the data has no rows, so an epoch would have no steps")
    if order is None:
        return (Shuffled if shuffle else InFileOrder)(table.rows)
    if not isinstance(order, Order):
        raise ValueError(
            "order must be what fl.by_length(...), fl.sample(...), fl.downsample(...) or "
            f"fl.by_block(...) returns, not {order!r}. For a sequence of your own, use data.take."
        )
    return order.arrange(table)


def _units_each(batch_size: int | None, arrangement: Arrangement) -> int:
    if arrangement.batch_edges is None:
        return whole_number("batch_size", batch_size, least=1, most=2**40)
    if batch_size is not None:
        raise ValueError("a budget decides the rows of each batch, so pass batch_size=None")
    return 1
