"""The public Loader, which checks its arguments and leaves the work to a BatchSource."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from feedline.dataset import Dataset, table_of
from feedline.frameworks import hand_over
from feedline.frameworks.base import Batch
from feedline.layouts.base import Outputs
from feedline.loader.batch_maker import BatchMaker
from feedline.loader.parallelism import Parallelism
from feedline.loader.ranks import checked_ranks, refuse_unequal_shapes
from feedline.loader.source import BatchSource
from feedline.loader.transforms import Transform, checked_transforms
from feedline.order.base import EpochOrder, Order
from feedline.order.plain import InFileOrder, Shuffled
from feedline.order.steps import TAILS, RankSplit
from feedline.runtime.arguments import boolean, checked_seed, one_of, whole_number
from feedline.runtime.errors import WrongArgument
from feedline.runtime.extras import import_extra
from feedline.tables.base import Table

if TYPE_CHECKING:
    import keras
    import tensorflow as tf
    from torch.utils.data import DataLoader

# What Lightning and Hugging Face's Trainer look for on any loader, to resume it.
DATALOADER_PARTS = ("sampler", "batch_sampler", "dataset", "collate_fn", "prefetch_factor")


class Loader:
    """An iterable of batches of the Dataset `data`. Each pass is one epoch, with its own order.

    A batch is a dict, and owns writable memory that later batches never touch.

    - `batch_size` is the number of rows for each rank; None with `by_length(budget=...)`.
    - `order` is `by_length`, `sample`, `downsample`, `mix` or `by_block`, which all shuffle by
      `seed`. Without one, rows come in file order unless `shuffle` is true.
    - `transform(columns, rng)` returns the columns that `outputs` then lays out; a list of
      transforms is applied in order. `outputs` maps each key of a batch to a column's name or a
      layout; by default a batch has every column.
    - `rank` is this process's number among the `world_size` that share the rows, as in DDP.
    - `tail` says what happens to the rows that fill no step: "keep", "drop" or "pad".
    - `to` is "numpy", "torch" or "jax", and `device` one of that framework, or a JAX sharding.
    - `threads` make the batches, which never depend on them. By default they are as many as the
      batches keep busy, up to this rank's share of the machine's cores.
    - `prefetch` is how many tasks are under way, by default one a thread and at least two. A task
      is one batch, or several small ones. With 0, each batch is made in the caller when asked for.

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
        transform: Transform | Sequence[Transform] | None = None,
        outputs: Outputs | None = None,
        tail: str = "keep",
        rank: int | None = None,
        world_size: int | None = None,
        to: str = "numpy",
        device: object = None,
        prefetch: int | None = None,
        threads: int | None = None,
    ) -> None:
        table = table_of(data)
        ranks, tail = checked_ranks(rank, world_size), one_of("tail", tail, TAILS)
        seed = checked_seed(seed)
        parallelism = Parallelism(threads, prefetch)
        hand = hand_over(to, device, ranks[1])
        epoch_order = _epoch_order(table, order, shuffle)
        split = RankSplit(_units_per_rank(batch_size, epoch_order), *ranks, tail)
        maker = BatchMaker(table, epoch_order, split, checked_transforms(transform), outputs)
        self._source = BatchSource(maker, seed, hand, parallelism, world_size is not None)
        if hand.joins_ranks:
            refuse_unequal_shapes(epoch_order, split, outputs)
        if len(self) == 0:
            units = "rows" if batch_size else "batches"
            raise ValueError(
                f'tail="drop" leaves no step: a step takes {split.global_batch} {units}, but an '
                f'epoch has {epoch_order.units}. Take smaller steps, or pass tail="keep" '
                'or tail="pad".'
            )
        self._close_count = 0
        self._dataloader: DataLoader | None = None

    @property
    def epoch(self) -> int:
        """The current epoch, from 0. It rises when an epoch's last batch is delivered."""
        return self._source.epoch

    @property
    def step(self) -> int:
        """The steps of the current epoch that are done, counted in this loader's step size."""
        return -(-self._source.cursor.position.units // self._source.maker.split.global_batch)

    def __len__(self) -> int:
        """The steps of an unbroken epoch, the same on every rank and in every epoch."""
        return len(self._source)

    def __repr__(self) -> str:
        return f"Loader(epoch {self.epoch}, step {self.step} of {len(self):,})"

    def batch(self, epoch: int, step: int) -> Batch:
        """The batch at `step` of an unbroken `epoch`. Thread-safe, and the loader does not move."""
        return self._source.hand_over(self._source.numpy_batch(epoch, step))

    def __iter__(self) -> Iterator[Batch]:
        """A pass over the rest of the epoch.

        After a pass that was left early, it starts the next epoch. A pass that gave at most one
        batch does not count, so `next(iter(loader))` skips nothing. After a pass that raised, it
        goes on at the batch that failed.
        """
        return self._source.iterate(self._source.hand_over)

    def epochs(self, count: int) -> Iterator[int]:
        """The unfinished epochs below `count`, so that a resumed job ends at the same epoch.

        >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
        >>> loader.set_epoch(1)
        >>> [(epoch, sum(1 for _ in loader)) for epoch in loader.epochs(3)]
        [(1, 3), (2, 3)]
        """
        return self._source.cursor.epochs(whole_number("the number of epochs", count))

    def repeat(self) -> Iterator[Batch]:
        """Batches of one epoch after another, until `close` is called."""
        close_count = self._close_count
        while self._close_count == close_count:
            yield from self

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of `epoch`, or keep the position if it is the current one."""
        self._source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as JSON values. All ranks give the same."""
        return self._source.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from `state_dict`, with its seed. The ranks and the batch size may differ.

        A state from other data or another order is a ValueError.
        """
        self._source.load_state_dict(state_dict)

    def as_dataloader(self, *, num_workers: int = 0, **options: object) -> "DataLoader":
        """A `torch.utils.data.DataLoader` of the same batches as tensors, for tools that want one.

        It moves this loader, and has its `state_dict` and `load_state_dict`. `num_workers` and
        `options`, such as `pin_memory`, go to the DataLoader. It gives only this rank's rows.
        """
        import_extra("torch", "torch")
        from feedline.loader.adapters.for_torch import as_dataloader

        return as_dataloader(self._source, num_workers, options)

    def as_tf_dataset(self) -> "tf.data.Dataset":
        """A `tf.data.Dataset` of the same batches. Each iteration is a pass over this loader.

        A `Ragged` becomes a `tf.RaggedTensor`, and `coo` and `csr` give a `tf.SparseTensor`.
        """
        import_extra("tensorflow", "tensorflow")
        from feedline.loader.adapters.for_tensorflow import as_tf_dataset

        return as_tf_dataset(self._source)

    def as_keras_dataset(
        self, *, x: str | Sequence[str] | None = None, y: str | None = "label", **options: object
    ) -> "keras.utils.PyDataset":
        """A `keras.utils.PyDataset` of `(inputs, batch[y], weights)`, with a new order each epoch.

        The inputs are `batch[x]`, a tuple for several keys, or by default a dict of all other
        keys. The weights are `sample_weight` times `valid`, and are left out if a batch has
        neither. With `y=None` there are only inputs. `options` go to the PyDataset. `fit` gets
        the batches in the loader's order, whatever its `shuffle`.
        """
        import_extra("keras", "tensorflow")
        from feedline.loader.adapters.for_keras import KerasBatches

        return KerasBatches(self._source, x, y, options)

    def close(self) -> None:
        """End the running pass and its threads. The loader can be iterated again."""
        self._close_count += 1
        self._source.end_pass()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        """A copy must not share this loader's threads."""
        return self.__dict__ | {"_source": copy(self._source), "_dataloader": None}

    if not TYPE_CHECKING:  # or a type checker would accept any misspelled name

        def __getattr__(self, name: str) -> object:
            if name not in DATALOADER_PARTS or "torch" not in sys.modules:
                return object.__getattribute__(self, name)
            if self._dataloader is None:
                self._dataloader = self.as_dataloader()
            return getattr(self._dataloader, name)


def _epoch_order(table: Table, order: Order | None, shuffle: bool) -> EpochOrder:
    if shuffle not in (0, 1):  # These count as False and True.
        boolean("shuffle", shuffle)
    if table.rows == 0:
        raise ValueError("the data has no rows, so an epoch would have no steps")
    if order is None:
        return (Shuffled if shuffle else InFileOrder)(table.rows)
    if not isinstance(order, Order):
        raise WrongArgument(
            "order must be what fl.by_length(...), fl.sample(...), fl.downsample(...), "
            f"fl.mix(...) or fl.by_block(...) returns, not {order!r}. For a sequence of your own, "
            "use data.take."
        )
    return order.arrange(table)


def _units_per_rank(batch_size: int | None, order: EpochOrder) -> int:
    if order.batch_edges is None:
        return whole_number("batch_size", batch_size, least=1, most=2**40)
    if batch_size is not None:
        raise WrongArgument("a budget decides the rows of each batch, so pass batch_size=None")
    return 1
