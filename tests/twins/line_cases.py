"""What the shared suite needs to know of each line format. A new format adds its cases here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from twins import delimited
from twins import line_formats as twin

import feedline as fl
from feedline.formats.routes import Routes


class Case(NamedTuple):
    format: object
    # A good line, from a `random.Random`.
    line: Callable
    # The twin: (line, format) -> name -> value.
    row: Callable
    bad_lines: list[str]
    writes: bool = True
    # Lines before the first record.
    header: str = ""
    # Whether the twin refuses just the lines that the scanner does, so that lines can be mangled.
    strict: bool = True


def a_real(rng):
    value = rng.choice([rng.random(), rng.gauss(0, 1e4), rng.random() ** 12, 1.0])
    return format(
        value, rng.choice(["", ".17g", ".6g", ".6g", ".4f", ".0f", ".2E", "+.3f", ".13f"])
    )


def an_id(rng, bits=31):
    return rng.getrandbits(rng.randint(1, bits))


def spaced(rng, tokens):
    blanks = rng.choice([[" "], [" "], [" ", " ", "\t", "  "]])
    return "".join(token + rng.choice(blanks) for token in tokens)[: rng.choice([-1, None])]


def pairs(rng, bits=31):
    return [f"{an_id(rng, bits)}:{a_real(rng)}" for _ in range(rng.randint(0, 9))]


def libsvm_line(rng, bits=63):
    start = [a_real(rng) + (f":{a_real(rng)}" if rng.random() < 0.1 else "")]
    start += [f"qid:{an_id(rng, 63)}"] * (rng.random() < 0.1)
    return spaced(rng, start + pairs(rng, bits)) + rng.choice(["", "", "", "# 7:9"])


def multilabel_line(rng):
    labels = ",".join(str(an_id(rng)) for _ in range(rng.randint(0, 3)))
    return spaced(rng, [labels, "0:1", *pairs(rng)])


def binary_line(rng):
    ids = [f"{an_id(rng)}{rng.choice(['', ':1'])}" for _ in range(rng.randint(0, 4))]
    return spaced(rng, ["1", *ids])


def libffm_line(rng):
    return spaced(rng, [a_real(rng), *(f"{an_id(rng)}:{pair}" for pair in pairs(rng))])


def ipinyou_line(rng):
    return spaced(rng, [str(rng.randint(0, 1)), str(an_id(rng)), *pairs(rng)])


def pointer_line(rng, hull=False):
    cities = rng.randint(1, 6)
    tour = rng.sample(range(1, cities + 1), rng.randint(1, cities) if hull else cities)
    output = ["output", *map(str, tour + tour[: rng.randint(0, 1)])] if rng.random() < 0.8 else []
    return spaced(rng, [a_real(rng) for _ in range(2 * cities)] + output)


def routes_line(rng, lehd=False):
    count = rng.randint(1, 5)
    order = rng.sample(range(1, count + 1), count)
    flags = [1] + [rng.randint(0, 1) for _ in order[1:]]
    demands = [rng.choice(["1", "9.0", "0.25"]) for _ in order]

    def reals(many):
        return [a_real(rng) for _ in range(many)]

    if lehd:
        tokens = ["depot", *reals(2), "customer", *reals(2 * count), "capacity", "80.0", "demand"]
        tokens += [*["0"] * rng.randint(0, 1), *demands, "cost", a_real(rng), "node_flag"]
        return ",".join(map(str, tokens + order + flags))
    tokens = ["depots", *reals(2), "points", *reals(2 * count), "demands", *demands, "capacity", 40]
    if rng.random() < 0.3:
        tokens += ["tw", *reals(2 * count + 2), "service", *reals(count + 1)]
    path = [n for node, flag in zip(order, flags, strict=True) for n in [0] * flag + [node]]
    return spaced(rng, map(str, [*tokens, "output", *path, 0]))


def slots_line(rng, bits=63, value_first=False):
    found = [("click", rng.randint(0, 1))]
    found += [("w", a_real(rng)) for _ in range(rng.choice([0, 2]))]
    names = ["a", "ab", "7", "größe", "a_name_of_more_than_24_bytes"]
    found += [(rng.choice(names), an_id(rng, bits)) for _ in range(rng.randint(0, 5))]
    found += [("late", rng.choice([2**24 + 1, 3, 3, 0.5]))] * (rng.random() < 0.3)
    rng.shuffle(found)
    return spaced(rng, [f"{v}:{name}" if value_first else f"{name}:{v}" for name, v in found])


def counted_line(rng):
    ids = [str(an_id(rng)) for _ in range(rng.randint(0, 3))]
    return spaced(rng, ["1", "0", str(len(ids)), *ids, "2", a_real(rng), a_real(rng)])


BAD_PAIRS = ["1:abc", "1:", ":1", "-4:1", "1:2:3", "1.5:2", "1:1e999", "1:.", "1:-", "1:1.2.3", "7"]
BAD_LIBSVM = [f"1:0.5 qid:4 2:1 {pair} 5:1" for pair in BAD_PAIRS] + ["x 1:1", "1 qid:x", "1,2 3:1"]
BAD_SLOTS = ["new:1 a:1 click", "a:0.5 a:x", "a:1 :3", "click:1 a:", f"a:{2**64}", "a:1:2"]
BAD_ROUTES = ["output 1", "output 1 2 1", "output 1 3", "output 1 1.5", "tw 0 1", "capacity 5", "x"]
BAD_ROUTES += ["node_flag 1 2 0 1", "node_flag 1 2 1 2", "service 0 1 nan", "7", "output"]
BAD_ROUTES = [f"depots 0 0 points 1 1 2 2 demands 1 1 capacity 9 {rest}" for rest in BAD_ROUTES]
LISTED = {"sparse": {"click": 1, "a": None, "7": None}, "dense": {"w": 2, "late": None}}

CASES = {
    "libsvm": Case(fl.Libsvm(), libsvm_line, twin.libsvm, BAD_LIBSVM),
    "libsvm-32-bit-ids": Case(
        fl.Libsvm(id_dtype="int32", dtype="float64"),
        lambda rng: libsvm_line(rng, 31),
        twin.libsvm,
        [f"1 {2**31}:1"],
    ),
    "libsvm-multilabel": Case(
        fl.Libsvm(multilabel=True), multilabel_line, twin.libsvm, ["1,,2 3:1", "1,2 3:x", "0.5 1:1"]
    ),
    "libsvm-binary": Case(fl.Libsvm(binary=True), binary_line, twin.libsvm, ["1 4 5:0", "1 4 x"]),
    "libffm": Case(
        fl.Libffm(), libffm_line, twin.libffm, [f"1 0:0:1 3:{pair}" for pair in BAD_PAIRS]
    ),
    "libffm-32-bit-ids": Case(
        fl.Libffm(id_dtype="int32"), libffm_line, twin.libffm, [f"1 {2**31}:1:1"]
    ),
    "ipinyou": Case(
        fl.Ipinyou(), ipinyou_line, twin.ipinyou, ["0", "0 1:1", "0 2.5 1:1", "0 3 1:x"], False
    ),
    "pointer": Case(
        fl.Pointer(),
        pointer_line,
        twin.pointer,
        [f"0 0 1 1 {rest}" for rest in ("2", "x 1", "output", "output 1 1", "output 0 1 0")],
    ),
    "pointer-hull": Case(
        fl.Pointer(task="hull", dtype="float64", id_dtype="int32"),
        lambda rng: pointer_line(rng, hull=True),
        twin.pointer,
        ["output 1", "0 0 1 1 output 3", "0 0 1 1 output 1 2 2 1"],
    ),
    "routes": Case(Routes(), routes_line, twin.routes, BAD_ROUTES),
    "routes-lehd": Case(
        Routes(dtype="float32", id_dtype="int32"),
        partial(routes_line, lehd=True),
        twin.routes,
        ["0,0", "depot,0,0,customer,1,1,capacity,9,demand,-1", "depot,0,1e39"],
    ),
    "slots": Case(fl.Slots(), slots_line, twin.slots, BAD_SLOTS),
    "slots-filled": Case(fl.Slots(fill=9, dtype="float64"), slots_line, twin.slots, BAD_SLOTS),
    "slots-listed": Case(
        fl.Slots(**LISTED), slots_line, twin.slots, [*BAD_SLOTS, "a:1", "click:1 w:1", "click:0.5"]
    ),
    "slots-value-first": Case(
        fl.Slots(**LISTED, value_first=True, id_dtype="uint64", fill=0),
        lambda rng: slots_line(rng, 64, value_first=True),
        twin.slots,
        ["x:a", "1:click 2:click", "1"],
    ),
    "slots-counted": Case(
        fl.Slots(sparse={"click": 1, "a": None}, dense={"w": 2}, counted=True),
        counted_line,
        twin.slots,
        ["1 0 3 7 8", "1 0 0 2 1 1 5", f"1 0 {2**63} 1", "1 0 0 1 1"],
    ),
}


def delimited_case(format, line, row, bad_lines, separator, **options):
    """`bad_lines` have a bar for the separator."""
    bad = [line.replace("|", separator) for line in bad_lines]
    with_separator = (partial(function, separator=separator) for function in (line, row))
    return Case(format, *with_separator, bad, writes=format.name == "orders", **options)


COUNTS = "|".join(["7"] * 13)
BAD_TOKENS = ["", "|", "|68fd1e6", "|68fd1e645", "|68fd1e6g", "|-8fd1e64", "|68fd1e64" * 27]
BAD_CRITEO = [f"1|{COUNTS}{tokens}" for tokens in BAD_TOKENS]
BAD_CRITEO += [f"{start}|{COUNTS[2:]}|68fd1e64" for start in ("|1", "1|-", "1|1-", "1|1.382", "1")]
BAD_ORDERS = [
    "1|9",
    "1|2|3|9",
    "1|2|0|4|9",
    "1|0|0|0|2|3|4|9",
    "1|2|3|-4|9",
    "1|2||4|9",
    "1|2|3|4|",
]
BAD_ORDERS += ["1.5|2|3|4|9", "1|2|3|inf|9", "1|2|3|1e39|9", "1|2|3|4|5|0|0|9", "1|2|3|4|9x"]
CRITEO_HEADER = ",".join(
    ["Label", *(f"I{n}" for n in range(1, 14)), *(f"c{n}" for n in range(1, 27))]
)

CASES |= {
    "criteo": delimited_case(
        fl.Criteo(labelled=True), delimited.criteo_line, delimited.criteo, BAD_CRITEO, "\t"
    ),
    "criteo-unlabelled": delimited_case(
        fl.Criteo(labelled=False, dtype="float64"),
        partial(delimited.criteo_line, labelled=False),
        delimited.criteo,
        [COUNTS, f"1|{COUNTS}|68fd1e64"],
        "\t",
    ),
    "criteo-with-header": delimited_case(
        fl.Criteo(id_dtype="int32"),
        partial(delimited.criteo_line, bits=31),
        delimited.criteo,
        [f"1|{COUNTS}|80000000"],
        ",",
        header=f"{CRITEO_HEADER}\n",
    ),
    "orders": delimited_case(fl.Orders(), delimited.orders_line, delimited.orders, BAD_ORDERS, ","),
    "orders-of-two": delimited_case(
        fl.Orders(items=2, dtype="float64", id_dtype="int32"),
        partial(delimited.orders_line, items=2),
        delimited.orders,
        ["1|2|3|4|9", f"{2**31}|1|2|3|4|5|6|9"],
        ";",
    ),
}
