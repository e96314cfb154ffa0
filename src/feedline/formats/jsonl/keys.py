"""The keys of JSON records and the kinds of their values, learnt record by record.

A kind is None (only nulls so far), a name from `_ARROW_TYPES`, a tuple of one kind for a list, or
a dict of kinds for an object. Kinds are never changed in place, so threads share them, and
`learnt` gives the very same object back where a record adds nothing.
"""

from collections.abc import Collection
from typing import Any, TypeAlias

import pyarrow as pa

MOST_LEVELS = 64
MOST_COLUMNS = 10_000
TOO_DEEP = f"this record is nested more than {MOST_LEVELS} levels deep. Flatten it."
# Stands for the value of a key that an object has more than once.
TWICE = object()

Kind: TypeAlias = Any

_ARROW_TYPES = {
    None: pa.null(),
    "boolean": pa.bool_(),
    "text": pa.large_string(),
    "integer": pa.int64(),
    "unsigned": pa.uint64(),
    "real": pa.float64(),
}
_NUMBERS = ("integer", "unsigned", "real")
_IN_WORDS = {"boolean": "true or false", "text": "text"} | dict.fromkeys(_NUMBERS, "a number")
_REMEDY = "Mend the line, or name the other columns in columns=."


class BadValue(ValueError):
    """A value that its column cannot hold."""


def paths_to(columns: Collection[str]) -> set[str]:
    """The names of `columns`, and of all objects that could hold them."""
    return {name[:end] for name in columns for end, mark in enumerate(f"{name}.") if mark == "."}


def learnt(kind: Kind, value: Any, paths: set[str] | None, name: str = "", level: int = 0) -> Kind:
    """The kind that holds `value` too. Keys outside `paths`, if there are any, are passed over."""
    if value is None:
        return kind
    if not isinstance(value, dict | list):
        return _with_scalar(kind, value, name)
    if level >= MOST_LEVELS:
        raise BadValue(TOO_DEEP)
    if isinstance(value, list):
        _check_alike(kind, (None,), name)
        inner = kind and kind[0]
        for entry in value:
            inner = learnt(inner, entry, paths, name, level + 1)
        return kind if kind and inner is kind[0] else (inner,)
    _check_alike(kind, {}, name)
    known, news = {} if kind is None else kind, {}
    for key, entry in value.items():
        path = f"{name}.{key}" if level else key
        if paths is None or path in paths:
            wider = learnt(known.get(key), entry, paths, path, level + 1)
            if key not in known or wider is not known[key]:
                _check_text(key, path)
                news[key] = wider
    return known | news if news else known


def joined(kind: Kind, other: Kind) -> Kind:
    """The kind that holds both, or a BadValue."""
    if kind is None or other is None:
        return other if kind is None else kind
    _check_alike(kind, other, "")
    if isinstance(kind, dict):
        return kind | {key: joined(kind.get(key), inner) for key, inner in other.items()}
    if isinstance(kind, tuple):
        return (joined(kind[0], other[0]),)
    return max(kind, other, key=_NUMBERS.index) if kind in _NUMBERS else kind


def arrow_type(kind: Kind, unseen: Collection[str] = ()) -> Any:
    """With a field of nulls for each key under which one of the columns `unseen` could turn up."""
    if isinstance(kind, tuple):
        return pa.list_(arrow_type(kind[0], unseen))
    if not isinstance(kind, dict):
        return _ARROW_TYPES[kind]
    fields = {key: pa.null() for key in sorted(paths_to(unseen) - kind.keys())}
    for key, inner in kind.items():
        below = [name[len(key) + 1 :] for name in unseen if name.startswith(f"{key}.")]
        fields[key] = arrow_type(inner, below)
    return pa.struct(list(fields.items()))


def _with_scalar(kind: Kind, value: Any, name: str) -> Kind:
    if value is TWICE:
        raise BadValue(f'found the key "{name}" twice. {_REMEDY}')
    if isinstance(value, str):
        _check_text(value, name)
        own = "text"
    elif isinstance(value, bool):
        own = "boolean"
    elif isinstance(value, float):
        own = "real"
    elif -(2**63) <= value < 2**64:
        own = "integer" if value < 2**63 else "unsigned"
    else:
        raise BadValue(f'"{name}" has an integer of more than 64 bits. Write it in quotes.')
    if own is kind:
        return kind
    _check_alike(kind, own, name)
    wider = joined(kind, own)
    if own != "real" and wider == "real" and abs(value) > 2**53:
        raise BadValue(f'"{name}" has reals, and {value} is too large for one to hold. {_REMEDY}')
    if wider == "unsigned" and value < 0:
        raise BadValue(f'"{name}" has {value} beside integers beyond int64. {_REMEDY}')
    return kind if wider == kind else wider


def _check_text(text: str, name: str) -> None:
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        raise BadValue(
            f'"{name}" has half of a surrogate pair, such as a cut emoji. {_REMEDY}'
        ) from None


def _check_alike(kind: Kind, found: Kind, name: str) -> None:
    if kind is not None and _in_words(kind) != _in_words(found):
        raise BadValue(
            f'found {_in_words(found)} in "{name}", which had {_in_words(kind)} before. {_REMEDY}'
        )


def _in_words(kind: Kind) -> str:
    if isinstance(kind, dict | tuple):
        return "an object" if isinstance(kind, dict) else "a list"
    return _IN_WORDS[kind]
