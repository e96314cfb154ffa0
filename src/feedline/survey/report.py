"""A survey as tables for people, and as JSON for scripts."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from feedline.columns.column import ColumnType, take_column
from feedline.columns.serialization import schema_to_json
from feedline.survey.columns import ColumnSummary, Counted, plain_values
from feedline.survey.comparing import Comparison
from feedline.survey.histograms import histograms
from feedline.survey.source import Survey
from feedline.survey.spelling import (
    shortened,
    spelled,
    spelled_at,
    spelled_count,
    spelled_percent,
    spelled_share,
)

Cells: TypeAlias = list[Sequence[str]]
Json: TypeAlias = dict[str, object]

# The bars of a histogram, from an empty bin to the fullest.
BARS, ASCII_BARS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
MOST_IN_TABLE, MOST_IN_JSON = 3, 10


def as_tables(survey: Survey, comparison: Comparison | None, bars: str) -> Iterator[Cells]:
    columns = survey.columns.values()
    head = ("column", "type", "entries", "missing", "least", "most", "longest row")
    yield [head, *map(_column_row, columns)]
    counted = [each for column in columns for each in _worth_a_row(column)]
    head_of_values = ("values of", "distinct", "from", "histogram", "to", "most frequent")
    yield [head_of_values, *(_values_row(each, bars) for each in counted)]
    if comparison:
        yield list(_common_rows(comparison))
        yield [("OTHER's values of", "that the data lacks"), *_unseen_rows(comparison)]


def as_json(survey: Survey, comparison: Comparison | None) -> Json:
    types = schema_to_json(survey.schema)
    columns = {
        kind.pop("name"): kind | _column_json(column)
        for kind, column in zip(types, survey.columns.values(), strict=True)
    }
    against = {"against": _comparison_json(comparison)} if comparison else {}
    return {"rows": survey.rows, "columns": columns, **against}


def _column_row(column: ColumnSummary) -> Sequence[str]:
    least, most = map(str, plain_values(column.extremes) or ["", ""])
    counts = f"{column.counter.entries:,}", f"{column.missing:,}"
    longest = "" if column.longest_row is None else str(column.longest_row)
    return column.name, repr(column.kind), *counts, least, most, longest


def _worth_a_row(column: ColumnSummary) -> list[Counted]:
    """The fields and the lengths, unless those are of texts that all have one length."""
    lengths = column.lengths
    varied = lengths and (column.kind.ragged or lengths.frequencies.distinct > 1)
    return [*column.fields, lengths] if lengths and varied else column.fields


def _values_row(counted: Counted, bars: str) -> Sequence[str]:
    title, field = counted
    first = drawn = last = ""
    for histogram in histograms([field]):
        heights = histogram.percent / histogram.percent.max() * (len(bars) - 1)
        drawn = "".join(bars[math.ceil(height)] for height in heights)
        first, last = spelled(np.append(histogram.starts[0], histogram.last))
    if not field.exact and drawn:
        first, last = f"~{first}", f"~{last}"
    places = field.most_frequent(MOST_IN_TABLE)
    shares = (spelled_percent(share, field.exact) for share in field.percent(field.counts[places]))
    frequent = ", ".join(map("{} ({})".format, spelled_at(field, places), shares))
    if field.exact and field.distinct == field.entries > MOST_IN_TABLE:
        frequent = "none repeats"
    return title, spelled_count(field.distinct, field.exact), first, drawn, last, frequent


def _common_rows(comparison: Comparison) -> Iterator[Sequence[str]]:
    data, other, by = comparison.data, comparison.other, comparison.row_columns
    yield "OTHER's rows", f"{other.rows:,}"
    among = "" if data.schema.keys() == set(by) == other.schema.keys() else f", by {', '.join(by)}"
    yield (
        "also in the data",
        spelled_share(comparison.rows_in_both) + among if by else "no column in both",
    )
    for name, (span, not_later) in comparison.time_overlaps():
        overlap = "from {} to {}".format(*spelled(span)) if len(span) else "nowhere"
        later = f"{spelled_share(not_later)} of OTHER's are not after the data's last"
        yield f"{name} overlaps", f"{overlap}; {later}"


def _unseen_rows(comparison: Comparison) -> Iterator[Sequence[str]]:
    own, theirs = comparison.data.schema, comparison.other.schema
    for name in {**own, **theirs}:
        if name not in own or name not in theirs:
            yield name, f"only {'the data' if name in own else 'OTHER'} has this column"
        elif shares := comparison.unseen(name):
            titles = (field.title for field in comparison.data.columns[name].fields)
            yield from zip(titles, map(spelled_share, shares), strict=True)
        else:
            yield name, f"not compared: {_kind(own[name])}, but in OTHER {_kind(theirs[name])}"


def _kind(kind: ColumnType) -> str:
    return f"{kind!r} in {kind.meaning.zone}" if kind.meaning.zone else repr(kind)


def _column_json(column: ColumnSummary) -> Json:
    least, most = plain_values(column.extremes) or [None, None]
    return {
        "entries": column.counter.entries,
        "missing": column.missing,
        "least": least,
        "most": most,
        "longest_row": column.longest_row,
        "fields": list(map(_values_json, column.fields)),
        "lengths": column.lengths and _values_json(column.lengths),
    }


def _values_json(counted: Counted) -> Json:
    field = counted.frequencies
    places = field.most_frequent(MOST_IN_JSON)
    values = plain_values(take_column(field.values, places))
    frequent = [
        {"value": shortened(value) if isinstance(value, str) else value, "percent": percent}
        for value, percent in zip(values, field.percent(field.counts[places]).tolist(), strict=True)
    ]
    binned = [
        {"starts": plain_values(starts), "last": plain_values(last)[0], "percent": percent.tolist()}
        for starts, last, percent, _ in histograms([field])
    ]
    figures = {"exact": field.exact, "distinct": field.distinct, "most_frequent": frequent}
    return figures | {"histogram": binned[0] if binned else None}


def _comparison_json(comparison: Comparison) -> Json:
    other = comparison.other
    return {
        "rows": other.rows,
        "types": {name: _kind(kind) for name, kind in other.schema.items()},
        "rows_in_both": comparison.rows_in_both._asdict() | {"by": comparison.row_columns},
        "unseen": {
            name: [share._asdict() for share in shares]
            for name in comparison.data.schema
            if (shares := comparison.unseen(name))
        },
        "times": {
            name: {"overlap": plain_values(span) or None, "not_later": not_later._asdict()}
            for name, (span, not_later) in comparison.time_overlaps()
        },
    }
