"""`fl.negatives` and `fl.mix` in plain Python."""

import math
from collections import Counter
from fractions import Fraction
from itertools import count as counting

from twins.permutation import derive, image, stream


def weights_of(values, power):
    """Exact for whole powers."""
    counts = Counter(values)
    powers = {value: Fraction(counts[value]) ** power for value in sorted(counts)}
    if len(set(powers.values())) == 1:
        return dict.fromkeys(powers, 1)
    scale = 2 ** (56 - len(powers).bit_length()) / max(powers.values())
    return {value: max(1, round(weight * scale)) for value, weight in powers.items()}


def negatives_key(seed, epoch, fixed, call=1):
    if fixed:
        return derive(derive(seed, int.from_bytes(b"row")), call)
    return derive(derive(derive(seed, epoch), int.from_bytes(b"place")), call)


def negatives(weights, seen, own, count, distinct, key, place, entry=0):
    """The negatives of one entry, or None if too few values are left."""
    random = stream(derive(derive(key, place), entry))
    line, drawn = [value for value in weights if value not in seen], []
    while len(drawn) < count:
        if not line:
            return None
        point = next(random) * sum(weights[value] for value in line) >> 64
        for value in line:
            if (point := point - weights[value]) < 0:
                break
        if value == own or (distinct and value in drawn):
            line = [other for other in line if other != value and not (distinct and other in drawn)]
        else:
            drawn.append(value)
    return drawn


def mixed_rows(labels, shares, seed):
    """The endless sequence of rows, whose stretches are the epochs."""
    key = derive(seed, int.from_bytes(b"mix"))

    def walk(node, rows):
        for lap in counting():
            lap_key = derive(derive(derive(key, 1), node), lap)
            yield from (rows[image(turn, len(rows), lap_key)] for turn in range(len(rows)))

    def deal(node, first, second):
        whole = first[0] + second[0]
        owed = derive(derive(key, 0), node) * whole >> 64
        while True:
            due, owed = divmod(owed + first[0], whole)
            yield next((first if due else second)[2])

    nodes = []
    for node, (value, share) in enumerate(sorted(shares.items(), key=repr)):
        rows = [row for row, label in enumerate(labels) if label == value]
        nodes.append((math.ceil(share * 2**48), node, walk(node, rows)))
    for node in range(len(nodes), 2 * len(nodes) - 1):
        first, second, *nodes = sorted(nodes)
        nodes.append((first[0] + second[0], node, deal(node, first, second)))
    return nodes[0][2]
