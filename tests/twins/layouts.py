"""Each layout in plain Python, on lists of rows."""


def pad(rows, *, length=None, multiple=1, fill=0, side="right", terminal=None, keep=None):
    ending = [] if terminal is None else [terminal]
    if keep:
        room = length - len(ending)
        rows = [row[:room] if keep == "first" else row[max(len(row) - room, 0) :] for row in rows]
    rows = [row + ending for row in rows]
    width = length or max(map(len, rows), default=len(ending))
    while width % multiple:
        width += 1

    def filled(row, symbol):
        filling = [symbol] * (width - len(row))
        return row + filling if side == "right" else filling + row

    return (
        [filled(row, fill) for row in rows],
        [len(row) for row in rows],
        [filled([True] * len(row), False) for row in rows],
    )


def cells(ids, values):
    """(row, id) -> the sum of its values, sorted."""
    sums = {}
    for row, pairs in enumerate(map(zip, ids, values)):
        for i, value in pairs:
            sums[row, i] = sums.get((row, i), 0) + value
    return dict(sorted(sums.items()))


def dense(ids, values, width):
    sums = cells(ids, values)
    return [[sums.get((row, i), 0) for i in range(width)] for row in range(len(ids))]


def one_hot(rows, classes):
    return [[int(i in row) for i in range(classes)] for row in rows]


def by_field(ids, values, ids_of_field):
    """Name -> the field's rows of places, and its rows of values."""
    split = {}
    for name, own in ids_of_field.items():
        place = {i: rank for rank, i in enumerate(sorted(own))}
        split[name] = (
            [[place[i] for i in row if i in place] for row in ids],
            [[value for i, value in pairs if i in place] for pairs in map(zip, ids, values)],
        )
    return split


def jagged(columns):
    rows = [row for column in columns.values() for row in column]
    return list(columns), [i for row in rows for i in row], [len(row) for row in rows]


def random_entries(rng, rows, choices, *, longest=7):
    """Rows of ids, some empty, unsorted or with repeats, and values whose sums are exact."""
    ids = [rng.choice(choices, rng.integers(longest)).tolist() for _ in range(rows)]
    return ids, [(rng.integers(-8, 9, len(row)) / 4).tolist() for row in ids]
