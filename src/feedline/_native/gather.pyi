from collections.abc import Sequence
from typing import Annotated, overload

import numpy
from numpy.typing import NDArray


class DamagedOffsets(Exception):
    pass

class OverBudget(Exception):
    pass

class Gather:
    def __init__(self, starts: Sequence[int]) -> None: ...

    def add_dense(self, column: tuple[Sequence[Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]], int]) -> None: ...

    def add_ragged(self, offsets: Sequence[Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)]], columns: Sequence[tuple[Sequence[Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]], int]]) -> None: ...

    @overload
    def add_spans(self, spans: Annotated[NDArray[numpy.uint32], dict(shape=(None,), order='C', device='cpu', writable=False)], columns: Sequence[tuple[Sequence[Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]], int]]) -> None: ...

    @overload
    def add_spans(self, spans: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], columns: Sequence[tuple[Sequence[Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]], int]]) -> None: ...

    def take(self, rows: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], cuts: Sequence[int], dtypes: Sequence[object], most_bytes: int) -> list[list]: ...

class Memory:
    pass
