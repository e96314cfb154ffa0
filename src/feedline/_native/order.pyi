from typing import Annotated

import numpy
from numpy.typing import NDArray


WORDS_PER_COUNT: int = 8

RUN_ROWS: int = 4096

def derive(key: int, number: int) -> int: ...

def permute(positions: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu')], size: int, key: int) -> None: ...

def select_bits(words: Annotated[NDArray[numpy.uint64], dict(shape=(None,), order='C', device='cpu', writable=False)], counts: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], positions: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu')]) -> None: ...

def select_share(sizes: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], part: int, key: int, positions: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu')]) -> None: ...
