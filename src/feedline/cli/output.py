"""Results for standard output, and messages for standard error."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from feedline.cli.source import FLAGGED_OPTIONS
from feedline.runtime.errors import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_FLAGGED = "|".join([*FLAGGED_OPTIONS, "overwrite", "append", "capacity"])
_KEYWORD = re.compile(rf"(?<![\w-])({_FLAGGED})=(\"[\w-]+\"|\w+|)")


def printed(text: str) -> str:
    """`text` with escapes for the letters that standard output's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_text(line: str) -> None:
    print(printed(line))


def print_json(value: object) -> None:
    print(json.dumps(_finite(value), default=str))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print_text("  ".join(map(str.ljust, row, widths)).rstrip())


def readable_size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def complain(kind: str, problem: object) -> None:
    """Print one line on standard error, with the flags for any Python keywords that it shows."""
    message = str(problem) or type(problem).__name__
    if isinstance(problem, OSError) and problem.strerror:
        message = (
            f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
        )
    flags = dict.fromkeys(_as_flag(*found) for found in _KEYWORD.findall(message))
    hint = f" (On the command line: {', '.join(flags)})" if flags else ""
    print(f"{kind}: {printable(' '.join(message.splitlines()))}{hint}", file=sys.stderr)


def _as_flag(keyword: str, value: str) -> str:
    flag = keyword.replace("_", "-")
    if value == "False":
        return f"--no-{flag}"
    return f"--{flag}" if value in ("True", "") else f"--{flag} {value.strip(chr(34))}"


def _finite(value: object) -> object:
    """JSON has no NaN or infinity: they become null and the texts "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
