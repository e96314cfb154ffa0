from collections.abc import Sequence
import enum
from typing import Annotated

import numpy
from numpy.typing import NDArray


PADDING: int = 64

MOST_SLOTS: int = 10000

class Type(enum.Enum):
    int32 = 0

    int64 = 1

    uint64 = 2

    float32 = 3

    float64 = 4

class Scanner:
    def scan(self, padded: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], max_line_bytes: int, skip_errors: bool, completed: bool = False) -> tuple[list, int, list]: ...

def allow_vector_code(allowed: bool) -> None: ...

def write_lines(parts: Sequence[tuple[Sequence[tuple[str, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)], str]], Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)] | None, str | None]], rows: int, indent: bool, mark_reals: bool) -> Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu')]: ...

def libsvm_scanner(real: Type, id: Type, multilabel: bool, binary: bool, features: int | None, labels: int | None) -> Scanner: ...

def slots_scanner(real: Type, id: Type, listed: Sequence[tuple[str, bool, int]], fill: int | None, value_first: bool, counted: bool) -> Scanner: ...

class Tours(enum.Enum):
    tsp = 0

    hull = 1

    unchecked = 2

def pointer_scanner(real: Type, id: Type, tours: Tours, labelled: bool) -> Scanner: ...

def libffm_scanner(real: Type, id: Type) -> Scanner: ...

def ipinyou_scanner(real: Type, id: Type) -> Scanner: ...
