"""The views of an interaction log in plain Python. Data is a dict of lists, one for each column."""

from collections import Counter


def _rows(data):
    return range(len(next(iter(data.values()))))


def _chosen(data, rows):
    return {name: [column[row] for row in rows] for name, column in data.items()}


def _group_in_time(data, row, by, time):
    group = [other for other in _rows(data) if data[by][other] == data[by][row]]
    return sorted(group, key=data[time].__getitem__) if time else group


def sort_by(data, *columns):
    return _chosen(data, sorted(_rows(data), key=lambda row: [data[c][row] for c in columns]))


def k_core(data, least):
    while True:
        counts = {name: Counter(data[name]) for name in least}
        rows = [r for r in _rows(data) if all(counts[c][data[c][r]] >= least[c] for c in least)]
        if len(rows) == len(_rows(data)):
            return data
        data = _chosen(data, rows)


def split_at(data, column, boundaries):
    part_of = [sum(value >= boundary for boundary in boundaries) for value in data[column]]
    parts = range(len(boundaries) + 1)
    return [_chosen(data, [r for r in _rows(data) if part_of[r] == part]) for part in parts]


def split_last(data, counts, *, by, time=None):
    tail = [part for part, count in enumerate(counts, 1) for _ in range(count)]
    parts = [[] for _ in range(len(counts) + 1)]
    for row in _rows(data):
        group = _group_in_time(data, row, by, time)
        first = len(group) - len(tail)
        parts[([0] * first + tail)[group.index(row)] if first > 0 else 0].append(row)
    return [_chosen(data, rows) for rows in parts]


def with_history(data, columns, *, by, time=None, length=None, where=None, prefix="history_"):
    when = data[time] if time else _rows(data)
    enters = data[where] if isinstance(where, str) else where
    histories = [
        [
            other
            for other in _group_in_time(data, row, by, time)
            if when[other] < when[row] and (enters is None or enters[other])
        ][-length if length else 0 :]
        for row in _rows(data)
    ]
    return data | {
        prefix + name: [[data[name][row] for row in rows] for rows in histories]
        for name in ([columns] if isinstance(columns, str) else columns)
    }


def join(data, other, on, *, key=None, prefix="", missing="raise", filling=None):
    """`filling` has each column's value for an absent key."""
    key = key or on
    row_of = {value: row for row, value in enumerate(other[key]) if value == value and value != ""}
    if missing == "drop":
        data = _chosen(data, [row for row in _rows(data) if data[on][row] in row_of])

    def found(name, value):
        if isinstance(value, list):
            return [found(name, entry) for entry in value]
        if missing == "fill" and value not in row_of:
            return filling[name]
        return other[name][row_of[value]]

    return data | {prefix + name: found(name, data[on]) for name in other if name != key}


def sessions(data, *, by, time, gap):
    """For each row, the first row of its session."""
    firsts = {}
    for row in sorted(_rows(data), key=data[time].__getitem__):
        group = _group_in_time(data, row, by, time)
        before = group[group.index(row) - 1] if group[0] != row else None
        goes_on = before is not None and data[time][row] - data[time][before] <= gap
        firsts[row] = firsts[before] if goes_on else row
    return [firsts[row] for row in _rows(data)]


def drop_repeats(data, columns, *, by, time=None, adjacent=False):
    def is_new(row):
        group = _group_in_time(data, row, by, time)
        earlier = group[: group.index(row)][-1 if adjacent else 0 :]
        return all(any(data[c][other] != data[c][row] for c in columns) for other in earlier)

    return _chosen(data, list(filter(is_new, _rows(data))))


def windows(data, cut, length, stride):
    """The columns `cut` are cut like the first of them."""
    spans = []
    for row, entries in enumerate(data[cut[0]]):
        own, end = [], len(entries)
        while end > 0 and not (own and own[0][1] == 0):
            own.insert(0, (row, max(end - length, 0), end))
            end -= stride
        spans += own
    return {
        name: [column[row][first:end] if name in cut else column[row] for row, first, end in spans]
        for name, column in data.items()
    }
