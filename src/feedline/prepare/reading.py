"""How `prepare` reads its files, so that test files and later days are read as the first were."""

import dataclasses
import re
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from feedline.columns.chunks import Schema
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.formats.criteo import Criteo
from feedline.formats.csv.files import first_layout
from feedline.formats.csv.format import Csv
from feedline.formats.remembered import chosen_options
from feedline.ingest.scanning import Scan
from feedline.prepare.plan import Plan
from feedline.runtime.errors import FormatError, UnknownColumn
from feedline.store.source import RowSource

# Criteo's header, and a line with its hex tokens: copies that are encoded already are tables.
_RAW_CRITEO = re.compile(
    rb"\bI1\W+I2\W.*\bI13\W+C1\W.*\bC26\b(?s:.*)[,;\t\"](?![0-9]{8})[0-9a-f]{8}\b", re.IGNORECASE
)
_CRITEO_OPTIONS = {"delimiter", "dtype", "max_line_bytes"}


def for_fitting(source: RowSource, plan: Plan) -> RowSource:
    """`source`, read as Criteo if it is a CSV with Criteo's header and raw tokens."""
    if isinstance(source, Scan) and not plan.named_columns():
        return _as_criteo(source) if _RAW_CRITEO.search(source.files[0].head(4096)) else source
    return source


def guessed_columns(source: RowSource, schema: Schema) -> set[str]:
    """The columns that may be reals only because their whole numbers have gaps.

    Our readers then give float64. pandas writes 7.0 to a CSV, for which a reader guesses float32.
    """
    if not isinstance(source.format, Csv):
        return {name for name, kind in schema.items() if kind.dtype == "f8"}
    stated = {name.casefold() for name in source.format.types}
    return {name for name in schema if name.casefold() not in stated}


def for_transforming(source: RowSource, fit: FittedPipeline, stored: Schema) -> RowSource:
    """`source`, set to read the types that the fit saw, and the `stored` ones of kept columns."""
    if not isinstance(source, Scan):
        return source
    if not (stacking := fit.stacking):
        return _as_criteo(source)
    names, used = dict.fromkeys([*fit.seen, stacking.label, *stacking.apart]), fit.inputs
    scan = source.with_options(earlier_names=tuple(names))
    scan = _without_absent(scan, [name for name in names if name not in used])
    kept = {n: k for n, k in stored.items() if n in stacking.apart and n not in used}
    types = {name: kind.dtype.name for name, kind in kept.items() if kind.dtype.kind in "iuf"}
    seen = {name: fit.seen[name] for name in used if name in fit.seen} | kept
    scan = _with_types(scan, types | {name: "text" for name, kind in seen.items() if kind.text})
    numbers = [name for name, kind in seen.items() if kind.dtype.kind in "biuf"]
    return _with_gaps_as_numbers(scan, [stacking.label, *numbers])


def _with_gaps_as_numbers(scan: Scan, numbers: Sequence[str]) -> Scan:
    """A CSV's column that holds nothing but "NA" would be text, though it was among `numbers`."""
    if not (isinstance(scan.format, Csv) and scan.repeatable):
        return scan
    with warnings.catch_warnings(action="ignore"):  # the scan that keeps the rows gives them
        start = scan.collect(0)[0].schema
        for name in (name for name in numbers if name in start and start[name].text):
            typed = _with_types(scan, {name: "float64"})
            with suppress(FormatError):  # it does hold text, which the pipeline will refuse
                deque(typed.with_options(columns=(name,), skip_errors=False).pieces(), maxlen=0)
                scan = typed
    return scan


def _without_absent(scan: Scan, optional: Sequence[str]) -> Scan:
    """`scan` without the options for `optional` columns that it lacks, such as a label."""
    if isinstance(csv := scan.format, Csv) and (csv.types or csv.hex or csv.lists or csv.times):
        with suppress(FormatError):  # the scan itself says what is wrong with the header
            if layout := first_layout(scan.files, csv._stated, scan.options.encoding):
                found = {(n or f"column_{k}").casefold() for k, n in enumerate(layout.names, 1)}
                scan = scan.with_format(_not_naming(csv, set(map(str.casefold, optional)) - found))
    for name in optional:
        if name in (wanted := scan.options.columns or ()) and scan.repeatable:
            try:
                scan.with_options(columns=(name,)).collect(0)
            except UnknownColumn:
                scan = scan.with_options(columns=tuple(n for n in wanted if n != name))
    return scan


def _not_naming(csv: Csv, absent: set[str]) -> Csv:
    def left(option: Mapping[str, Any]) -> dict[str, Any]:
        return {name: given for name, given in option.items() if name.casefold() not in absent}

    tokens = [name for name in csv.hex if name.casefold() not in absent]
    return dataclasses.replace(
        csv, types=left(csv.types), hex=tokens, lists=left(csv.lists), times=left(csv.times)
    )


def _as_criteo(scan: Scan) -> Scan:
    """A CSV as Criteo, unless it has options that only a table has."""
    options: dict[str, Any] = chosen_options(scan.format)
    options.pop("id_dtype", None)  # tokens need int64, and their ids are int32 in any case
    plain = options.keys() <= _CRITEO_OPTIONS and not scan.options.columns
    return scan.with_format(Criteo(**options)) if plain and isinstance(scan.format, Csv) else scan


def _with_types(scan: Scan, types: Mapping[str, str]) -> Scan:
    if isinstance(csv := scan.format, Csv):
        return scan.with_format(dataclasses.replace(csv, types={**csv.types, **types}))
    return scan
