"""The line formats in plain Python: a line gives a row, None if it holds none, or a ValueError."""

import itertools
import math
import re
from dataclasses import replace

import numpy as np

REAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
SIGNED = re.compile(r"[+-]?\d+", re.A)


def require(condition):
    if not condition:
        raise ValueError


def real(text, format):
    require(REAL.fullmatch(text))
    with np.errstate(over="ignore"):
        value = float(np.dtype(format.dtype or "float64").type(float(text)))
    require(not math.isinf(value) or "inf" in text.lower())
    return value


def signed(text, dtype="int64"):
    require(SIGNED.fullmatch(text) and np.iinfo(dtype).min <= int(text) <= np.iinfo(dtype).max)
    return int(text)


def an_id(text, format):
    require(text[:1] not in "+-")
    return signed(text, format.id_dtype)


def tokens_of(line):
    return re.findall(r"[^ \t]+", line)


def entries(tokens, format, names):
    columns = {name: [] for name in names}
    for token in tokens:
        for name, text in zip(names, token.split(":"), strict=True):
            columns[name].append((real if name == "values" else an_id)(text, format))
    return columns


def libsvm(line, given):
    """Without a dtype, only the label may become float64."""
    format = replace(given, dtype=given.dtype or "float32")
    tokens = tokens_of(line.partition("#")[0])
    if not tokens:
        return None
    label, colon, weight = tokens[0].partition(":")
    if format.multilabel and colon and "," not in label:
        row = {"label": []}
    else:
        del tokens[0]
        listed = format.multilabel
        row = {
            "label": [an_id(t, format) for t in label.split(",")] if listed else real(label, given)
        }
        if colon:
            row["weight"] = real(weight, format)
    if tokens and tokens[0].startswith("qid:"):
        row["qid"] = signed(tokens.pop(0)[4:])
    elif colon and not format.multilabel:  # most lines of the cases have no weight
        require(not (line[0] in " \t" and re.fullmatch("[0-9]+", label)))
    if not format.binary:
        return row | entries(tokens, format, ["ids", "values"])
    pairs = [token.partition(":") for token in tokens]
    for _, colon, value in pairs:
        require(not colon or (REAL.fullmatch(value) and float(value) != 0))
    return row | {"ids": [an_id(pair[0], format) for pair in pairs]}


def libffm(line, format):
    if tokens := tokens_of(line.partition("#")[0]):
        row = entries(tokens[1:], format, ["fields", "ids", "values"])
        return {"label": real(tokens[0], format)} | row


def ipinyou(line, format):
    if tokens := tokens_of(line.partition("#")[0]):
        click, price, *rest = tokens
        row = {"label": real(click, format), "price": signed(price)}
        return row | entries(rest, format, ["ids", "values"])


def pointer(line, format):
    if not (tokens := tokens_of(line.lower())):
        return None
    end = tokens.index("output") if "output" in tokens else len(tokens)
    numbers = [real(token, format) for token in tokens[:end]]
    row = {"points": [list(point) for point in zip(numbers[::2], numbers[1::2], strict=True)]}
    require(numbers)
    if end < len(tokens):
        tour = [an_id(token, format) for token in tokens[end + 1 :]]
        row["tour"] = tour = tour[:-1] if len(tour) > 1 and tour[0] == tour[-1] else tour
        cities = set(range(1, end // 2 + 1))
        require(tour and len({*tour}) == len(tour) and {*tour} <= cities)
        require(format.task == "hull" or {*tour} == cities)
    return row


ROUTE_WORDS = {"depots": "depot", "points": "customer", "demands": "demand"}
ROUTE_PARTS = {*ROUTE_WORDS.values(), "capacity", "tw", "service", "cost", "output", "node_flag"}


def routes(line, format):
    parts, numbers = {}, None
    for token in re.findall(r'[^ \t,;"]+', line.lower()):
        if (word := ROUTE_WORDS.get(token, token)) in ROUTE_PARTS:
            require(word not in parts)
            numbers = parts[word] = []
        else:
            require(numbers is not None and math.isfinite(real(token, format)))
            numbers.append(real(token, format))
    if not parts:
        return None
    count = len(parts.get("customer", [])) // 2
    demand = parts.get("demand", [])
    demand = demand if len(demand) == count + 1 and demand[0] == 0 else [0.0, *demand]
    sizes = {"depot": 2, "customer": 2 * count, "capacity": 1}
    require(
        count and len(demand) == count + 1 and min(demand) >= 0 and sizes.keys() <= parts.keys()
    )
    sizes |= {"tw": 2 * count + 2, "service": count + 1, "cost": 1, "node_flag": 2 * count}
    require(all(len(parts[word]) == size for word, size in sizes.items() if word in parts))
    points = in_pairs(parts["depot"] + parts["customer"])
    row = {"points": points, "demand": demand, "capacity": parts["capacity"][0]}
    row |= {"window": in_pairs(parts["tw"])} if "tw" in parts else {}
    row |= {"service": parts["service"]} if "service" in parts else {}
    if "node_flag" in parts:
        nodes, flags = parts["node_flag"][:count], parts["node_flag"][count:]
        require("output" not in parts and flags[0] == 1 and {*flags} <= {0, 1})
        parts["output"] = [
            n for node, flag in zip(nodes, flags, strict=True) for n in [0] * int(flag) + [node]
        ]
    if "output" in parts:
        require(sorted(filter(None, parts["output"])) == list(range(1, count + 1)))
        path = [int(node) for node, _ in itertools.groupby([0, *parts["output"], 0])]
        row["routes"], row["length"] = path[1:-1], 0.0
        for (x, y), (u, v) in itertools.pairwise(points[node] for node in path):
            row["length"] += math.sqrt((x - u) * (x - u) + (y - v) * (y - v))
    return row


def in_pairs(numbers):
    return [list(pair) for pair in zip(numbers[::2], numbers[1::2], strict=True)]


def slot_texts(tokens, format, names):
    texts = {}
    if format.counted:
        for name in names:
            require(tokens and tokens[0][0] not in "+-")
            count = signed(tokens[0], "uint64")
            require(count < len(tokens))
            texts[name], tokens = tokens[1 : count + 1], tokens[count + 1 :]
        require(not tokens)
    for token in tokens:
        name, text = token.split(":")[:: -1 if format.value_first else 1]
        require(name and text and min(name) >= " ")
        texts.setdefault(name, []).append(text)
    return texts


def slots(line, format):
    if not (tokens := tokens_of(line)):
        return None
    listed = [(e, None) if isinstance(e, str) else e for e in (*format.sparse, *format.dense)]
    texts = slot_texts(tokens, format, [name for name, _ in listed])
    if not listed:
        return {
            name: [
                signed(t, format.id_dtype) if SIGNED.fullmatch(t) else real(t, format)
                for t in found
            ]
            for name, found in texts.items()
        }
    row = {}
    for place, (name, width) in enumerate(listed):
        if place >= len(format.sparse):
            values = [real(t, format) for t in texts.get(name, [])] or [0.0] * (width or 0)
        else:
            values = [an_id(t, format) for t in texts.get(name, [])]
            if not values and format.fill is not None:
                values = [format.fill] * (width or 1)
        require(width in (None, len(values)))
        row[name] = values[0] if width == 1 else values
    return row


def as_columns(rows, format):
    """Name -> rows. A row that lacks a column gets what the format gives it."""
    fill = getattr(format, "fill", None)
    absent = {"libsvm": {"qid": -1, "weight": 1.0}, "routes": {"length": math.nan}}
    absent = absent.get(format.name, {})
    columns = {
        name: [row.get(name, absent.get(name, [] if fill is None else [fill])) for row in rows]
        for name in dict.fromkeys(name for row in rows for name in row)
    }
    if format.name == "slots" and not (format.sparse or format.dense):
        for name, column in columns.items():
            if any(isinstance(value, float) for row in column for value in row):
                columns[name] = [[real(repr(value), format) for value in row] for row in column]
    for name in getattr(format, "names", None) or ():
        if any(isinstance(value, float) for value in columns[name]):
            columns[name] = [real(repr(value), format) for value in columns[name]]
    return columns if format.dtype else {name: narrowed(rows) for name, rows in columns.items()}


def narrowed(rows):
    """Reals are float32, unless that does not give back the digits of one beyond 2**14."""

    def comes_back(value):
        if abs(value) >= 2**24:
            return rounded(value) == value
        return value in (rounded(value), *(round(rounded(value), n) for n in range(1, 9)))

    def rounded(value):
        if isinstance(value, list):
            return list(map(rounded, value))
        with np.errstate(over="ignore"):
            return float(np.float32(value)) if isinstance(value, float) else value

    values = [value for row in rows for value in (row if isinstance(row, list) else [row])]
    return rows if any(abs(v) > 2**14 and not comes_back(v) for v in values) else rounded(rows)
