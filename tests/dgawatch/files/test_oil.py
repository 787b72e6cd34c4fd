"""Water, oil temperature and load."""

import numpy as np
import pytest

from dgawatch.files.reader import read_history

NONE = np.nan


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("water;oil_temperature;load", "12.5;-1;0.8", [12.5, -1, 0.8]),
        ("H2O (ppm);Top oil temp (°F);Load %", "12;104;80", [12, 40, 0.8]),
        ("Agua (mg/kg);Temperatura del aceite;Carga (pu)", "3,6;-5,5;1,1", [3.6, -5.5, 1.1]),
        ("Moisture in oil;fluidtempc;Load", "12 ppm;55 °C;80%", [12, 55, 0.8]),
        ("water; oil temp; load", "12; -2.5; 1", [12, -2.5, 1]),
        ("微水;油温;Load (MW)", "12;55;2", [12, 55, NONE]),
        ("Water (%RS);Ambient temp;Oil Temp K", "12;20;313.15", [NONE, 40, NONE]),
        ("Moisture;Unit;Temp;Load A", "12;%;40;2", [NONE, 40, NONE]),
        ("WC;Oil_Temp;Load", "41624;-;wet", None),
        ("WC;Oil_Temp;Load", "0.5 %;999;0.5", [NONE, NONE, 0.5]),
    ],
)
def test_units_are_converted_or_left_and_the_gases_stand(read, header, cells, expected):
    readings = read(f"Date;H2;CH4;{header}\n2024-03-25;1;2;{cells}", read_history)
    assert readings.gases[0, :2].tolist() == [1, 2]
    if expected is None:
        assert readings.oil is None
    else:
        np.testing.assert_allclose(readings.oil[0], expected, atol=1e-6)


def test_a_load_in_megawatts_does_not_pass_as_per_unit_when_it_is_low(read, capsys):
    assert read("H2,CH4,Load\n1,2,40\n1,2,2\n1,2,35").oil is None
    assert "too large for per unit" in capsys.readouterr().err


def test_columns_that_are_not_read_are_named_and_can_be_chosen(read, capsys):
    text = "H2,CH4,Water sat,KF\n1,2,3,4"
    assert read(text).oil is None
    assert "Not read: 'Water sat'" in capsys.readouterr().err
    assert read(text, column=["water=KF"]).oil[0, 0] == 4


def test_each_phase_has_its_own_water_and_shares_the_temperature(read):
    samples = read("Oil temp,A_H2,A_CH4,A_CO,A_WC,C_H2,C_CH4,C_CO,C_WC\n40,1,2,3,11,4,5,6,22")
    assert samples.oil[:, :2].tolist() == [[11, 40], [22, 40]]


def test_a_laboratory_sample_of_water_alone_is_kept(read):
    text = "Date,H2,CH4,Water,BDV\n2024-03-25,1,2,9,\n2024-04-25,,,45,\n2024-05-25,,,,60"
    assert read(text, read_history, lab=True).oil[:, 0].tolist() == [9, 45]
