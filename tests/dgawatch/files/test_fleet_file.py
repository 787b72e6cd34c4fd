import re
from datetime import date
from pathlib import Path

import pytest

from dgawatch.files.fleet_file import load_fleet, warn_of_unmatched
from models.errors import DgawatchError
from models.units import GasValues, UnitSettings

MANUAL = (Path(__file__).parents[3] / "docs" / "alerts.md").read_text()


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        file = tmp_path / "fleet.toml"
        file.write_text(text)
        return load_fleet(file)

    return write_and_load


def test_a_transformer_overlays_the_defaults_gas_by_gas(load):
    fleet = load(
        """
        [defaults]
        sealed = true
        warning = { h2 = 150, ch4 = 100 }
        [transformers.north]
        warning = { h2 = 300 }
        retired = 2026-03-01
        [monitors.polled]
        """
    )
    assert fleet.settings_for("north") == UnitSettings(
        sealed=True, warning=GasValues(h2=300, ch4=100), retired=date(2026, 3, 1)
    )
    assert fleet.settings_for("unlisted") == fleet.transformers["polled"] == fleet.defaults
    assert fleet.defaults.warning == GasValues(h2=150, ch4=100)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[transformers.a]\nseeled = true", "transformer 'a'.*seeled"),
        ("[transformer.a]", "unknown field `transformer`"),
        ("[defaults]\nage_years = -1", r"\[defaults\].*age_years"),
        ("[defaults]\nwarning = { h2 = nan }", "warning.h2"),
        ("[defaults]\nwarning = { hydrogen = 5 }", "hydrogen"),
        ("[defaults]\ncaution = { h2 = 9 }\nalarm = { h2 = 5 }", "must rise"),
        ("[transformers.a]\ncompartment = 'bushing'", "compartment"),
        ("[transformers.'']", "1 to 200 characters"),
        ('[transformers."a\\tb"]', "no control characters"),
        ("[defaults", "Expected"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(load, text, cause):
    with pytest.raises(DgawatchError, match=cause):
        load(text)


def test_a_missing_file_is_refused_and_no_file_means_the_defaults(tmp_path):
    with pytest.raises(DgawatchError, match="No such file"):
        load_fleet(tmp_path / "absent.toml")
    assert load_fleet(None).settings_for("any") == UnitSettings()


def test_the_manual_lists_every_setting_and_its_example_loads(load):
    assert all(f"`{name}`" in MANUAL for name in UnitSettings.__struct_fields__)
    assert load(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]).transformers


def test_a_retired_transformer_is_not_taken_for_a_misspelling(load, capsys):
    warn_of_unmatched(load("[transformers.old]\nretired = 2026-03-01"), ["new"])
    assert capsys.readouterr().err == ""
