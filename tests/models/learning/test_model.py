"""The shipped model's answers, and its stored form."""

import json

import numpy as np
import pytest

from models.channels import MAX_PPM
from models.errors import DgawatchError
from models.gases import C2H2, DISCHARGES, FAULTS, NO_FAULT
from models.learning.model import SHIPPED_MODEL, decode_model, default_model, encode_model
from models.learning.site_training import adapt
from tests.sites import TYPICAL, invented_cases

RNG = np.random.default_rng(0)
ANY_GASES = (RNG.lognormal(3, 3, (1500, 5)) * (RNG.random((1500, 5)) > 0.1)).clip(max=MAX_PPM)
ANY_GASES[::97, 1] = np.nan


@pytest.fixture(scope="module", params=["shipped", "retrained"])
def model(request):
    shipped = default_model()
    return shipped if request.param == "shipped" else adapt(shipped, invented_cases(17))[0]


def test_names_each_typical_fault(model):
    diagnosis = model.diagnose(np.array(list(TYPICAL.values()), dtype=float))
    assert [FAULTS[fault] for fault in diagnosis.fault] == list(TYPICAL)
    assert not diagnosis.unfamiliar.any()


@pytest.mark.parametrize("size", [1, 2, 3, 7, 31, 33, 100, 499])
def test_answers_are_bit_identical_in_any_batch_and_any_place(model, size):
    order = np.random.default_rng(size).permutation(len(ANY_GASES))
    parts = [model.diagnose(ANY_GASES[order[i : i + size]]) for i in range(0, len(order), size)]
    for whole, pieces in zip(model.diagnose(ANY_GASES), zip(*parts, strict=True), strict=True):
        assert np.concatenate(pieces).tobytes() == whole[order].tobytes()


def test_answers_are_bit_identical_in_any_memory_layout(model):
    expected = model.diagnose(ANY_GASES).probabilities.tobytes()
    for gases in (np.asfortranarray(ANY_GASES), np.pad(ANY_GASES, ((0, 0), (0, 4)))):
        assert model.diagnose(gases).probabilities.tobytes() == expected


def test_any_gases_get_probabilities_and_a_plausible_set_with_the_fault_in_it(model):
    gases = ANY_GASES[ANY_GASES.sum(axis=1) > 0]
    diagnosis = model.diagnose(gases)
    np.testing.assert_allclose(diagnosis.probabilities.sum(axis=1), 1, atol=1e-6)
    assert diagnosis.plausible[np.arange(len(gases)), diagnosis.fault].all()


def test_no_discharge_is_named_or_plausible_without_acetylene(model):
    gases = ANY_GASES[ANY_GASES.sum(axis=1) > 0]
    gases[:, C2H2] = np.resize([0, 0.4], len(gases))
    diagnosis = model.diagnose(gases[gases.sum(axis=1) > 0])
    assert not diagnosis.probabilities[:, DISCHARGES].any()
    assert not diagnosis.plausible[:, DISCHARGES].any()


def test_the_triangle_has_more_say_in_much_gas():
    # DL/T 722 and most cases call these ratios T2. Ethylene is 62 % of the triangle, which is T3.
    gases = np.outer([1, 2, 100], [20, 80, 80, 130, 0])
    little, more, much = default_model().diagnose(gases).probabilities[:, FAULTS.index("T3")]
    assert more == pytest.approx(little, abs=0.02)
    assert little < 0.5 < much


def test_a_missing_gas_or_no_gas_names_no_fault_and_leaves_the_input_alone():
    gases = np.array([[100, np.nan, 5, 5, 5], [0, 0, 0, 0, 0], [np.inf, 1, 1, 1, 1]])
    diagnosis = default_model().diagnose(gases)
    assert (diagnosis.fault == NO_FAULT).all()
    assert np.isnan(diagnosis.probabilities).all()
    assert not diagnosis.plausible.any()
    assert not gases[1].any()
    assert default_model().diagnose(gases[:0]).probabilities.shape == (0, 6)


def test_a_mixture_that_no_fault_makes_is_unfamiliar():
    ethane_with_acetylene_alone = np.array([[0.0, 0, 500, 0, 500]])
    assert default_model().diagnose(ethane_with_acetylene_alone).unfamiliar.all()


def test_storing_changes_no_answer(model):
    restored = decode_model(encode_model(model), "the test")
    before, after = (each.diagnose(ANY_GASES).probabilities for each in (model, restored))
    assert before.tobytes() == after.tobytes()


@pytest.mark.parametrize(
    "damage",
    [
        {"feature_set": "tea-leaves"},
        {"smoothing_factors": {}},
        {"smoothing_factors": dict.fromkeys(default_model().smoothing_factors(), 0)},
        {"patterns": []},
        {"patterns": [[1, 2], [3]]},
        {"votes": [[1, 0]]},
        {"votes": (0 * default_model().network.votes).tolist()},
        {"widths": [1, 1]},
        {"classes": ["PD", "D1"]},
        {"duval_weight": 7},
        {"duval_weight_in_much_gas": 0.9, "duval_weight": 0.9},
        {"calibration": {"floor": -5}},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_model_is_refused(damage):
    text = json.dumps(json.loads(SHIPPED_MODEL.read_bytes()) | damage)
    with pytest.raises(DgawatchError, match=r"m\.json is not a dgawatch model"):
        decode_model(text, "m.json")


@pytest.mark.parametrize("text", [b"", b"[]", b"\x80\x04pickle", b'{"format": 1'])
def test_other_files_are_refused(text):
    with pytest.raises(DgawatchError, match="is not a dgawatch model"):
        decode_model(text, "m.json")


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(DgawatchError, match="Upgrade"):
        decode_model('{"format": 2}', "m.json")
