"""No model names a fault that the gases rule out, however it was taught."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from models.channels import MAX_PPM
from models.gases import FAULT_GASES, FAULTS
from models.learning.evaluation import is_right
from models.learning.model import decode_model, default_model
from models.learning.physics import possible_faults
from models.learning.site_training import credulous
from models.learning.training import fit
from tests.sites import TYPICAL, invented_cases

RNG = np.random.default_rng(0)
GASES = (RNG.lognormal(3, 3, (50_000, 5)) * (RNG.random((50_000, 5)) > 0.2)).clip(max=MAX_PPM)
GASES = GASES[GASES.any(axis=1)]
H2, CH4, C2H6, C2H4, C2H2 = GASES.T
RULED_OUT = {
    "acetylene is the main hydrocarbon": (
        (C2H2 >= 2) & (GASES[:, 1:].max(axis=1) == C2H2),
        "PD T1 T2 T3",
    ),
    "no acetylene": (C2H2 < 0.5, "D1 D2"),
    "acetylene is lost in hot-spot gas": (C2H2 < 0.01 * C2H4, "D1 D2"),
    "little hydrogen": (0.1 * GASES.max(axis=1) > H2, "PD"),
    "mostly ethylene": (C2H4 > H2 + CH4 + C2H6 + C2H2, "PD T1"),
    "no ethylene": (C2H4 == 0, "T2 T3"),
    "hydrogen alone": (1000 * GASES[:, 1:].max(axis=1) < H2, "T1 T2 T3"),
}


def mistaught():
    findings = invented_cases(120, noise=1)
    return credulous(default_model(), replace(findings, labels=np.roll(findings.labels, 2)))


MODELS = {
    "shipped": default_model,
    "retrained on wrong findings": mistaught,
    "released": lambda: decode_model(
        (Path(__file__).parents[2] / "formats" / "model.json").read_bytes(), "The fixture"
    ),
    "knows two faults": lambda: fit(
        invented_cases(24, centres={name: TYPICAL[name] for name in ("PD", "T3")})
    ),
    "paper A's": lambda: fit(invented_cases(24), feature_set="raw-ratios"),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_what_is_ruled_out_is_never_named_plausible_or_given_a_chance(model):
    diagnosis = model.diagnose(GASES)
    np.testing.assert_allclose(diagnosis.probabilities.sum(axis=1), 1, atol=1e-6)
    for why, (rows, faults) in RULED_OUT.items():
        columns = [FAULTS.index(fault) for fault in faults.split()]
        assert rows.sum() > 100, why
        assert not np.isin(diagnosis.fault[rows], columns).any(), why
        assert not diagnosis.probabilities[rows][:, columns].any(), why
        assert not diagnosis.plausible[rows][:, columns].any(), why


def test_much_hydrogen_does_not_make_a_spark_into_partial_discharge(model):
    fault = model.diagnose(np.array([[247.0, 30, 4, 27, 61]])).fault[0]
    assert FAULTS[fault] in ("D1", "D2")


def test_no_inspected_finding_is_ruled_out(shared_data):
    with (shared_data / "tc10.csv").open() as file:
        rows = list(csv.DictReader(file))
    gases = np.array([[float(row[gas]) for gas in FAULT_GASES] for row in rows])
    right = is_right(np.array([[row["label"]] for row in rows]), np.array(FAULTS))
    assert (possible_faults(gases) & right).any(axis=1).sum() == 117
