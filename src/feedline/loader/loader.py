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
    """A Loader iterates over a Dataset in batches. Each pass is one epoch, with its own order.

    A batch is a dict of arrays and `Ragged`s. It owns writable memory that later batches never
    touch. The batches follow from the data, the options and the seed, on every machine.

    Args:
        data: The rows.
        batch_size: The rows of a batch on each rank, or None with `by_length(budget=...)`.
        shuffle: Whether to shuffle all rows, anew in each epoch. Else they come in file order.
        seed: A number from 0 to 2**64 - 1, the same on all ranks.
        order: What `by_length`, `sample`, `downsample`, `mix` or `by_block` returns. These always
            shuffle.
        transform: A function `(columns, rng)` that changes a batch's columns before `outputs` lays
            them out, or a list of such functions, which are applied in order.
        outputs: A mapping from each key of a batch to a column's name or a layout. By default, a
            batch has every column.
        tail: What happens to the rows that fill no step. "keep" delivers them in a shorter batch,
            and "drop" leaves them out. "pad" fills up with the epoch's first rows, and gives every
            batch a boolean `"valid"` [rows].
        rank: This process's number, from 0, among those that share the rows, as in DDP.
        world_size: The number of those processes. It is required where `torch.distributed` or
            `jax.distributed` runs several; 1 gives this one every row.
        to: "numpy", "torch" or "jax", for all arrays of a batch.
        device: A device of that framework or its name, or a JAX sharding.
        prefetch: The most tasks under way, by default from two to one more than the threads. A
            task is one batch, or as many small ones as make up 4 MB or 10 ms of work, 128 at most.
            Memory holds `prefetch + 1` tasks. With 0, each batch is made in the caller when it is
            asked for, which suits a debugger.
        threads: The threads that make batches. By default there is one for each 50 µs of work in a
            batch, since more would only wait for the GIL, and they work at most 512 MB ahead. They
            are at least two, and otherwise no more than this rank's share of the cores. The ranks
            of a machine are read from `LOCAL_WORLD_SIZE`, which `torchrun` sets, or from the
            variables of Slurm and MPI. Without those, up to eight of `world_size` are assumed.

    Examples:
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
        """The current epoch, from 0, which rises when an epoch's last batch is delivered."""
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
        """Make any batch of an unbroken epoch, without moving the loader.

        Several threads may call this at once.

        Args:
            epoch: The epoch, from 0.
            step: The step within it, from 0 to `len(loader) - 1`.

        Returns:
            The batch that iteration gives at that step.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> loader.batch(0, 1)["x"].tolist()
            [2, 3]
        """
        return self._source.hand_over(self._source.numpy_batch(epoch, step))

    def __iter__(self) -> Iterator[Batch]:
        """Start a pass over the rest of the epoch.

        After a pass that was left early, it starts the next epoch. A pass that gave at most one
        batch does not count, so `next(iter(loader))` skips nothing. After a pass that raised, it
        goes on at the batch that failed.
        """
        return self._source.iterate(self._source.hand_over)

    def epochs(self, count: int) -> Iterator[int]:
        """Iterate over the unfinished epochs, so that a resumed job ends at the same epoch.

        If the loader raises and the caller goes on, that epoch comes again, unless the same batch
        has failed twice in a row.

        Args:
            count: The number of epochs of the whole job.

        Returns:
            The numbers of the unfinished epochs below `count`.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> loader.set_epoch(1)
            >>> [(epoch, sum(1 for _ in loader)) for epoch in loader.epochs(3)]
            [(1, 3), (2, 3)]
        """
        return self._source.cursor.epochs(whole_number("the number of epochs", count))

    def repeat(self) -> Iterator[Batch]:
        """Iterate over one epoch after another, until `close` is called.

        Returns:
            An endless iterator of batches.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> batches = loader.repeat()
            >>> [next(batches)["x"].tolist() for _ in range(4)]
            [[0, 1], [2, 3], [4], [0, 1]]
        """
        close_count = self._close_count
        while self._close_count == close_count:
            yield from self

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch, or keep the position if it is the current one.

        A training loop never needs this, since epochs advance by themselves.

        Args:
            epoch: The epoch, from 0.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> loader.set_epoch(3)
            >>> loader.epoch, loader.step
            (3, 0)
        """
        self._source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Give the position after the last batch delivered, to save in a checkpoint.

        All ranks give the same state. Batches that were made ahead do not count.

        Returns:
            A dict of JSON values with these keys.

            - `version`, `order_version`: the versions of this format and of the orders.
            - `seed`, `epoch`: the loader's seed and its epoch.
            - `units`: the epoch's rows delivered on all ranks, or its batches under a budget.
            - `global_batch`: the units of a step when the epoch began. `by_length` keeps those
              batches to the epoch's end.
            - `fingerprint`: a hash of the row count, the schema and 64 evenly spaced rows, a hash
              of the order's options, and the row count.
            - `epoch_offset`: the loader's epoch at a trainer's epoch 0, unless that is 0.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> batch = next(iter(loader))
            >>> loader.state_dict()["units"]
            2
        """
        return self._source.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a saved state, whose seed replaces the loader's.

        The ranks, the batch size, `tail`, `transform` and `outputs` may differ from those of the
        loader that saved it. A state from other data, another order or a later version of the
        format is a ValueError.

        Args:
            state_dict: What `state_dict` returned.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> batch = next(iter(loader))
            >>> resumed = Loader(Dataset.from_arrays({"x": range(5)}), 3)
            >>> resumed.load_state_dict(loader.state_dict())
            >>> [batch["x"].tolist() for batch in resumed]
            [[2, 3, 4]]
        """
        self._source.load_state_dict(state_dict)

    def as_dataloader(self, *, num_workers: int = 0, **options: object) -> "DataLoader":
        """Wrap this loader in a PyTorch DataLoader, for tools that want one.

        It gives this rank's batches as tensors and moves this loader, whose `state_dict`,
        `load_state_dict` and `set_epoch` it also has.

        Args:
            num_workers: Worker processes, forked or spawned. They help only with a transform in
                slow Python. They touch no GPU and do not start JAX.
            **options: Other arguments of the DataLoader, such as `pin_memory`. A `collate_fn` gets
                one whole batch.

        Returns:
            A `torch.utils.data.DataLoader`.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> next(iter(loader.as_dataloader()))  # doctest: +SKIP
            {'x': tensor([0, 1])}
        """
        import_extra("torch", "torch")
        from feedline.loader.adapters.for_torch import as_dataloader

        return as_dataloader(self._source, num_workers, options)

    def as_tf_dataset(self) -> "tf.data.Dataset":
        """Wrap this loader in a TensorFlow dataset, each iteration of which is a pass over it.

        Load a state before this call, which fixes the dataset's length. The loader already works
        ahead. Add no `prefetch`, since the batches that it fetches would count as delivered.

        Returns:
            A `tf.data.Dataset` of dicts. A `Ragged` becomes a `tf.RaggedTensor`, and `coo` and
            `csr` give a `tf.SparseTensor`.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> next(iter(loader.as_tf_dataset()))["x"].numpy().tolist()  # doctest: +SKIP
            [0, 1]
        """
        import_extra("tensorflow", "tensorflow")
        from feedline.loader.adapters.for_tensorflow import as_tf_dataset

        return as_tf_dataset(self._source)

    def as_keras_dataset(
        self, *, x: str | Sequence[str] | None = None, y: str | None = "label", **options: object
    ) -> "keras.utils.PyDataset":
        """Wrap this loader in a Keras dataset, which moves it on after each epoch.

        `fit` gets the batches in the loader's order, whatever its `shuffle`. Keras fixes shapes
        from the first two batches, so give `pad` a `length`.

        Args:
            x: The key of the inputs, or several for a tuple. By default, the inputs are a dict of
                all keys but the target and the weights.
            y: The key of the target, or None for inputs alone, as `predict` wants.
            **options: Arguments of the PyDataset, such as `workers`.

        Returns:
            A `keras.utils.PyDataset` of `(inputs, target, weights)`. The weights, float32 [rows],
            are `sample_weight` times `valid`, and are left out if a batch has neither.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> loader.as_keras_dataset(x="x", y=None)[0]  # doctest: +SKIP
            (array([0, 1]),)
        """
        import_extra("keras", "tensorflow")
        from feedline.loader.adapters.for_keras import KerasBatches

        return KerasBatches(self._source, x, y, options)

    def close(self) -> None:
        """End the running pass and its threads, as leaving a `with` block does.

        The loader can be iterated again.

        Examples:
            >>> loader = Loader(Dataset.from_arrays({"x": range(5)}), 2)
            >>> batches = loader.repeat()
            >>> first = next(batches)
            >>> loader.close()
            >>> list(batches)
            []
        """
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
