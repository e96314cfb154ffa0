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

class IndentedWeights(enum.Enum):
    refused = 0

    allowed = 1

    on_all_rows = 2

def libsvm_scanner(real: Type, id: Type, multilabel: bool, binary: bool, features: int | None, labels: int | None, weights: IndentedWeights) -> Scanner: ...

class BlockTooWide(Exception):
    pass

def slots_scanner(real: Type, id: Type, listed: Sequence[tuple[str, bool, int]], fill: int | None, value_first: bool, counted: bool) -> Scanner: ...

class TourCheck(enum.Enum):
    tsp = 0

    hull = 1

    unchecked = 2

def pointer_scanner(real: Type, id: Type, tours: TourCheck, labelled: bool) -> Scanner: ...

def libffm_scanner(real: Type, id: Type) -> Scanner: ...

def ipinyou_scanner(real: Type, id: Type) -> Scanner: ...

def criteo_scanner(real: Type, id: Type, delimiter: str, fields: Sequence[int]) -> Scanner: ...

def ratings_scanner(real: Type, id: Type, delimiter: str, cells: int, scale: float) -> Scanner: ...

def named_ratings_scanner(real: Type, id: Type, delimiter: str, names: Sequence[str], scales: Sequence[float]) -> Scanner: ...

def orders_scanner(real: Type, id: Type, delimiter: str, items: int) -> Scanner: ...

class Kind(enum.IntEnum):
    empty = 0

    missing = 1

    negative = 2

    integer = 3

    unsigned = 4

    huge = 5

    bare_real = 6

    point_real = 7

    comma_real = 8

    overflow = 9

    text = 10

class Reading(enum.Enum):
    integers = 0

    reals = 1

    hex = 2

def whole_records(text: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], delimiter: str, max_record_bytes: int) -> int: ...

def count_lines(text: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]) -> int: ...

def tidy_records(text: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], delimiter: str, columns: int, most_cells: int) -> tuple[Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu')], Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu')], list]: ...

def read_cells(offsets: Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)], text: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], reading: Reading, decimal_comma: bool, kinds: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu')], bits: Annotated[NDArray[numpy.uint64], dict(shape=(None,), order='C', device='cpu')]) -> None: ...
