from collections.abc import Sequence, Set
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
    def keep_blocks_apart(self) -> None: ...

    def scan(self, padded: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], max_line_bytes: int, skip_errors: bool, completed: bool = False) -> tuple[list, int, list]: ...

def allow_vector_code(allowed: bool) -> None: ...

def write_lines(parts: Sequence[tuple[Sequence[tuple[str, Annotated[NDArray, dict(shape=(None,), order='C', device='cpu', writable=False)], str]], Annotated[NDArray[numpy.int64], dict(shape=(None,), order='C', device='cpu', writable=False)] | None, str | None]], rows: int, indent: bool, mark_reals: bool) -> Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu')]: ...

class Matrix(enum.Enum):
    no = 0

    filled_rows = 1

    any_rows = 2

class IndentedWeights(enum.Enum):
    refused = 0

    allowed = 1

    on_all_rows = 2

def libsvm_scanner(real: Type, id: Type, label: Type, multilabel: bool, binary: bool, features: int | None, labels: int | None, weights: IndentedWeights, matrix: Matrix) -> Scanner: ...

class BlockTooWide(Exception):
    pass

def slots_scanner(real: Type, id: Type, listed: Sequence[tuple[str, bool, int]], fill: int | None, value_first: bool, counted: bool) -> Scanner: ...

class TourCheck(enum.Enum):
    tsp = 0

    hull = 1

    unchecked = 2

def pointer_scanner(real: Type, id: Type, tours: TourCheck, labelled: bool) -> Scanner: ...

def routes_scanner(real: Type, id: Type, checked: bool, labelled: bool) -> Scanner: ...

def libffm_scanner(real: Type, id: Type) -> Scanner: ...

def ipinyou_scanner(real: Type, id: Type) -> Scanner: ...

def criteo_scanner(real: Type, id: Type, delimiter: str, fields: Sequence[int]) -> Scanner: ...

def orders_scanner(real: Type, id: Type, delimiter: str, items: int, doubt_points: bool) -> Scanner: ...

MOST_SPELLINGS: int = 8

class Kind(enum.IntEnum):
    empty = 1

    missing = 2

    negative = 4

    integer = 8

    unsigned = 16

    huge = 32

    bare_real = 64

    point_real = 128

    comma_real = 256

    point_group = 512

    comma_group = 1024

    overflow = 2048

    text = 4096

    past_float32 = 8192

    grouped = 16384

    nan = 32768

    zoned_time = 65536

    local_time = 131072

    leading_zero = 262144

    past_microseconds = 524288

    currency = 1048576

class Reading(enum.Enum):
    text = 0

    integers = 1

    hex = 2

    gapped = 3

    float32 = 4

    float64 = 5

    times = 6

    fine_times = 7

    truths = 8

class Misfit(enum.Enum):
    no_value = 0

    out_of_range = 1

    inexact = 2

    point = 3

    width = 4

class Quotes(enum.Enum):
    plain = 0

    quoting = 1

    doubted = 2

class Spelling:
    def __init__(self, decimal_comma: bool, thousands: str, missing: Sequence[str]) -> None: ...

class CsvDialect:
    def __init__(self, delimiter: str, quotes: Quotes, columns: int, most_cells: int, rest: bool, spelling: Spelling, max_record_bytes: int, skip_errors: bool, header: Sequence[str]) -> None: ...

class ColumnPlan:
    def __init__(self, place: int, reading: Reading, list: str, rest: bool, width: int, least: int, most: int, exact: bool, commas: bool, undecided: bool, pattern: str, required: bool) -> None: ...

class CsvScanner:
    def __init__(self, kept_whole: bool) -> None: ...

    def scan(self, padded: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)], last: bool, dialect: CsvDialect, plans: Sequence[ColumnPlan]) -> tuple[int, int, int, list[tuple[int, int]], list, list]: ...

    def take(self, padded: Annotated[NDArray[numpy.uint8], dict(shape=(None,), order='C', device='cpu', writable=False)]) -> list: ...

MOST_JSON_KEYS: int = 100000

TOO_MANY_JSON_KEYS: str = ...

class JsonKind(enum.IntEnum):
    boolean = 1

    number = 2

    text = 4

    list = 8

    object = 16

    real = 32

    negative = 64

    inexact = 128

    unsigned = 256

def json_kinds_fit(kinds: int) -> bool: ...

class JsonScanner(Scanner):
    def __init__(self, wanted: Set[str] | None, keep_values: bool, skip_errors: bool, kept_whole: bool) -> None: ...

    def prepare(self, known: Sequence[tuple[Sequence[str | None], int]], may_halve: bool) -> None: ...

    def take(self) -> list: ...

    def blank_lines(self) -> list[int]: ...
