import gzip
import io
import math
import random

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl
from feedline.formats.tsplib.distances import METRICS, distance_matrix
from feedline.sources import blocks

COORDINATES = """NAME : three
TYPE : TSP
DIMENSION : 3
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 2.5 0
3 1e1 -4
EOF
"""
MATRIX = [[0, 3, 5, 9], [3, 0, 4, 7], [5, 4, 0, 2**53 + 1], [9, 7, 2**53 + 1, 0]]
LAYOUTS = ["FULL_MATRIX"] + [
    f"{side}_{diagonal}{axis}"
    for side in ("UPPER", "LOWER")
    for diagonal in ("", "DIAG_")
    for axis in ("ROW", "COL")
]


def read(text, format=None, **options):
    return fl.read(io.BytesIO(text.encode(options.get("encoding", "utf-8"))), format, **options)


def explicit(numbers, layout="FULL_MATRIX", cities=4):
    return (
        f"TYPE: TSP\nDIMENSION: {cities}\nEDGE_WEIGHT_TYPE: EXPLICIT\n"
        f"EDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{numbers}\n"
    )


def listed(layout):
    pairs = [(a, b) if "COL" not in layout else (b, a) for a in range(4) for b in range(4)]
    return [
        MATRIX[row][column]
        for row, column in pairs
        if layout == "FULL_MATRIX"
        or ("DIAG" in layout if row == column else (row < column) == ("UPPER" in layout))
    ]


def twin_distance(metric, a, b):
    squared = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2
    if metric == "EUC_2D":
        return int(math.sqrt(squared) + 0.5)
    if metric == "CEIL_2D":
        return math.ceil(math.sqrt(squared))
    if metric == "ATT":
        real = math.sqrt(squared / 10)
        return int(real + 0.5) + (int(real + 0.5) < real)
    a, b = ([3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in city] for city in (a, b))
    q1, q2, q3 = math.cos(a[1] - b[1]), math.cos(a[0] - b[0]), math.cos(a[0] + b[0])
    return int(6378.388 * math.acos(0.5 * ((1 + q1) * q2 - (1 - q1) * q3)) + 1)


def test_halves_round_up_and_degrees_are_truncated():
    assert distance_matrix("EUC_2D", [[0, 0], [2.5, 0]])[0, 1] == 3
    assert distance_matrix("GEO", [[38.24, 20.42], [39.57, 26.15]])[0, 1] == 509
    with pytest.raises(ValueError, match="finite"):
        distance_matrix("ATT", [[0, 0], [np.nan, 1e300]])


@pytest.mark.parametrize("metric", METRICS[:-1])
def test_distances_equal_the_twin(metric):
    points = np.random.default_rng(0).uniform(-80, 80, (40, 2)).round(1).tolist()
    wanted = [[0 if a is b else twin_distance(metric, a, b) for b in points] for a in points]
    assert distance_matrix(metric, points).tolist() == wanted


def test_real_instances_have_their_distances_and_optima(real_data, expected, tmp_path):
    instances = {name: facts for name, facts in expected.items() if name.endswith(".tsp")}
    assert len(instances) == 19
    for name, facts in instances.items():
        path, cities = real_data / name, facts["dimension"]
        tour_file = path.with_suffix(".opt.tour") if facts["has_tour"] else None
        data = fl.read(path, fl.Tsplib(tour_file=tour_file))
        assert as_dict(data)["metric"] == [facts["edge_weight_type"]]
        if "distances" in data:
            matrix = data["distances"].values.reshape(cities, cities)
        else:
            matrix = distance_matrix(facts["edge_weight_type"], data["points"].values)
        assert {"count": matrix.size - cities, "sum": matrix.sum()} == facts["columns"]["distances"]
        if tour_file:
            tour = data["tour"].values - 1
            assert matrix[tour, np.roll(tour, 1)].sum() == facts["optimum"]
        fl.write(data, tmp_path / "copy", "tsplib")
        assert_same(fl.read(tmp_path / "copy"), data)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_line_breaks_and_block_ends_mean_nothing(layout, monkeypatch):
    rng = random.Random(0)
    for size in range(1, 40, 3):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        text = "".join(f"{n}{rng.choice([' ', chr(10), chr(9), chr(13)])}" for n in listed(layout))
        data = read(explicit(text, layout))
        assert data["distances"].values.reshape(4, 4).tolist() == MATRIX


@pytest.mark.parametrize(
    "text",
    [
        COORDINATES.replace("\n", "\r\n"),
        COORDINATES.replace("\n", "\r"),
        COORDINATES.replace("\n", " \n\n\t"),
        COORDINATES.replace(" : ", ":"),
        COORDINATES.replace(" : ", " "),
        COORDINATES.replace(" ", "\t"),
        COORDINATES.replace("\nEOF\n", ""),
        COORDINATES.replace("\nEOF", " EOF"),
        COORDINATES.replace("SECTION\n", "SECTION : "),
        COORDINATES.replace("TSP", "TSP (someone's)"),
        COORDINATES.replace("1 0 0\n2 2.5 0", "2 +2.5 0.\n0001 0 0"),
        COORDINATES.replace("EOF", "DISPLAY_DATA_SECTION\n1 5 5\n2 6 6\n3 7 7"),
        COORDINATES.lower(),
        "\ufeff" + COORDINATES,
        "Type of thing: 3 Städte\n\n" + COORDINATES + "thanks\n",
    ],
)
def test_variants_give_the_same_instance(text):
    wanted = {"metric": ["EUC_2D"], "points": [[[0, 0], [2.5, 0], [10, -4]]]}
    assert as_dict(read(text)) == as_dict(read(text, encoding="utf-16")) == wanted


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        (COORDINATES.replace(": TSP", ": SOP"), 2, '"SOP"'),
        (COORDINATES.replace(": TSP", ": TOUR"), 2, "tour_file"),
        (COORDINATES.replace("EUC_2D", "EUC_3D"), 4, '"EUC_3D"'),
        (COORDINATES.replace(": 3", ": 3.5"), 3, "DIMENSION"),
        (COORDINATES.replace(": 3", ": 99999999999999"), 5, "holds 9 numbers"),
        (COORDINATES.replace("2.5", "2,5"), 7, "comma"),
        (COORDINATES.replace("2.5", "nan"), 7, '"nan"'),
        (COORDINATES.replace("2.5", "1e999"), 7, '"1e999"'),
        (COORDINATES.replace("2.5", "abc").replace("1 0 0", "1 0 -"), 6, '"-"'),
        (COORDINATES.replace("2 2.5", "1 2.5"), 5, "lacks city 2"),
        (COORDINATES.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), 9, "FIXED_EDGES"),
        (COORDINATES.replace("EOF", "TOUR_SECTION\n1 2 2 -1"), 9, "lacks city 3"),
        (COORDINATES + COORDINATES, 14, "one instance"),
        (explicit("0 1\n2 0", cities=2), 5, "not symmetric"),
        (explicit("0 1.5 1.5 0", cities=2), 5, "1.5"),
        (explicit("0 1\n0x1 0", cities=2), 7, '"0x1"'),
        (explicit("1 2 3", "UPPER_ROW", 10**17), 5, "holds 3 numbers"),
        (explicit("1", "FUNCTION"), 4, "EDGE_WEIGHT_FORMAT"),
    ],
)
def test_faults_are_located(text, line, reason):
    with pytest.raises(fl.FormatError, match=reason) as caught:
        read(text)
    assert caught.value.line == line


def test_an_endless_line_is_refused():
    source = io.BytesIO(gzip.compress(explicit("1 " * 5_000_000).encode(), 1))
    with pytest.raises(fl.FormatError, match=r":6: .*max_line_bytes"):
        fl.read(source, fl.Tsplib(max_line_bytes=1000))


def test_a_folder_mixes_coordinates_and_matrices(tmp_path):
    folder = tmp_path / "instances"
    folder.mkdir()
    texts = [explicit("7", "UPPER_ROW", 2), "", "DIMENSION: x", COORDINATES]
    for number, text in enumerate(texts):
        (folder / f"{number}.tsp").write_text(text)
    with pytest.warns(UserWarning, match="2.tsp"):
        data = fl.read(folder, on_error="skip")
    assert as_dict(data) == {
        "metric": ["EXPLICIT", "EUC_2D"],
        "points": [[], [[0, 0], [2.5, 0], [10, -4]]],
        "distances": [[0, 7, 7, 0], []],
    }
    with pytest.warns(UserWarning, match="2.tsp"):
        assert_same(fl.convert(folder, tmp_path / "store", on_error="skip"), data)
    with pytest.raises(ValueError, match="one instance"):
        fl.read(folder, fl.Tsplib(tour_file=folder / "0.tsp"))


def test_a_tour_is_written_beside_its_instance(tmp_path):
    points = np.random.default_rng(0).random((1, 5, 2))
    tour = [[1, 4, 2, 5, 3]]
    data = fl.Dataset.from_arrays({"metric": ["ATT"], "points": points, "tour": tour})
    format = fl.Tsplib(tour_file=tmp_path / "a.tour")
    fl.write(data, tmp_path / "a.tsp", format)
    assert "tour" not in fl.read(tmp_path / "a.tsp")
    assert as_dict(fl.read(tmp_path / "a.tsp", format)) == as_dict(data)


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"points": [[[0.0, 0.0]]]}, "metric"),
        ({"metric": ["GEO"] * 2, "points": [[[0.0, 0.0]]] * 2}, "one instance"),
        ({"metric": ["GEO"], "points": [[[0.0, np.nan]]]}, "finite"),
        ({"metric": ["GEO"], "points": [[[0.0, 0.0]]], "tour": [[0]]}, "tour"),
        ({"metric": ["GEO"], "points": [[[0.0, 0.0]]], "length": [0]}, "length"),
        ({"metric": ["GEO"], "points": [[[0.0, 0.0]]], "distances": [[0]]}, "distances"),
        ({"metric": ["EXPLICIT"], "distances": [[1, 1, 2, 0]]}, "diagonal"),
        ({"metric": ["EXPLICIT"], "distances": [[0, 1.5, 1.5, 0]]}, "integers"),
    ],
)
def test_what_would_not_read_back_is_not_written(columns, reason):
    with pytest.raises(ValueError, match=reason):
        fl.write(fl.Dataset.from_arrays(columns), io.BytesIO(), "tsplib")
