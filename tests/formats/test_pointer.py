import io

import numpy as np
import pytest
from plain import as_dict

import feedline as fl


def read(text, **options):
    return fl.read(io.BytesIO(text.encode()), fl.Pointer(**options))


def test_the_closing_city_is_dropped_where_it_is_there():
    data = read("0 0 1 1 output 2 1 2\n0 0 1 1 OUTPUT 2 1\n0 0 output 1 1\n0 0 output 1")
    assert as_dict(data)["tour"] == [[2, 1], [2, 1], [1], [1]]


def test_tours_are_optional():
    assert as_dict(read("0 0 1 2\n3 4")) == {"points": [[[0, 0], [1, 2]], [[3, 4]]]}
    assert as_dict(read("0 0 output 1\n3 4\n"))["tour"] == [[1], []]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("0 0 1", "found 3 coordinates"),
        ("0 0 1 1 output 0 1", 'a city from 1 to 2, found "0"'),
        ("0 0 1 1 2 2 output 1 2 2 1", "city 2 twice"),
        ("0 0 1 1 2 2 output 1 2 1", 'visits 2 of 3 cities.*task="hull"'),
        ("0 0 1 1 output 1 2 1\n0 0 1 0.4", ":2: .*cut off"),
    ],
)
def test_an_error_names_the_cause(text, reason):
    with pytest.raises(fl.FormatError, match=reason):
        read(text)


def test_rectangles_are_written_and_tours_checked(tmp_path):
    points = np.arange(8).reshape(2, 2, 2) / 2

    def write(tours):
        data = fl.Dataset.from_arrays({"points": points, "tour": np.array(tours)})
        fl.write(data, tmp_path / "out", "pointer")

    write([[1, 2], [2, 1]])
    assert (tmp_path / "out").read_text() == "0 0.5 1 1.5 output 1 2 1\n2 2.5 3 3.5 output 2 1 2\n"
    with pytest.raises(ValueError, match="row 1 cannot be written: expected a city from 1 to 2"):
        write([[1, 2], [0, 1]])


def matrix_line(cities, *rest):
    matrix = np.random.default_rng(0).random((cities, cities)) * (1 - np.eye(cities))
    return matrix.ravel().tolist(), "  ".join(map(str, [*matrix.flat, *rest]))


@pytest.mark.parametrize("cities", [3, 4, 6])
def test_a_matrix_a_line_gives_distances(cities):
    tour = list(range(cities, 0, -1))
    flat, line = matrix_line(cities, "output", *tour, cities)
    assert as_dict(read(line, dtype="float64")) == {"distances": [flat], "tour": [tour]}
    assert list(fl.read(io.BytesIO(line.encode())).schema) == ["distances", "tour"]
    with pytest.raises(fl.FormatError, match=f":1: .* distances between {cities} cities"):
        read(line, task="hull")
    with pytest.raises(fl.FormatError, match=f"visits 2 of {cities} cities"):
        read(matrix_line(cities, "output", 1, 2)[1])


def test_a_matrix_without_a_tour_gives_distances_and_points_on_a_grid_stay_points():
    flat, line = matrix_line(6)
    assert as_dict(read(line, dtype="float64")) == {"distances": [flat]}
    assert list(read("0 " * 36).schema) == ["points"]
    assert list(read("0 1 1 1 1 " * 3 + "0 output 1 2 3 4 5 6 7 8").schema) == ["points", "tour"]
