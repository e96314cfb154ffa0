"""Batches as PyTorch tensors: without a copy on the CPU, and copied ahead to a GPU."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from feedline.columns.column import Array
from feedline.frameworks.base import Batch, HandOver, convert
from feedline.runtime.errors import WrongArgument


def to_torch(given: object) -> HandOver:
    try:
        device = torch.device("cpu" if given is None else given)
    except (RuntimeError, TypeError) as error:
        raise WrongArgument(f"device={given!r} is not a device of PyTorch: {error}") from None
    if device.type != "cuda":
        return ToTorch() if device.type == "cpu" else ToOtherDevice(device)
    if (device.index or 0) >= torch.cuda.device_count():
        raise WrongArgument(
            f'device="{device}" was asked for, but PyTorch sees {torch.cuda.device_count()} GPUs'
        )
    if device.index is None:  # each thread has a current device of its own
        device = torch.device("cuda", torch.cuda.current_device())
    return ToCuda(device)


class ToTorch(HandOver):
    """A converter of batches to PyTorch tensors on the CPU, which share the batch's memory."""

    def send(self, batch: Batch) -> Batch:
        return convert(batch, _shared, _sparse, tensor=lambda own: own)


class ToOtherDevice(HandOver):
    """A converter that copies in the caller's thread: MPS aborts if threads copy at once."""

    stays_on_cpu = False

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def receive(self, sent: Batch) -> Batch:
        return convert(sent, lambda array: self._move(_shared(array)), _sparse, tensor=self._move)

    def _move(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._device)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._device,)


class ToCuda(ToOtherDevice):
    """A converter that copies batches to a GPU on its own stream, while the model runs."""

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        """Made on first use: a worker process that unpickles this must not open the GPU."""
        return torch.cuda.Stream(self._device)

    def send(self, batch: Batch) -> tuple[Batch, list[Tensor], torch.cuda.Event]:
        tensors, stream = [], self._stream

        def start_copy(tensor: Tensor) -> Tensor:
            if tensor.is_cuda or tensor.layout != torch.strided:  # These cannot be pinned.
                with torch.cuda.stream(torch.cuda.default_stream(self._device)):
                    return self._move(tensor)
            # PyTorch does not reuse the pinned block until the copy from it has ended.
            tensors.append(tensor.pin_memory().to(self._device, non_blocking=True))
            return tensors[-1]

        with torch.cuda.device(self._device), torch.cuda.stream(stream):
            sent = convert(batch, lambda a: start_copy(_shared(a)), _sparse, tensor=start_copy)
            return sent, tensors, stream.record_event()

    def receive(self, sent: Any) -> Batch:
        batch, tensors, copied = sent
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(copied)
        for tensor in tensors:  # or a later copy could take its memory while the model reads it
            tensor.record_stream(stream)
        return batch


def _shared(array: Array) -> Tensor:
    try:
        return torch.from_numpy(array if array.flags.writeable else array.copy())
    except ValueError:  # strides that PyTorch cannot express
        return torch.from_numpy(array.copy())


def _sparse(offsets: Tensor, ids: Tensor, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    # PyTorch sets its global switch to this value for the call, which other threads would see.
    checked = torch.sparse.check_sparse_tensor_invariants.is_enabled()
    return torch.sparse_csr_tensor(
        offsets, ids, values, shape, device=values.device, check_invariants=checked
    )
