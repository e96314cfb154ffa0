"""How `prepare` reads its files, so that test files and later days are read as the first were."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from feedline.columns.chunks import Schema
from feedline.features.fitting import Fit
from feedline.formats.criteo import Criteo
from feedline.formats.csv.format import Csv
from feedline.ingest.origin import chosen_options
from feedline.ingest.scanning import Scan
from feedline.prepare.plan import Plan
from feedline.runtime.errors import UnknownColumn
from feedline.store.source import RowSource

# Criteo's header, and a line with its hex tokens: copies that are encoded already are tables.
_RAW_CRITEO = re.compile(
    rb"\bI1\W+I2\W.*\bI13\W+C1\W.*\bC26\b(?s:.*)[,;\t\"](?![0-9]{8})[0-9a-f]{8}\b", re.IGNORECASE
)
_CRITEO_OPTIONS = {"delimiter", "dtype", "id_dtype", "max_line_bytes"}
# These speak of one file, and not of what its columns mean.
_NOT_INHERITED = {"delimiter", "query_file", "tour_file"}


def for_fitting(source: RowSource, plan: Plan) -> RowSource:
    """Criteo's copies with a header are Criteo."""
    if isinstance(source, Scan) and _is_plain_csv(source) and not plan.named_columns():
        return _as_criteo(source) if _RAW_CRITEO.search(source.files[0].head(4096)) else source
    return source


def for_transforming(source: RowSource, fit: Fit) -> RowSource:
    """A CSV is text wherever the training data was."""
    if isinstance(source, Scan) and _is_plain_csv(source) and not fit.stacking:
        return _as_criteo(source)
    if isinstance(source, Scan) and fit.stacking:
        source = _without_absent(source, fit.stacking.label)
    texts = [name for fitted in fit.steps if fitted.learned.text for name in fitted.step._inputs]
    return _with_types(source, dict.fromkeys(texts, "text"))


def for_updating(source: RowSource, fit: Fit, stored: Schema) -> RowSource:
    """With the store's types for what is passed on."""
    kept = set(fit.stacking.apart if fit.stacking else ())
    kept -= {name for fitted in fit.steps for name in fitted.step._inputs}
    types = {
        name: "text" if kind.text else kind.dtype.name
        for name, kind in stored.items()
        if name in kept and kind.dtype.kind in "iufU"
    }
    return for_transforming(_with_types(source, types), fit)


def like_the_first(source: RowSource, first: Any) -> RowSource:
    """With the options in the origin of the `first` files, where none are given."""
    if isinstance(source, Scan) and first.get("format") == source.format.name:
        given, inherited = chosen_options(source.settings()), {}
        for name, option in chosen_options(first).items():
            if name not in given and name not in _NOT_INHERITED:
                pairs = isinstance(option, list) and isinstance(option[0], list)
                inherited[name] = dict(option) if pairs else option
        source = source.with_format(dataclasses.replace(source.format, **inherited))
        if "columns" in first and not source.options.columns:
            source = source.with_options(columns=tuple(first["columns"]))
    return source


def _without_absent(scan: Scan, label: str) -> Scan:
    """`columns` names the label for the training files, but test files need none."""
    wanted = scan.options.columns or ()
    if label in wanted and scan.repeatable:
        try:
            scan.with_options(columns=(label,)).collect(0)
        except UnknownColumn:
            return scan.with_options(columns=tuple(name for name in wanted if name != label))
    return scan


def _is_plain_csv(scan: Scan) -> bool:
    plain = chosen_options(scan.settings()).keys() <= _CRITEO_OPTIONS
    return isinstance(scan.format, Csv) and plain and not scan.options.columns


def _as_criteo(scan: Scan) -> Scan:
    options = chosen_options(scan.settings())
    options.pop("id_dtype", None)  # tokens need int64, and their ids are int32 in any case
    return scan.with_format(Criteo(**options))


def _with_types(source: RowSource, types: Mapping[str, str]) -> RowSource:
    if isinstance(source, Scan) and isinstance(csv := source.format, Csv):
        return source.with_format(dataclasses.replace(csv, types={**csv.types, **types}))
    return source
