"""How files were read, which a store keeps so that later files are read in the same way."""

from __future__ import annotations

import codecs
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from feedline.formats.base import Format, ScanOptions
from feedline.formats.registry import given_format, resolve_format
from feedline.runtime.errors import FormatError
from feedline.runtime.urls import without_secrets
from feedline.sources.files import File

Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"

BINARY = ("parquet", "arrow", "npz")
# A file of these formats always shows its format, whatever earlier files were.
SELF_DESCRIBING = (*BINARY, "jsonl")
# These options name the companion of one file, and so do not hold for the next.
_OF_ONE_FILE = ("query_file", "tour_file")
_HEAD_BYTES = 256 << 10


class Reading(NamedTuple):
    """A format, and every setting of a scan that the rows depend on."""

    format: str
    # The format's options that differ from their defaults.
    options: Mapping[str, Json]
    encoding: str = "utf-8"
    skip_errors: bool = False
    columns: Sequence[str] = ()
    # The keys of partition folders that became columns without being named.
    keys: Sequence[str] = []

    @classmethod
    def of(cls, format: Format, scan: ScanOptions) -> Reading:
        columns = list(scan.columns or ())
        options, keys = chosen_options(format), list(scan.keys)
        return cls(format.name, options, scan.encoding, scan.skip_errors, columns, keys)

    def encoding_for(self, file: File, given: str) -> str:
        """The encoding of a later file: the earlier one, unless it is plainly UTF-8."""
        if given != "utf-8" or self.encoding == given:
            return given
        try:
            text = codecs.getincrementaldecoder(given)().decode(file.head(_HEAD_BYTES))
        except UnicodeError:
            return self.encoding
        return self.encoding if "\0" in text else given

    def format_for(
        self, files: Sequence[File], given: str | Format | None, encoding: str
    ) -> Format:
        """The format of later files, with the earlier options wherever `given` has none."""
        format = given_format(given or self._name_for(files, encoding))
        if format.name != self.format:
            return format
        taken = {*chosen_options(format), *_OF_ONE_FILE}
        inherited = {name: _from_json(o) for name, o in self.options.items() if name not in taken}
        if delimiter := inherited.get("delimiter"):
            head = files[0].head(_HEAD_BYTES).decode(encoding, "replace")
            if delimiter not in head.lstrip().partition("\n")[0]:
                del inherited["delimiter"]
        return dataclasses.replace(format, **inherited)

    def _name_for(self, files: Sequence[File], encoding: str) -> str:
        """Lines may show their format only with its options, so they are taken to be as before."""
        try:
            found = resolve_format(None, files, encoding).name
        except FormatError as error:
            if error.line is None or self.format in SELF_DESCRIBING:
                raise
            return self.format
        return found if {found, self.format}.intersection(SELF_DESCRIBING) else self.format


def chosen_options(format: Format) -> dict[str, Json]:
    """The options of `format` that differ from their defaults, as JSON."""
    options = ((f, _as_json(getattr(format, f.name))) for f in dataclasses.fields(format))
    return {f.name: option for f, option in options if option not in (f.default, None, [])}


def _as_json(option: object) -> Json:
    if isinstance(option, Mapping):  # as pairs, since its order counts
        return [_as_json(pair) for pair in option.items()]
    if isinstance(option, list | tuple):
        return [_as_json(entry) for entry in option]
    return option if isinstance(option, bool | int | float | None) else without_secrets(str(option))


def _from_json(option: Json) -> Any:
    return dict(option) if isinstance(option, list) and isinstance(option[0], list) else option
