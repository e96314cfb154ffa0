"""A survey as a picture: for each field, a histogram beside its most frequent values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from feedline.columns.column import Array
from feedline.runtime.errors import printable
from feedline.survey.columns import Counted
from feedline.survey.comparing import Comparison, Share
from feedline.survey.counting import Frequencies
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS, MOST_BARS = 48, 6
COLOURS = ("#2b6cb0", "#e07b1a")
# A panel and the heading, in inches. Laying them out by their labels would take many seconds.
WIDTH, HEIGHT, HEADING = 6.4, 1.85, 0.5
# Where a bar is so many times as high as another, the axis is logarithmic.
LARGEST_RATIO = 300
_CAPTION = {"fontsize": 7, "color": "0.4"}
_STYLE = {"text.parse_math": False, "text.usetex": False, "font.size": 7.5}


class _Panel(NamedTuple):
    """A field or the lengths of the column `name`, with the other source's if it has them.

    `binned` has what the histogram shows of each source. For text, that is its lengths.
    """

    name: str
    own: Counted
    theirs: Frequencies | None
    binned: list[Frequencies]
    unseen: Share | None = None


def draw(figure: Figure, survey: Survey, comparison: Comparison | None) -> None:
    """Give the empty `figure` its size and its panels."""
    import matplotlib
    from matplotlib.patches import Rectangle

    panels = list(_panels(survey, comparison))
    shown = panels[:MOST_PANELS]
    across = 1 if len(shown) < 4 else 2 if len(shown) < 21 else 3
    height = HEADING + HEIGHT * math.ceil(len(shown) / across)
    figure.set_layout_engine("none")
    figure.set_size_inches(WIDTH * across, height)

    def axes_at(left: float, bottom: float, width: float) -> Axes:
        whole = WIDTH * across
        axes = figure.add_axes((left / whole, bottom / height, width / whole, 1 / height))
        axes.spines[["top", "right"]].set_visible(False)
        return axes

    def write(left: float, bottom: float, text: str, **style: str | float) -> None:
        figure.text(left / WIDTH / across, bottom / height, _drawable(text), style)

    with matplotlib.rc_context(_STYLE):
        more = f"; the first {len(shown)} of {len(panels):,} panels" * (len(panels) > len(shown))
        write(0.15, height - 0.22, f"{survey.rows:,} rows{more}", size=10, color=COLOURS[0])
        if comparison:
            common = spelled_share(comparison.rows_in_both)
            heading = f"OTHER: {comparison.other.rows:,} rows, {common} also in the data"
            write(0.15, height - 0.4, heading, size=10, color=COLOURS[1])
        for number, panel in enumerate(shown):
            left = WIDTH * (number % across)
            bottom = height - HEADING - HEIGHT * (number // across + 1) + 0.35
            corner, size = (left + 0.06, bottom - 0.29), (WIDTH - 0.12, HEIGHT - 0.12)
            inches = figure.dpi_scale_trans
            figure.add_artist(Rectangle(corner, *size, fill=False, ec="0.8", transform=inches))
            write(left + 0.15, bottom + 1.24, _title(panel), size=9, weight="bold")
            _draw_histogram(axes_at(left + 0.72, bottom, 2.3), panel)
            _draw_most_frequent(axes_at(left + 4.8, bottom, 1.4), panel, comparison)


def _panels(survey: Survey, comparison: Comparison | None) -> Iterator[_Panel]:
    for name, column in survey.columns.items():
        theirs, unseen, sides = [], [], [column]
        if comparison and (theirs := comparison.fields_of(name)):
            unseen, sides = comparison.unseen(name), [column, comparison.other.columns[name]]
        lengths = [side.lengths.frequencies for side in sides if side.lengths]
        for field, other, share in zip_longest(column.fields, theirs, unseen):
            values = [field.frequencies, other] if other else [field.frequencies]
            plain_text = column.kind.text and not column.kind.ragged
            yield _Panel(name, field, other, lengths if plain_text else values, share)
        if column.kind.ragged and column.lengths:
            yield _Panel(name, column.lengths, lengths[1] if theirs else None, lengths)


def _title(panel: _Panel) -> str:
    title, field = panel.own
    parts = [f"{spelled_count(field.distinct, field.exact)} distinct"]
    if field.gaps:
        missing = 100 * field.gaps / (field.gaps + field.entries)
        parts.append(f"{spelled_percent(missing, True)} missing")
    if unseen := panel.unseen:
        parts.append(f"lacks {spelled_percent(unseen.percent, unseen.exact)} of OTHER's")
    return f"{shortened(title, 30)}: {', '.join(parts)}"


def _draw_histogram(axes: Axes, panel: _Panel) -> None:
    found = histograms(panel.binned)
    if not found:
        return axes.set_axis_off()
    starts, last, _, whole = found[0]
    places, width = np.arange(len(starts)), 0.9 / len(found)
    for number, histogram in enumerate(found):
        lefts = places + 0.05 + number * width
        axes.bar(lefts, histogram.percent, width, align="edge", color=COLOURS[number])
    _label_bins(axes, starts, last, whole)
    notes = ["histogram" if panel.binned[0] is panel.own.frequencies else "length in bytes"]
    if not all(field.exact for field in panel.binned):
        notes.append("estimated")
    filled = np.concatenate([histogram.percent[histogram.percent > 0] for histogram in found])
    if filled.max() > LARGEST_RATIO * filled.min():
        notes.append("log scale")
        axes.set_yscale("log")
        axes.minorticks_off()
    axes.set_title(", ".join(notes), _CAPTION, "left", 2, y=1)
    axes.yaxis.set_major_formatter("{x:g}%")


def _label_bins(axes: Axes, starts: Array, last: Array, whole: bool) -> None:
    """A bin of one number is labelled in its middle, and others at their edges."""
    single = whole and bool((np.diff(starts.astype(np.int64)) == 1).all())
    edges = starts if single else np.append(starts, last)
    labels = spelled(edges) if whole else _rounded(edges)
    count = max(2, 36 // (max(map(len, labels)) + 2))
    step = math.ceil((len(edges) - 1) / (count - 1)) or 1
    shown = np.unique(np.append(np.arange(0, len(edges) - step / 2 - 1, step), len(edges) - 1))
    axes.set_xticks(shown + 0.5 * single, [labels[int(place)] for place in shown])


def _rounded(edges: Array) -> list[str]:
    """The edges with as few digits as tell them apart."""
    for digits in range(3, 18):
        labels = [f"{edge:.{digits}g}" for edge in edges.tolist()]
        if len(set(labels)) == len(set(edges.tolist())):
            break
    return labels


def _draw_most_frequent(axes: Axes, panel: _Panel, comparison: Comparison | None) -> None:
    field = panel.own.frequencies
    places = field.most_frequent(MOST_BARS)
    if not len(places) or field.distinct == field.entries > MOST_BARS:
        return axes.set_axis_off()
    series: Sequence[tuple[Array, bool]] = [(field.percent(field.counts[places]), field.exact)]
    if comparison and (theirs := panel.theirs):
        series = [*series, (comparison.percent_in(panel.name, theirs, field, places), theirs.exact)]
    rows, height = np.arange(len(places)), 0.86 / len(series)
    for number, (percent, exact) in enumerate(series):
        bars = axes.barh(rows + number * height, percent, height, color=COLOURS[number])
        labels = [spelled_percent(share, exact) for share in percent]
        axes.bar_label(bars, labels, padding=2, size=7.5 - 2.2 * (len(series) - 1))
    labels = [_drawable(label) for label in spelled_at(field, places)]
    axes.set_yticks(rows + (0.86 - height) / 2, labels, parse_math=False, usetex=False)
    axes.set(xticks=[], ylim=(MOST_BARS - 0.4, -0.6), xlim=(0, 1.35 * axes.get_xlim()[1]))
    axes.spines["bottom"].set_visible(False)
    axes.set_title("most frequent", _CAPTION, "left", 2, y=1)


def _drawable(text: str) -> str:
    """`text` with escapes for the letters that the font lacks, which would be empty boxes."""
    from matplotlib import font_manager

    known = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return "".join(c if known.get_char_index(ord(c)) else ascii(c)[1:-1] for c in printable(text))
