import numpy as np
import pytest

from models.gases import C2H2, C2H4, C2H6, CH4, H2
from models.standards.limits import gas_statuses, level_sentence, limits_for
from models.units import GasValues, UnitSettings
from models.verdicts import Status


@pytest.mark.parametrize(
    ("settings", "table_1", "table_2"),
    [  # Ethylene in IEEE C57.104-2019 Tables 1 and 2.
        (UnitSettings(), 50, 100),
        (UnitSettings(age_years=0.5), 25, 80),
        (UnitSettings(age_years=10), 60, 125),
        (UnitSettings(age_years=9, sealed=True), 20, 40),
        (UnitSettings(age_years=30, sealed=True), 50, 95),
        (UnitSettings(age_years=31, sealed=True), 90, 175),
    ],
)
def test_age_and_breathing_choose_the_column(settings, table_1, table_2):
    limits = limits_for(settings)
    assert (limits.caution[C2H4], limits.warning[C2H4]) == (table_1, table_2)


@pytest.mark.parametrize(
    ("gas", "ppm", "status"),
    [
        (H2, 40, Status.normal),  # Equal to a limit passes.
        (H2, 40.1, Status.caution),
        (H2, 90.1, Status.warning),
        (H2, 362.5, Status.alarm),  # Half of CIGRE's 725.
        (C2H2, 35, Status.alarm),
        (C2H2, np.nan, Status.normal),
    ],
)
def test_a_lone_sample_is_graded_gas_by_gas(gas, ppm, status):
    gases = np.zeros(9)
    gases[gas] = ppm
    assert gas_statuses(gases, UnitSettings())[gas] == status


def test_a_tap_changer_relaxes_acetylene_alone():
    usual, shared = (
        limits_for(UnitSettings()),
        limits_for(UnitSettings(tap_changer_shares_oil=True)),
    )
    assert np.flatnonzero(usual.warning != shared.warning).tolist() == [C2H2]
    assert shared.warning[C2H2] == 280  # The top of IEC 60599's typical range.


@pytest.mark.parametrize("tier", ["caution", "warning", "alarm"])
@pytest.mark.parametrize("ppm", [1, 45, 5000])
def test_an_own_limit_holds_and_the_tiers_stay_in_order(tier, ppm):
    limits = limits_for(UnitSettings(**{tier: GasValues(ch4=ppm)}))
    assert getattr(limits, tier)[CH4] == ppm
    assert getattr(limits, f"{tier}_sources")[CH4] == "the fleet file"
    assert limits.caution[CH4] <= limits.warning[CH4] <= limits.lone_alarm[CH4] <= limits.alarm[CH4]


def test_an_ester_takes_no_caution_limit_from_mineral_oil():
    warning = GasValues(h2=120, ch4=25, c2h6=250, c2h4=20, c2h2=2)
    assert limits_for(UnitSettings(fluid="natural_ester", warning=warning)).caution[C2H6] == 125


@pytest.mark.parametrize("ppm", [40.04, 40.03652])
def test_a_value_just_over_a_limit_is_not_shown_as_equal_to_it(ppm):
    assert level_sentence(H2, ppm, limits_for(UnitSettings()), "caution") == (
        "H2 is 40.04 ppm, above the caution limit of 40 ppm (IEEE C57.104 Table 1, breathing)."
    )
