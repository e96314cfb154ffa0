"""How `prepare` reads its files, so that test files and later days are read as the first were."""

import dataclasses
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa

from feedline.columns.chunks import Schema
from feedline.features.fitted_pipeline import FittedPipeline
from feedline.features.fitted_step import innermost
from feedline.formats.criteo import Criteo
from feedline.formats.csv.evidence import is_gap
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
_CRITEO_OPTIONS = {"delimiter", "dtype", "id_dtype", "max_line_bytes"}


def for_fitting(source: RowSource, plan: Plan) -> RowSource:
    """`source`, read as Criteo if it is a CSV with Criteo's header and raw tokens."""
    if isinstance(source, Scan) and _is_plain_csv(source) and not plan.named_columns():
        return _as_criteo(source) if _RAW_CRITEO.search(source.files[0].head(4096)) else source
    return source


def for_transforming(source: RowSource, fit: FittedPipeline) -> RowSource:
    """`source`, set to read text where the fit saw text, and numbers where it saw numbers."""
    if isinstance(source, Scan) and _is_plain_csv(source) and not fit.stacking:
        return _as_criteo(source)
    if isinstance(source, Scan) and fit.stacking:
        names = dict.fromkeys([*fit.seen, fit.stacking.label, *fit.stacking.apart])
        used = fit.inputs
        source = source.with_options(earlier_names=tuple(names))
        source = _without_absent(source, [name for name in names if name not in used])
    texts = [n for fitted in fit.steps for n, kind in fitted.state.inputs.items() if kind.text]
    source = _with_types(source, dict.fromkeys(texts, "text"))
    if isinstance(source, Scan) and isinstance(source.format, Csv) and source.repeatable:
        return _with_types(source, dict.fromkeys(_only_gaps(source, source.format, fit), "float64"))
    return source


def for_updating(source: RowSource, fit: FittedPipeline, stored: Schema) -> RowSource:
    """As `for_transforming`, with the store's types for the columns that no step changes."""
    kept = set(fit.stacking.apart if fit.stacking else ())
    kept -= fit.inputs
    types = {
        name: "text" if kind.text else kind.dtype.name
        for name, kind in stored.items()
        if name in kept and kind.dtype.kind in "iufU"
    }
    return for_transforming(_with_types(source, types), fit)


def _only_gaps(scan: Scan, csv: Csv, fit: FittedPipeline) -> list[str]:
    """The columns that were numbers in the fit, and are text here since each cell is a gap."""
    label = [fit.stacking.label] if fit.stacking else []
    used = {*label, *fit.inputs}
    numbers = [n for n, kind in fit.seen.items() if n in used and kind.dtype.kind in "biuf"]
    with warnings.catch_warnings(action="ignore"):  # the scan that keeps the rows gives them
        start = scan.collect(0)[0].schema
        names = [n for n in numbers if n in start and start[n].text and n not in csv.types]
        if not names:
            return []
        with closing(scan.with_options(columns=tuple(names)).pieces()) as pieces:
            for piece in pieces:
                names = [n for n in names if _are_gaps(innermost(piece.chunk[n]), csv.missing)]
                if not names:
                    break
    return names


def _are_gaps(cells: object, missing: Sequence[str]) -> bool:
    if not isinstance(cells, pa.Array):
        return False
    spellings = (cell.strip(" \t") for cell in cells.unique().to_pylist())
    return all(is_gap(cell) or cell in missing for cell in spellings)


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


def _is_plain_csv(scan: Scan) -> bool:
    plain = chosen_options(scan.format).keys() <= _CRITEO_OPTIONS
    return isinstance(scan.format, Csv) and plain and not scan.options.columns


def _as_criteo(scan: Scan) -> Scan:
    options: dict[str, Any] = chosen_options(scan.format)
    options.pop("id_dtype", None)  # tokens need int64, and their ids are int32 in any case
    return scan.with_format(Criteo(**options))


def _with_types(source: RowSource, types: Mapping[str, str]) -> RowSource:
    if isinstance(source, Scan) and isinstance(csv := source.format, Csv):
        return source.with_format(dataclasses.replace(csv, types={**csv.types, **types}))
    return source
