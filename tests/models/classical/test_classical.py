"""Expected values were worked out from the published tables, independently of this code."""

import csv
from fractions import Fraction

import numpy as np
import pytest

from models.classical.opinions import METHOD_TITLES, second_opinions
from models.classical.pentagons import (
    PENTAGON_1_ZONES,
    PENTAGON_2_ZONES,
    PENTAGON_CORNERS,
    pentagon_points,
    pentagon_zones,
)
from models.classical.ratio_methods import (
    dl_t_722,
    doernenburg,
    iec_60599,
    in_iec_overlap,
    rogers,
)
from models.classical.triangles import (
    TRIANGLE_1_ZONES,
    triangle_1,
    triangle_1_points,
    triangle_4,
    triangle_5,
)
from models.classical.zones import in_polygon
from models.gases import (
    C2H2,
    C2H4,
    C2H6,
    CH4,
    FAULT_GASES,
    H2,
    gas_ratio,
    ratio_codes,
    three_ratios,
)

NAN = np.nan

# Gases; the answers in the order of METHOD_TITLES; the pentagon's centroid; the DL/T code.
VECTORS = [
    ((5, 3, 2, 5, 0), "T3,,C,T3,T3-H,,T1,,T1", (-1.7, -3.7), "001"),
    ((100, 20, 10, 0, 300), "D1,,,D1,D1,,,,D1", (21.2, 14.6), "200"),
    ((100, 200, 0, 600, 5), "T3,,T3,T3,T3-H,T3,T3,,T3", (8.7, -23.6), "022"),
    ((1000, 96, 100, 10, 0.5), "T1,S,,S,S,PD,PD,,PD", (-2.7, 25.6), "010"),
    ((31, 192, 130, 31, 0), "T1,O,,T1,O,T1,,,T1", (-17.3, -9.1), "020"),
    ((32930, 2397, 157, 0, 0), "PD,PD,,PD,PD,PD,PD,,PD", (-0.2, 28.8), "010"),
    ((500, 150, 80, 260, 240), "D2,,,D2,D2,D2,D2,arcing,D2", (4.8, 6.7), "102"),
    ((400, 100, 20, 150, 200), "D2,,,D2,D2,D2,D2,,D2", (6.7, 10.0), "102"),
    ((60, 300, 90, 180, 1), "T2,C,C,T2,C,T2,T2,thermal,T2", (-6.9, -16.0), "021"),
    ((200, 300, 70, 350, 90), "DT,,,T3,T3-H,,,,D2", (1.4, -10.6), "122"),
    ((150, 30, 60, 4, 0), "T1,S,,S,S,,case 0,,T1", (-8.1, 18.8), "000"),
    ((2000, 120, 0, 0, 0), "PD,PD,,,,PD,PD,,PD", (NAN, NAN), "010"),
    ((1000, 50, 30, 800, 0), "T3,,T3,D2,D2,,,,T3", (4.1, 0.7), "012"),
]
TRIANGLE_GASES = {
    triangle_1: [CH4, C2H4, C2H2],
    triangle_4: [H2, CH4, C2H6],
    triangle_5: [CH4, C2H4, C2H6],
}
TRIANGLE_VECTORS = {
    triangle_1: "50/30/20 D2; 20/45/35 D2; 8/100/6 T3; 85/10/5 DT; 90/9/1 T1; 98/1/1 PD; "
    "80/20/0 T2; 50/50/0 T3; 86/10/4 DT; 77/10/13 D1; 64/23/13 D2; 47/40/13 DT; 35/50/15 DT; "
    "31/40/29 D2",
    triangle_4: "92/7.5/0.5 PD; 70/10/20 S; 5/35/60 O; 30/60/10 C; 12/61/27 C; 30/15/55 ND; "
    "98/2/0 PD; 85/15/0 S; 92/7/1 S; 8/62/30 O; 9/61/30 S; 9/45/46 ND; 54/36/10 C; 15/61/24 S",
    triangle_5: "93/0.5/6.5 PD; 94/5/1 O; 65/5/30 S; 30/5/65 O; 70/25/5 T2; 30/60/10 T3; "
    "50/30/20 C; 40/20/40 ND; 98/0/2 PD; 86/0/14 S; 46/0/54 O; 85/10/5 T2; 60/35/5 T3; "
    "68/20/12 C; 50/20/30 ND; 35/35/30 T3; 10/70/20 T3; 37/50/13 T3; 36/50/14 C",
}


def rows(*gases):
    return np.array(gases, dtype=float)


def answers(gases):
    return {name: zones[0] for name, zones in second_opinions(rows(gases)).items()}


def for_triangle(triangle, shares):
    gases = np.full((len(shares), 5), NAN)
    gases[:, TRIANGLE_GASES[triangle]] = shares
    return gases


@pytest.mark.parametrize(("gases", "expected", "centroid", "code"), VECTORS)
def test_worked_examples(gases, expected, centroid, code):
    zones = [zone or None for zone in expected.split(",")]
    assert answers(gases) == dict(zip(METHOD_TITLES, zones, strict=True))
    assert pentagon_points(rows(gases))[0] == pytest.approx(centroid, abs=0.1, nan_ok=True)
    assert ratio_codes(three_ratios(rows(gases)))[0].tolist() == [int(digit) for digit in code]


@pytest.mark.parametrize("triangle", TRIANGLE_VECTORS)
def test_a_point_on_a_line_keeps_its_zone_at_every_scale(triangle):
    for vector in TRIANGLE_VECTORS[triangle].split("; "):
        shares, zone = vector.split()
        scaled = [
            [float(Fraction(share) * Fraction(hundredths, 100)) for share in shares.split("/")]
            for hundredths in range(1, 300)
        ]
        assert set(triangle(for_triangle(triangle, scaled))) == {zone}, vector


@pytest.mark.parametrize("ratio", ["0.1", "0.2", "0.3", "0.6", "0.75", "2.5", "3"])
def test_a_ratio_on_a_boundary_is_exactly_on_it(ratio):
    bottoms = [Fraction(tenths, 10) for tenths in range(100, 2000)]
    gases = rows(*[(bottom, bottom * Fraction(ratio), 0, 0, 0) for bottom in bottoms])
    assert set(gas_ratio(gases, CH4, H2)) == {float(ratio)}


@pytest.mark.parametrize(
    ("gases", "expected"),
    [
        ((100, 20, 10, 0, 0.4), (0, 0.2, 0)),  # Two absent gases must not read as arcing.
        ((100, 20, 0, 0, 300), (300, 0.2, 0)),
        ((0, 20, 0, 50, 5), (0.1, 4, 50)),  # x/0 is large, never 0.
        ((4, 0.9, 10, 50, 5), (0.1, NAN, 5)),
        ((NAN, 20, NAN, 0, NAN), (NAN, NAN, NAN)),
    ],
)
def test_ratios_of_undetected_and_missing_gases(gases, expected):
    assert three_ratios(rows(gases))[0] == pytest.approx(expected, nan_ok=True)


def test_detection_limits_can_differ_by_row():
    limits = [(5, 1, 1, 1, 0.5), (5, 1, 1, 1, 3)]
    assert three_ratios(rows(*[(50, 20, 5, 4, 2)] * 2), limits)[:, 0].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("ratios", "iec", "rogers_case", "dl_t"),
    [
        ((0, 0.099, 0.19), "PD", "PD", "PD"),
        ((0, 0.099, 0.2), None, "PD", "PD"),
        ((0, 0.1, 0.19), None, "case 0", "T1"),
        ((0, 0.05, 1), None, None, None),
        ((0, 1, 1), None, "T1", "T2"),
        ((0, 2, 1), "T2", "T2", "T2"),
        ((0, 2, 3), "T2", "T2", "T3"),
        ((0, 2, 4), "T2", "T3", "T3"),
        ((0.1, 2, 5), "T3", None, "D2"),
        ((0.2, 2, 5), None, None, "D2"),
        ((0.6, 1, 3), "D2", None, "D2"),
        ((1, 0.3, 2), None, None, "D2"),
        ((2.5, 0.1, 4), "D2", "D2", "D2"),
        ((3, 0.5, 4), "D1", "D2", "D1"),
        ((0, NAN, 5), None, None, "T3"),  # Code 0x2 allows any second ratio.
        ((5, NAN, 5), None, None, None),
    ],
)
def test_ratio_tables_on_their_boundaries(ratios, iec, rogers_case, dl_t):
    found = [method(rows(ratios))[0] for method in (iec_60599, rogers, dl_t_722)]
    assert found == [iec, rogers_case, dl_t]


def test_the_iec_overlap_is_flagged():
    ratios = three_ratios(rows((400, 100, 20, 150, 200), (500, 150, 80, 260, 240)))
    assert in_iec_overlap(ratios).tolist() == [True, False]


def test_carbon_monoxide_can_make_doernenburg_apply():
    gases = rows((400, 100, 20, 150, 200, 351), (400, 100, 20, 150, 200, 350))
    assert doernenburg(gases).tolist() == ["arcing", None]


def test_no_method_answers_without_gas():
    assert set(answers((0, 0, 0, 0, 0)).values()) == {None}
    assert set(answers((NAN,) * 5).values()) == {None}
    assert all(len(zones) == 0 for zones in second_opinions(np.empty((0, 9))).values())


def test_a_missing_gas_silences_the_methods_that_need_it():
    without_hydrogen = answers((NAN, 200, 0, 600, 5))
    assert {name for name, zone in without_hydrogen.items() if zone} == {
        "duval_triangle_1",
        "duval_triangle_5",
    }
    assert set(answers((1000, 50, 100, 10, NAN)).values()) == {None}


@pytest.mark.parametrize("triangle", TRIANGLE_GASES)
def test_triangles_have_no_gaps(triangle):
    grid = [(a, b, 200 - a - b) for a in range(201) for b in range(201 - a)]
    assert all(triangle(for_triangle(triangle, grid)))


def test_the_drawn_triangle_is_the_one_that_classifies():
    gases = for_triangle(triangle_1, np.random.default_rng(0).dirichlet([1] * 3, 200_000))
    zones, points = triangle_1(gases), triangle_1_points(gases)
    assert set(zones) == set(TRIANGLE_1_ZONES)
    for zone, polygon in TRIANGLE_1_ZONES.items():
        assert np.array_equal(in_polygon(points, polygon), zones == zone), zone


@pytest.mark.parametrize("zones", [PENTAGON_1_ZONES, PENTAGON_2_ZONES])
def test_pentagon_zones_tile(zones):
    # A centroid lies at most 100/3 out along an axis, and the corners are at 40.
    reachable = 0.85 * np.array(PENTAGON_CORNERS)
    points = np.random.default_rng(0).dirichlet([0.4] * 5, 100_000) @ reachable
    assert set(sum(in_polygon(points, polygon) for polygon in zones.values())) == {1}

    along = np.linspace(0, 1, 101)[:, np.newaxis]
    for polygon in zones.values():
        for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
            assert all(pentagon_zones(start + along * (end - start), zones))


def test_on_a_pentagon_edge_the_first_zone_wins():
    # Equal shares either side of the hydrogen axis put the centroid on it, between D1 and S.
    gases = np.arange(1, 200)[:, np.newaxis] * rows((5, 0.7, 1.1, 0.7, 1.1))
    assert set(pentagon_zones(pentagon_points(gases), PENTAGON_1_ZONES)) == {"D1"}


def test_scores_on_the_inspected_iec_tc_10_faults(shared_data):
    with (shared_data / "tc10.csv").open() as file:
        cases = list(csv.DictReader(file))
    opinions = second_opinions(rows(*[[case[gas] for gas in FAULT_GASES] for case in cases]))
    expected = {
        "duval_triangle_1": 103,
        "duval_pentagon_1": 96,
        "iec_60599": 82,
        "dl_t_722": 78,
        "rogers": 59,
    }
    for method, right in expected.items():
        pairs = zip(opinions[method], cases, strict=True)
        assert sum(bool(zone) and zone in case["label"] for zone, case in pairs) == right, method
