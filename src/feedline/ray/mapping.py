"""A function mapped over items on Ray Data, with results, warnings and errors in order."""

from __future__ import annotations

import pickle
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from feedline.frameworks.versions import refuse_old
from feedline.runtime.arguments import whole_number
from feedline.runtime.errors import StoreError, WrongArgument
from feedline.runtime.extras import import_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

# Ray Data takes all its input at the start, so more items than this go in several rounds.
ITEMS_A_ROUND = 4096


class _WorkerReply(NamedTuple):
    """What one call on a worker returned, warned of and raised."""

    result: Any
    warned: list[Warning]
    error: Exception | None


def ray_data() -> Any:
    data = import_extra("ray.data", "ray")
    refuse_old("ray")
    return data


def checked_threads(threads: int | None) -> int:
    """The threads of one task. Ray would wait for ever for a node with more cores than any has."""
    count = 1 if threads is None else whole_number("threads", threads, least=1)
    ray = import_extra("ray", "ray")
    if count > 1 and not ray.is_initialized():
        ray.init()
    nodes = [node for node in ray.nodes() if node["Alive"]] if count > 1 else []
    most = max((int(node["Resources"].get("CPU", 0)) for node in nodes), default=0)
    if 0 < most < count:
        raise WrongArgument(
            f"threads counts the cores of one task, and no node has more than {most}. "
            f"Pass at most that, not {count}."
        )
    return count


def one_block_an_item(items: Iterable[object]) -> Any:
    """A Ray dataset that keeps its order. `item_of` gives each batch's item back."""
    blocks = [pa.table({"item": _pickled(item)}) for item in items]
    dataset = ray_data().from_arrow(blocks)
    dataset.context.execution_options.preserve_order = True
    return dataset


def item_of(batch: pa.Table) -> Any:
    [item] = batch["item"]
    return pickle.loads(item.as_buffer())


def map_on_ray(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item. Ray runs an item again if its worker dies.

    Bad input raises what it would raise here, once the results before it have been yielded.
    """
    remaining = iter(items)
    while taken := list(islice(remaining, ITEMS_A_ROUND)):
        with closing(_outcomes(work, taken, threads)) as outcomes:
            for _, (result, warned, error) in zip(taken, outcomes, strict=True):
                for warning in warned:
                    warnings.warn(warning, stacklevel=2)
                if error:
                    raise error
                yield result


def _outcomes(
    work: Callable[[Item], object], items: list[Item], threads: int
) -> Generator[_WorkerReply, None, None]:
    def feedline_task(batch: pa.Table) -> pa.Table:
        return pa.table({"item": _pickled(_attempt(work, item_of(batch)))})

    dataset = one_block_an_item(items)
    dataset.context.enable_progress_bars = False
    dataset.context.print_on_execution_start = False
    dataset.context.max_errored_blocks = 0  # whatever the user allows their own pipelines
    dataset.context.execution_no_progress_timeout_s = -1  # a gzipped day takes its time
    options = {"batch_size": None, "batch_format": "pyarrow"}
    done = dataset.map_batches(feedline_task, num_cpus=threads, **options)
    with closing(iter(done.iter_batches(prefetch_batches=0, **options))) as batches:
        yield from map(item_of, batches)


def _attempt(work: Callable[[Item], object], item: Item) -> _WorkerReply:
    result = error = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            result = work(item)
        except (ValueError, StoreError, OSError) as raised:
            error = raised
    return _WorkerReply(
        result, [w.message for w in caught if type(w.message) is UserWarning], error
    )


def _pickled(item: object) -> pa.Array:
    content = import_extra("ray.cloudpickle", "ray").dumps(item)
    return pa.array([content], pa.large_binary())
