"""The feature steps in plain Python, on the list of one field's values."""

from collections import Counter

import xxhash


def is_missing(value):
    return value in ("", -1) or value != value


def vocabulary(values, min_count=1, max_size=None):
    """Value -> id."""
    counts = Counter(value for value in values if not is_missing(value))
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    kept = [value for value in ranked if counts[value] >= min_count][: max_size and max_size - 3]
    return {value: 3 + rank for rank, value in enumerate(kept)}


def ids(known, values):
    return [1 if is_missing(value) else known.get(value, 2) for value in values]


def crossed(values, buckets):
    state = 0
    for value in values:
        text = "" if is_missing(value) else value if isinstance(value, str) else str(int(value))
        state = xxhash.xxh32_intdigest(text.encode(), state)
    return state % buckets


def hashed(text, buckets):
    return xxhash.xxh32_intdigest(text.encode()) % buckets
