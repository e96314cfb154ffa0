"""JSON Lines by Python's own parser: which lines are records, and which are bad."""

import json

FAMILIES = {bool: "boolean", int: "number", float: "number", str: "text", list: "list"}
CLASHES = [{"real", "inexact"}, {"negative", "unsigned"}]


class Members(list):
    """The keys and values of an object, which may have a key twice."""


def parsed(line):
    """Raises ValueError for a line that is no JSON. NaN is a null."""
    return json.loads(
        line.decode(errors="surrogateescape"),
        object_pairs_hook=Members,
        parse_constant=lambda word: None if word == "NaN" else float(word),
        parse_float=lambda text: float(text) if abs(float(text)) < float("inf") else OverflowError,
    )


def records_of(lines, wanted=None):
    """The records as dicts, with only the `wanted` keys, and the numbers of the bad lines."""
    records, bad, kinds = [], [], {}
    for number, line in enumerate(lines, 1):
        if not line.strip(b" \t"):
            continue
        try:
            if not isinstance(members := parsed(line), Members):
                raise ValueError("no object")
            members = Members(pair for pair in members if wanted is None or pair[0] in wanted)
            record = _checked(members, (), with_line := dict(kinds))
        except ValueError:
            bad.append(number)
        else:
            records.append(record)
            kinds = with_line
    return records, bad


def _checked(value, path, kinds):
    """`value` with dicts for its objects. Its kinds are added to those of its path."""
    if value is None:
        return None
    if value is OverflowError or (isinstance(value, list) and len(path) >= 64):
        raise ValueError("past a limit")
    own = kinds[path] = kinds.get(path, frozenset()) | _kinds_of(value)
    if len(own & {*FAMILIES.values(), "object"}) > 1 or any(clash <= own for clash in CLASHES):
        raise ValueError("another kind")
    if isinstance(value, Members):
        if len(dict(value)) < len(value):
            raise ValueError("a key twice")
        "".join(key for key, _ in value).encode()
        return {key: _checked(inner, (*path, key), kinds) for key, inner in value}
    if isinstance(value, list):
        return [_checked(entry, (*path, None), kinds) for entry in value]
    return value.encode().decode() if isinstance(value, str) else value


def _kinds_of(value):
    kinds = {FAMILIES.get(type(value), "object")}
    if type(value) is not int:
        return kinds | {"real"} if type(value) is float else kinds
    if not -(2**63) <= value < 2**64:
        raise ValueError("more than 64 bits")
    facts = {"negative": value < 0, "inexact": abs(value) > 2**53, "unsigned": value >= 2**63}
    return kinds | {name for name, holds in facts.items() if holds}
