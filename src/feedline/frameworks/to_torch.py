"""Batches as PyTorch tensors: without a copy on the CPU, and copied ahead to a GPU."""

from __future__ import annotations

from typing import Any

from feedline.columns.column import Array
from feedline.frameworks.base import Batch, HandOver, convert
from feedline.runtime.extras import import_extra

torch = import_extra("torch", "torch")


def to_torch(device: Any) -> HandOver:
    try:
        device = torch.device("cpu" if device is None else device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(f"device={device!r} is not a device of PyTorch: {error}") from None
    if device.type != "cuda":
        return ToTorch(device) if device.type == "cpu" else ToOtherDevice(device)
    if (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f'device="{device}" was asked for, but PyTorch sees {torch.cuda.device_count()} GPUs'
        )
    if device.index is None:  # each thread has a current device of its own
        device = torch.device("cuda", torch.cuda.current_device())
    return ToCuda(device)


class ToTorch(HandOver):
    """A converter of batches to PyTorch tensors, which on the CPU share the batch's memory."""

    def __init__(self, device: Any) -> None:
        self._device = device

    def send(self, batch: Batch) -> Any:
        return convert(batch, _shared, _sparse)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._device,)


class ToOtherDevice(ToTorch):
    """A converter that copies in the caller's thread: MPS aborts if threads copy at once."""

    def send(self, batch: Batch) -> Any:
        return batch

    def receive(self, sent: Any) -> Batch:
        return convert(sent, lambda array: _shared(array).to(self._device), _sparse)


class ToCuda(ToTorch):
    """A converter that copies batches to a GPU on its own stream, while the model runs."""

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._stream = torch.cuda.Stream(device)

    def send(self, batch: Batch) -> Any:
        tensors = []

        def start_copy(array: Array) -> Any:
            # PyTorch does not reuse the pinned block until the copy from it has ended.
            tensors.append(_shared(array).pin_memory().to(self._device, non_blocking=True))
            return tensors[-1]

        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            return convert(batch, start_copy, _sparse), tensors, self._stream.record_event()

    def receive(self, sent: Any) -> Batch:
        batch, tensors, copied = sent
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(copied)
        for tensor in tensors:  # or a later copy could take its memory while the model reads it
            tensor.record_stream(stream)
        return batch


def _shared(array: Array) -> Any:
    try:
        return torch.from_numpy(array if array.flags.writeable else array.copy())
    except ValueError:  # strides that PyTorch cannot express
        return torch.from_numpy(array.copy())


def _sparse(offsets: Any, ids: Any, values: Any, shape: tuple[int, ...]) -> Any:
    return torch.sparse_csr_tensor(
        offsets, ids, values, shape, device=values.device, check_invariants=False
    )
