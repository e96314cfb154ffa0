"""Features as they were at the time, in plain Python. Data is a dict of lists."""

import math

FIGURES = {"sum": math.fsum, "mean": lambda x: math.fsum(x) / len(x), "min": min, "max": max}


def _earlier(rows, row, events, by, time, delay, where):
    """The events of the row's group that it may know of, oldest first."""
    found = [
        event
        for event in range(len(events[by[0]]))
        if all(events[key][event] == rows[key][row] for key in by)
        and (where is None or events[where][event])
        and (time is None or events[time][event] < rows[time][row] - delay)
    ]
    return sorted(found, key=events[time].__getitem__) if time else found


def histories(rows, events, column, *, by, time, length=None, delay=0, where=None):
    found = (_earlier(rows, row, events, by, time, delay, where) for row in range(len(rows[by[0]])))
    return [[events[column][event] for event in own][-(length or 0) :] for own in found]


def _figure(name, values):
    values = [value for value in values if value == value]
    if not values:
        return 0.0 if name == "sum" else math.nan
    if name in ("sum", "mean") and not all(map(math.isfinite, values)):
        return sum(values)
    return FIGURES[name](values)


def aggregates(rows, events, statistics, *, by, time, windows, delay=0, where=None):
    figures = {}
    for row, now in enumerate(rows[time]):
        earlier = _earlier(rows, row, events, by, time, delay, where)
        for window in windows:
            suffix = "" if window is None else f"_{window}"
            own = [e for e in earlier if window is None or events[time][e] >= now - delay - window]
            figures.setdefault(f"count{suffix}", []).append(len(own))
            for column, names in statistics.items():
                for name in names:
                    value = _figure(name, [events[column][event] for event in own])
                    figures.setdefault(f"{column}_{name}{suffix}", []).append(value)
        since = now - events[time][earlier[-1]] if earlier else math.nan
        figures.setdefault("since", []).append(since)
    return figures
