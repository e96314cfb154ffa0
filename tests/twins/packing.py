"""The packing rules in plain Python, and a check of a packing that knows nothing of them."""

from itertools import combinations, permutations
from math import prod


def area_of(sides):
    length, width, height = sides
    return length * width + length * height + width * height


class Bin:
    def __init__(self, items):
        self.cube = sum(map(max, items))
        self.spaces = [((0, 0, 0), (self.cube,) * 3)]
        self.extent = (0, 0, 0)

    def best_place(self, item):
        """The corner, the turned size and the bin's new extent."""
        choices = []
        for low, high in self.spaces:
            for size in permutations(item):
                far = [start + side for start, side in zip(low, size, strict=True)]
                gap = min(wall - end for wall, end in zip(high, far, strict=True))
                if gap >= 0:
                    extent = tuple(map(max, self.extent, far))
                    choices.append((area_of(extent), gap, low[::-1], size[::-1], extent))
        _, _, corner, size, extent = min(choices)
        return corner[::-1], size[::-1], extent

    def put(self, corner, size, extent):
        self.extent = extent
        far = [start + side for start, side in zip(corner, size, strict=True)]
        whole, pieces = [], set()
        for low, high in self.spaces:
            if not all(low[axis] < far[axis] and corner[axis] < high[axis] for axis in range(3)):
                whole.append((low, high))
                continue
            for axis in range(3):
                if low[axis] < corner[axis]:
                    pieces.add((low, (*high[:axis], corner[axis], *high[axis + 1 :])))
                if far[axis] < high[axis]:
                    pieces.add(((*low[:axis], far[axis], *low[axis + 1 :]), high))
        spaces = [*whole, *pieces]
        self.spaces = whole + [
            piece for piece in pieces if not any(holds(space, piece) for space in spaces)
        ]


def holds(outer, inner):
    return outer != inner and all(
        outer[0][axis] <= inner[0][axis] and inner[1][axis] <= outer[1][axis] for axis in range(3)
    )


def pack(items, sequence="surface"):
    """The sequence, positions, sizes, bin and area, as lists."""
    by_surface = sorted(range(1, len(items) + 1), key=lambda number: -area_of(items[number - 1]))
    left = by_surface if isinstance(sequence, str) else list(sequence)
    bin_, placed = Bin(items), {}

    def waste(number):
        boxes = [items[other - 1] for other in (*placed, number)]
        return prod(bin_.best_place(items[number - 1])[2]) - sum(map(prod, boxes))

    while left:
        number = min(left, key=waste) if sequence == "least_waste" and placed else left[0]
        left.remove(number)
        placed[number] = bin_.best_place(items[number - 1])
        bin_.put(*placed[number])
    positions, sizes = ([list(placed[n][part]) for n in sorted(placed)] for part in (0, 1))
    return list(placed), positions, sizes, list(bin_.extent), area_of(bin_.extent)


def check(items, packing):
    """Every item once, truly turned, without overlap, in the smallest bin. No tolerance."""
    assert sorted(packing.sequence) == list(range(1, len(items) + 1))
    assert [sorted(size) for size in packing.sizes.tolist()] == [sorted(item) for item in items]
    lows, highs = packing.positions.tolist(), (packing.positions + packing.sizes).tolist()
    for a, b in combinations(range(len(items)), 2):
        assert any(highs[a][k] <= lows[b][k] or highs[b][k] <= lows[a][k] for k in range(3))
    assert [min(axis) for axis in zip(*lows, strict=True)] == [0, 0, 0]
    assert [max(axis) for axis in zip(*highs, strict=True)] == packing.bin.tolist()
    assert packing.area == area_of(packing.bin.tolist())
