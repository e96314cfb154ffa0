"""CVRPLIB's and Solomon's files with their solutions, asymmetric instances, and real lines."""

import io

import numpy as np
import pytest
from plain import as_dict, assert_same

import feedline as fl

VRP = """NAME : small
TYPE : CVRP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
CAPACITY : 1200
NODE_COORD_SECTION
1 0 0
2 3 4
3 1 1
4 0 4
DEMAND_SECTION
1 0
2 700
3 600
4 500
DEPOT_SECTION
1
-1
EOF
"""
SOL = "Route #1: 3 1\nRoute #2: 2\nCost 14\n"
SMALL = {
    "metric": ["EUC_2D"],
    "points": [[[0, 0], [3, 4], [1, 1], [0, 4]]],
    "demand": [[0, 700, 600, 500]],
    "capacity": [1200],
}
SOLOMON = """TINY

VEHICLE
NUMBER     CAPACITY
  25         200

CUSTOMER
CUST NO.  XCOORD.   YCOORD.    DEMAND   READY TIME  DUE DATE   SERVICE   TIME

    0      0         0          0          0       100          0
    1      1         1         10         12        20          9
"""


@pytest.fixture
def read(tmp_path):
    def read(text, solution=None, format=fl.Tsplib, **options):
        if solution is None and not options:
            return fl.read(io.BytesIO(text.encode()))
        (tmp_path / "a.sol").write_text(solution or "")
        tour_file = solution and tmp_path / "a.sol"
        return fl.read(io.BytesIO(text.encode()), format(tour_file=tour_file, **options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        VRP,
        VRP.replace("\n", "\t\r\n").replace(" ", "\t"),
        VRP.replace("TYPE : CVRP\n", "VEHICLES : 2\n"),
        VRP.replace("DEPOT_SECTION\n1\n-1\n", ""),
        VRP.replace("CAPACITY : 1200\n", "").replace("DEMAND_", "CAPACITY: 1.2e3\nDEMAND_"),
        VRP.replace("1 0 0\n2 3 4", "2 0 0\n1 3 4")
        .replace("1 0\n2 700", "2 0\n1 700")
        .replace("SECTION\n1\n", "SECTION\n2\n"),
    ],
)
def test_an_instance_has_its_depot_first(read, text):
    assert as_dict(read(text)) == SMALL


@pytest.mark.parametrize(
    "solution", [SOL, SOL.replace("Cost", "Route #3:\nTime 3\nCost:"), SOL[:-8], SOL.upper()]
)
def test_a_solution_gives_routes_and_their_length(read, solution):
    assert as_dict(read(VRP, solution)) == SMALL | {"routes": [[3, 1, 0, 2]], "length": [14]}


@pytest.mark.parametrize("cost", ["14.83", "14.82", "14.828427"])
def test_a_cost_that_is_not_rounded_names_the_option(read, cost):
    with pytest.raises(fl.FormatError, match=r"a\.sol:3: .* 14 long.*rounded=False"):
        read(VRP, SOL.replace("14", cost))
    data = read(VRP, SOL.replace("14", cost), rounded=False)
    assert "metric" not in data and data["length"][0] == pytest.approx(12 + 8**0.5)


@pytest.mark.parametrize(
    ("text", "solution", "reason"),
    [
        (VRP.replace("1200", "1,200"), None, ':5: CAPACITY .* "1,200"'),
        (VRP.replace("CAPACITY", "COMMENT"), None, "CAPACITY .* missing"),
        (VRP.replace("1\n-1", "1\n2\n-1"), None, ":16: DEPOT_SECTION must name one"),
        (VRP.replace("4 500\n", ""), None, ":11: DEMAND_SECTION holds 6 numbers"),
        (VRP.replace("EOF", "BACKHAUL_SECTION\n2 -1"), None, ":19: BACKHAUL_SECTION"),
        (VRP.replace("NAME : small", "VEHICLES_MAX_DURATION: 9"), None, ":1: VEHICLES_MAX"),
        (VRP.replace("CVRP", "TSP"), None, "more than a plain TSP"),
        (SOL, None, "tour_file"),
        (VRP, SOL.replace("14", "16"), ":3: .* another instance"),
        (VRP, SOL.replace("14", "14,0"), ":3: expected a line such as"),
        (VRP, SOL.replace(": 2", ": 2 3"), ":2: .* repeat customer 3"),
        (VRP, SOL.replace(": 2", ": 4"), ':2: .* from 1 to 3, found "4"'),
        (VRP, SOL.replace(": 2", ":"), "leave out customer 2"),
        (SOLOMON.replace("  9\n", "\n"), None, ":11: expected a node's number"),
        (SOLOMON.replace("    1      1", "2 1"), None, ":11: expected node 1, found 2"),
    ],
)
def test_faults_are_located(read, text, solution, reason):
    with pytest.raises(fl.FormatError, match=reason):
        read(text, solution)


def test_solomon_cuts_distances_to_tenths(read):
    assert as_dict(read(SOLOMON)) == {
        "metric": ["EUC_2D_1"],
        "points": [[[0, 0], [1, 1]]],
        "demand": [[0, 10]],
        "capacity": [200],
        "window": [[[0, 100], [12, 20]]],
        "service": [[0, 9]],
    }
    assert read(SOLOMON, "Route #1: 1", fl.Solomon)["length"][0] == 2.8
    assert read(SOLOMON, "Route #1: 1", fl.Solomon, rounded=False)["length"][0] == 8**0.5


def test_what_a_file_lacks_does_not_bind_it(tmp_path):
    (tmp_path / "a.vrp").write_text(VRP)
    (tmp_path / "b.vrp").write_text("DISTANCE : 20\nSERVICE_TIME : 1.5\n" + VRP)
    (tmp_path / "b.sol").write_text(SOL)
    found = as_dict(fl.read(tmp_path / "*.vrp", fl.Tsplib(tour_file="{stem}.sol")))
    assert found["max_length"] == [np.inf, 20] and found["service"] == [[], [0, 1.5, 1.5, 1.5]]
    assert found["routes"] == [[], [3, 1, 0, 2]] and np.isnan(found["length"][0])


def test_a_solution_is_written_beside_its_instance(read, tmp_path):
    data = read(VRP, SOL).with_columns(routes=[[0, 3, 1, 0, 0, 2, 0]])
    fl.write(data, tmp_path / "b.vrp", fl.Tsplib(tour_file=tmp_path / "b.sol"))
    assert (tmp_path / "b.sol").read_text() == SOL
    assert as_dict(fl.read(tmp_path / "b.vrp")) == SMALL
    with pytest.raises(ValueError, match="tour_file"):
        fl.write(data, io.BytesIO(), "tsplib")
    with pytest.raises(ValueError, match="each of the customers"):
        unsound = data.with_columns(routes=[[1, 2]])
        fl.write(unsound, io.BytesIO(), fl.Tsplib(tour_file=tmp_path / "c.sol"))


def test_an_asymmetric_matrix_keeps_its_direction(read):
    text = "TYPE: ATSP\nDIMENSION: 2\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\n"
    data = read(text + "EDGE_WEIGHT_SECTION\n99 1\n2 99")
    assert as_dict(data) == {"metric": ["EXPLICIT"], "distances": [[0, 1, 2, 0]]}
    fl.write(data, out := io.BytesIO(), "tsplib")
    assert_same(read(out.getvalue().decode()), data)


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        *[("A-n32-k5.vrp", 784), ("P-n16-k8.vrp", 450), ("X-n101-k25.vrp", 27591)],
        *[("E-n13-k4.vrp", 247), ("CMT6.vrp", 555.43), ("C101.txt", 827.3), ("R101.txt", 1637.7)],
    ],
)
def test_real_instances_have_their_costs_and_read_back(real_data, tmp_path, name, cost):
    path, rounded = real_data / "routing" / name, name != "CMT6.vrp"
    format = fl.Solomon if name.endswith(".txt") else fl.Tsplib
    data = fl.read(path, format(tour_file="{stem}.sol", rounded=rounded))
    assert (data["length"][0] if rounded else data["length"][0].round(2)) == cost
    assert_same(fl.read(path).select("demand", "capacity"), data.select("demand", "capacity"))
    if not rounded:
        assert data["max_length"][0] == 200 and data["service"].row(0).tolist() == [0] + [10] * 50
    copy = fl.Tsplib(tour_file=tmp_path / "copy.sol", rounded=rounded)
    fl.write(data, tmp_path / "copy.vrp", copy)
    assert_same(fl.read(tmp_path / "copy.vrp", copy), data)


def test_lehds_cells_may_be_quoted(read):
    line = "depot,0,0,customer,3,4,capacity,9,demand,0,2,cost,10,node_flag,1,1"
    quoted = read('"' + line.replace(",", '","') + '"')
    assert_same(quoted, read(line))
    assert quoted["length"].tolist() == [10]


def test_real_lines_have_their_lengths(real_data):
    for name, mean in ("cvrp50", 10.298896), ("cvrptw50", 15.845780):
        data = fl.read(real_data / "routing" / f"{name}_uniform_16ins.txt")
        assert len(data) == 16 and data["length"].mean() == pytest.approx(mean, abs=1e-6)
        assert ("window" in data) == ("tw" in name)
    data = fl.read(real_data / "routing" / "vrp200_test_lkh_first4.txt")
    assert data["length"].round(6).tolist() == [20.252487, 22.254037, 16.730377, 21.799491]


def test_real_matrices_have_their_tours(real_data):
    data = fl.read(real_data / "routing" / "atsp50_uniform_first4.txt")
    tours = data["tour"].values.reshape(4, 50) - 1
    legs = data["distances"].values.reshape(4, 50, 50)[np.c_[:4], tours, np.roll(tours, -1, 1)]
    assert legs.sum(1) == pytest.approx([1.201155, 1.491696, 1.336054, 1.520384], abs=1e-6)
    sizes = fl.read(real_data / "routing" / "*.atsp")["distances"].lengths ** 0.5
    assert sorted(sizes) == [17, 34, 43, 53, 100, 171, 323]


def test_no_limit_is_lost_to_its_spelling_and_no_title_is_a_limit(read):
    def with_line(line):
        return read(VRP.replace("CAPACITY", f"{line}\nCAPACITY"))

    assert as_dict(with_line("Service time : 10"))["service"] == [[0, 10, 10, 10]]
    with pytest.raises(fl.FormatError, match=":5: MAX_DISTANCE"):
        with_line("MAX_DISTANCE : 200")
    assert as_dict(read(f"Distance test for class\n{VRP}")) == SMALL
