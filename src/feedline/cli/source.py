"""The flags that say how to read a source, which every reading command shares."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from feedline.formats.base import Format
from feedline.formats.registry import FORMATS, given_format, resolve_format
from feedline.formats.remembered import BINARY, SELF_DESCRIBING, Reading
from feedline.ingest.reading import open_source, store_locations
from feedline.ingest.scanning import Scan
from feedline.runtime.errors import FormatError, WrongArgument
from feedline.store.source import RowSource

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE...", help="Files, globs, folders, URLs, a store, or - for standard input."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]


class TwoSourcesCommand(TyperCommand):
    """A command whose flag for a second source takes all files up to the next flag.

    Otherwise the shell would turn `--apply test_*` into one test file and several to train on.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        flag = ""
        for word in args:
            if word.startswith("-") and word != "-":
                flag = word.partition("=")[0]
            elif flag in ("--apply", "--against") and spelled[-1] != flag:
                spelled.append(flag)
            spelled.append(word)
        return super().parse_args(ctx, spelled)


def listed_names(given: list[str]) -> list[str]:
    return [name.strip() for listed in given for name in listed.split(",") if name.strip()]


def _pairs(given: list[str]) -> dict[str, str]:
    if bare := [pair for pair in given if "=" not in pair]:
        raise ValueError(f'expected NAME=VALUE, found "{bare[0]}"')
    return dict(pair.split("=", 1) for pair in given)


def _widths(given: list[str]) -> dict[str, int | None]:
    slots = [name.replace(":", "=").partition("=") for name in listed_names(given)]
    if wrong := [width for _, _, width in slots if width and not width.isdecimal()]:
        raise ValueError(f'expected NAME or NAME=WIDTH, found the width "{wrong[0]}"')
    return {name: int(width) if width else None for name, _, width in slots}


class Flag(NamedTuple):
    """One flag's type and help, and how its text becomes the option's value."""

    kind: type
    help: str
    parse: Callable[[Any], Any] = lambda given: given


_SCAN_FLAGS = {
    "format": Flag(str, f"One of {', '.join(FORMATS)}. Recognised if left out."),
    "encoding": Flag(str, "The text's encoding, if not UTF-8."),
    "member": Flag(str, "The file, or a pattern of files, to read from a zip archive."),
    "on_error": Flag(str, "raise, or skip to drop bad lines."),
    "threads": Flag(int, "By default, all cores."),
    "columns": Flag(list[str], "The columns to read, as user,item.", listed_names),
}
_FORMAT_FLAGS = {
    "dtype": Flag(str, "Of reals: float32 or float64."),
    "id_dtype": Flag(str, "Of ids: int32, int64 or uint64."),
    "delimiter": Flag(
        str, r"Between cells; \t or tab for a tab.", lambda d: "\t" if d in (r"\t", "tab") else d
    ),
    "max_line_bytes": Flag(int, "The longest line to accept."),
    "multilabel": Flag(bool, "libsvm: labels such as 1,4,7."),
    "binary": Flag(bool, "libsvm: ids without values."),
    "query_file": Flag(str, "libsvm: LightGBM's file of group sizes."),
    "names": Flag(
        list[str],
        "csv, ratings: a name for each cell, as user,item,rating; for csv also 'label,*rest'.",
        listed_names,
    ),
    "scale": Flag(float, "ratings: what the rating is divided by."),
    "sparse": Flag(list[str], "slots: those of ids, as click=1,history.", _widths),
    "dense": Flag(list[str], "slots: those of reals, as counts=13.", _widths),
    "fill": Flag(int, "slots: the id that a missing sparse slot gets."),
    "value_first": Flag(bool, "slots: tokens are value:slot."),
    "counted": Flag(bool, "slots: each slot's count, then its values."),
    "labelled": Flag(bool, "criteo: whether rows start with a label."),
    "types": Flag(
        list[str], "csv: types of columns, as zip=text.", lambda t: _pairs(listed_names(t))
    ),
    "hex": Flag(list[str], "csv: columns of hexadecimal tokens, as C1,C2.", listed_names),
    "lists": Flag(list[str], "csv: a column of lists and its separator, as 'genres=|'.", _pairs),
    "header": Flag(bool, "csv: whether the first record names the columns."),
    "quoted": Flag(bool, "csv: whether quotes enclose cells."),
    "missing": Flag(list[str], "csv: a further spelling of a gap, as '?'. May be repeated."),
    "thousands": Flag(str, "csv: the mark between groups of digits."),
    "times": Flag(
        list[str], "csv: a column of times and its form, as at=iso or hour=%y%m%d%H.", _pairs
    ),
    "task": Flag(str, "pointer: tsp or hull."),
    "tour_file": Flag(str, "tsplib, solomon: the tour or solution, or each one's, as {stem}.sol."),
    "named": Flag(bool, "tsplib, solomon: add each file's name as a column."),
    "rounded": Flag(bool, "tsplib, solomon: whether Euclidean distances are rounded."),
    "items": Flag(int, "orders: the number of items that each order must have."),
}
_NEGATABLE = ("labelled", "header", "quoted", "rounded")
FLAGGED_OPTIONS = (*_SCAN_FLAGS, *_FORMAT_FLAGS)


@dataclasses.dataclass(frozen=True)
class ReadingFlags:
    """The reading flags that were given."""

    flags: dict[str, Any]

    @property
    def threads(self) -> int | None:
        return self.flags.get("threads")

    def open(
        self, sources: str | Sequence[str], format: str | None = None, like: Reading | None = None
    ) -> RowSource:
        """A store's rows, or a scan that has not started. `format` is the command's default.

        `like` says how earlier files were read, and gives the options that no flag does.
        """
        given = {n: flag.parse(self.flags[n]) for n, flag in _SCAN_FLAGS.items() if n in self.flags}
        if store_locations(sources):
            return open_source(sources, columns=given.get("columns"))
        stated = given.pop("format", None) or format
        named = stated or self._only_format_with_options()
        remembered = _option_names(FORMATS[like.format]) if like else set()
        if not named and self.flags.keys() & {"names", "delimiter"} - remembered:
            scan = Scan.of(sources, "csv", **given)
            evident = [*BINARY] if "names" in self.flags else [*BINARY, "criteo"]
        else:
            scan = Scan.of(sources, named and self.format(given_format(named)), like=like, **given)
            evident = [*SELF_DESCRIBING] if named and not stated else []
        return scan.with_format(self.format(_format_among(evident, scan) or scan.format))

    def format(self, plain: Format) -> Format:
        """`plain` with the options that were given as flags."""
        options = {}
        for name, given in self.flags.items():
            if name in _FORMAT_FLAGS:
                flag = "--" + name.replace("_", "-")
                if name not in _option_names(type(plain)):
                    raise WrongArgument(f"the format {plain.name} has no option {flag}")
                try:
                    options[name] = _FORMAT_FLAGS[name].parse(given)
                except ValueError as error:
                    raise WrongArgument(f"{flag}: {error}") from None
        try:
            return dataclasses.replace(plain, **options)
        except ValueError as error:
            raise WrongArgument(str(error)) from None

    def _only_format_with_options(self) -> str | None:
        wanted = self.flags.keys() & _FORMAT_FLAGS.keys()
        fitting = [name for name in FORMATS if wanted and wanted <= _option_names(FORMATS[name])]
        return fitting[0] if len(fitting) == 1 else None


def _format_among(names: Sequence[str], scan: Scan) -> Format | None:
    """Flags suggest a format, but not for files that are plainly of one of these."""
    if names:
        with suppress(FormatError):
            found = resolve_format(None, scan.files, scan.options.encoding)
            return found if found.name in names else None
    return None


def reads(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags, gathered into its parameter `reading: ReadingFlags`."""
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "reading"]
    added = [
        _parameter(name, flag)
        for name, flag in (_SCAN_FLAGS | _FORMAT_FLAGS).items()
        if name not in signature.parameters
    ]

    @functools.wraps(command)
    def run(**arguments: object) -> None:
        given = {parameter.name: arguments.pop(parameter.name) for parameter in added}
        flags = {name: value for name, value in given.items() if value not in (None, [])}
        command(reading=ReadingFlags(flags), **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [parameter.replace(kind=keyword) for parameter in own] + added
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    spelled = "--" + name.replace("_", "-")
    option = typer.Option(spelled + f"/--no-{name}" * (name in _NEGATABLE), help=flag.help)
    annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _option_names(format: type[Format]) -> set[str]:
    return {field.name for field in dataclasses.fields(format)}
