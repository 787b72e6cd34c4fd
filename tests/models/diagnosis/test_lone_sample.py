import numpy as np
import pytest

from models.diagnosis.lone_sample import diagnose_samples
from models.gases import FAULTS, GASES
from models.learning.model import Diagnosis, default_model
from models.units import GasValues, UnitSettings
from models.verdicts import Status

NAN = np.nan
ESTER = UnitSettings(fluid="natural_ester", warning=GasValues(100, 50, 300, 50, 5))


def padded(*samples):
    return np.array([[*gases, *[NAN] * (len(GASES) - len(gases))] for gases in samples], float)


def judge(gases, unit=None, model=None, **options):
    """Return the status, the fault and the reasons as one text."""
    units = [unit or UnitSettings()]
    found = diagnose_samples(padded(gases), units, model or default_model(), **options)
    return Status(found.status[0]).name, [*FAULTS, None][found.fault[0]], " ".join(found.reasons[0])


class OneAnswer:
    """A model that always names the same fault."""

    def __init__(self, fault, unfamiliar=False):
        self.fault, self.unfamiliar = FAULTS.index(fault), unfamiliar

    def diagnose(self, gases):
        fault = np.full(len(gases), self.fault)
        shares = np.eye(len(FAULTS))[fault]
        return Diagnosis(fault, shares, shares > 0, np.full(len(gases), self.unfamiliar))


@pytest.mark.parametrize(
    ("gases", "status", "fault", "words"),
    [
        ((5, 3, 2, 5, 0), "normal", None, "routine sampling"),
        ((100, 20, 10, 0, 300), "alarm", "D1", "tap changer"),
        ((32930, 2397, 157, 0, 0), "alarm", "PD", "methods agree"),
        ((400, 100, 20, 150, 200), "alarm", "D2", "D1 and D2 overlap"),
        ((1000, 50, 30, 800, 0), "alarm", "T3", "pentagon 1, with no acetylene"),
        ((100, 200, 0, 600, 5), "alarm", "T3", "T3-H"),
        ((60, 300, 90, 180, 1), "alarm", "T2", "paper possibly charred"),
        ((0, 0, 0, 0, 0), "unknown", None, "instrument"),
        ((0, 0, 0, 0, 0, 0, 0, 21000, 60000), "unknown", None, "instrument"),
        ((), "unknown", None, "instrument"),
        ((5, 3, 2, 5, NAN), "unknown", None, "no C2H2 result"),
        ((NAN, NAN, NAN, NAN, NAN, 100, 1000), "unknown", None, "a fault can be missed"),
        ((2000,), "alarm", None, "no CH4, C2H6, C2H4 or C2H2 result"),
        ((NAN, 300, 90, 180, 1), "alarm", None, "700 °C) from Duval triangle 1"),
        ((5, 3, 2, 5, 0, 550, 3000), "caution", None, "Only carbon oxides"),
    ],
)
def test_what_the_product_says(gases, status, fault, words):
    found = judge(gases)
    assert found[:2] == (status, fault)
    assert words in found[2]


def test_both_sides_of_a_disagreement_are_shown():
    reasons = judge((1000, 96, 100, 10, 0.5))[2]
    assert "disagree" in reasons
    assert "from Duval triangle 1" in reasons
    assert "from IEC 60599, Rogers and DL/T 722" in reasons
    assert "S (stray gassing of the oil) from Duval triangle 4" in reasons


def test_a_model_that_stands_alone_is_shown_to():
    reasons = judge((32930, 2397, 157, 0, 0), model=OneAnswer("T3", unfamiliar=True))[2]
    assert "disagree with the model: PD" in reasons
    assert "unlike any case" in reasons


def test_the_worst_gas_is_explained_first():
    assert judge((50, 60, 10, 0, 300))[2].startswith("C2H2 is 300 ppm, above the alarm limit")


def test_assuming_a_fault_names_one_but_leaves_the_status():
    status, fault, reasons = judge((5, 3, 2, 5, 0), assume_fault=True)
    assert status == "normal"
    assert fault in FAULTS
    assert "assumed" in reasons
    assert judge((0, 0, 0, 0, 0), assume_fault=True)[:2] == ("unknown", None)


@pytest.mark.parametrize(
    ("c2h2", "detection_limit", "fault"), [(1.9, None, None), (2, None, "D1"), (2.5, 3, None)]
)
def test_a_discharge_needs_acetylene_but_the_severity_stands(c2h2, detection_limit, fault):
    unit = UnitSettings(detection_limits=GasValues(c2h2=detection_limit))
    assert judge((200, 5, 1, 1, c2h2), unit, OneAnswer("D1"))[:2] == ("warning", fault)


def test_triangle_4_speaks_when_triangle_1_rests_on_traces():
    reasons = judge((300, 1, 10, 2, 0), model=OneAnswer("PD"))[2]
    assert "S (stray gassing of the oil) from Duval triangle 4" in reasons
    assert "triangle 1" not in reasons


def test_hydrogen_is_not_called_stray_gassing_while_acetylene_is_unknown():
    assert "stray" not in judge((300, 1, 10, 2, NAN))[2]


def test_the_three_ratio_code_has_no_vote_below_its_attention_values():
    assert "DL/T" not in judge((150, 30, 60, 4, 0))[2]
    assert "DL/T" in judge((151, 30, 60, 4, 0))[2]


@pytest.mark.parametrize(
    ("gases", "words", "said"),
    [
        ((60, 300, 90, 180, 1, 1001, 3002), "involve paper", True),
        ((60, 300, 90, 180, 1, 1001, 3003), "involve paper", False),
        ((60, 300, 90, 180, 1, 999, 1000), "involve paper", False),
        ((5, 3, 2, 5, 0, 1200, 2000), "involve paper", False),
        ((5, 3, 2, 5, 0, 400, 10001), "ageing slowly", True),
        ((5, 3, 2, 5, 0, 400, 10000), "ageing slowly", False),
        ((5, 3, 2, 5, 0, 600, 12000), "ageing slowly", False),
        ((20, 3, 2, 5, 41), "C2H2/H2", True),
        ((20, 3, 2, 25, 59), "C2H2/H2", False),
        ((20, 3, 2, 25, 60), "C2H2/H2", True),
        ((20, 3, 2, 5, 40), "C2H2/H2", False),
        ((20, 3, 2, 5, 21), "IEC 60599's typical values", True),
        ((20, 3, 2, 5, 20), "IEC 60599's typical values", False),
    ],
)
def test_supporting_signs(gases, words, said):
    assert (words in judge(gases)[2]) == said


def test_key_gas():
    gases = padded(
        (2, 16, 19, 63, 0),
        (1, 1, 1, 1, 0, 92),
        (85, 13, 1, 1, 0),
        (60, 5, 2, 3, 30),
        (1, 9, 1, 1, 0),
    )
    found = diagnose_samples(gases, [UnitSettings()] * 5, default_model())
    assert found.key_gas.tolist() == ["hot oil", "hot paper", "PD", "arcing", None]


def test_an_ester_gets_a_status_but_no_mineral_oil_diagnosis():
    found = diagnose_samples(
        padded((60, 300, 90, 180, 1)), [ESTER], default_model(), assume_fault=True
    )
    assert found.status[0] >= Status.warning
    assert np.isnan(found.probabilities).all()
    assert not any(zones[0] for zones in found.methods.values())
    assert "mineral oil" in " ".join(found.reasons[0])


@pytest.mark.parametrize(
    ("fluid", "gases", "said"),
    [
        ("natural_ester", (10, 580, 10, 420, 0), "natural ester gives T1"),
        ("natural_ester", (10, 570, 10, 430, 0), "natural ester gives T2"),
        ("natural_ester", (10, 370, 10, 630, 0), "natural ester gives T3"),
        ("natural_ester", (10, 260, 10, 240, 500), "natural ester gives D1"),
        ("natural_ester", (10, 250, 10, 250, 500), "natural ester gives D2"),
        ("synthetic_ester", (10, 610, 10, 390, 0), "synthetic ester gives T2"),
        ("synthetic_ester", (10, 330, 10, 670, 0), "synthetic ester gives T2"),
        ("synthetic_ester", (10, 250, 10, 250, 500), "synthetic ester gives D1"),
        ("natural_ester", (10, 5, 400, 5, 0), None),  # Healthy esters make ethane.
        ("silicone", (10, 540, 10, 460, 0), "silicone gives T3"),
        ("mineral", (10, 370, 10, 630, 0), None),
    ],
)
def test_triangle_3_speaks_for_esters(fluid, gases, said):
    reasons = judge(gases, UnitSettings(fluid=fluid, warning=ESTER.warning))[2]
    assert said in reasons if said else "triangle 3" not in reasons


@pytest.mark.parametrize(
    ("h2", "c2h2", "o2", "sealed", "said"),
    [
        (5, 1.5, 12000, False, "sealed unit, whose limits would make these levels caution"),
        (60, 0, 12000, False, "sealed unit, whose limits would make these levels normal"),
        (60, 0, 12001, True, "breathing unit, whose limits would make these levels caution"),
        (60, 0, 12001, False, None),
        (60, 0, NAN, True, None),
        (5, 0, 12000, False, None),
    ],
)
def test_oxygen_that_calls_for_other_limits_is_pointed_out(h2, c2h2, o2, sealed, said):
    reasons = judge((h2, 3, 2, 5, c2h2, NAN, NAN, o2, 60000), UnitSettings(sealed=sealed))[2]
    assert said in reasons if said else "O2/N2" not in reasons


def test_each_row_is_judged_alone_under_its_own_settings():
    random = np.random.default_rng(0)
    gases = random.choice([0, 0.6, 3, 30, 80, 1200, NAN], (60, 9), p=[0.16] * 6 + [0.04])
    units = [UnitSettings(), UnitSettings(sealed=True), ESTER] * 20
    together = diagnose_samples(gases, units, default_model())
    for row, unit in enumerate(units):
        alone = diagnose_samples(gases[[row]], [unit], default_model())
        assert (together.status[row], together.fault[row]) == (alone.status[0], alone.fault[0])
        assert together.reasons[row] == alone.reasons[0]
