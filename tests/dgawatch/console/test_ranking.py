"""The fleet's score, order and search."""

import time

import pytest

from dgawatch.actions.fleet_list import Query, list_fleet
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet
from stream.stores.fleet_store import settings_digest
from stream.stores.fleet_view import read_overview
from tests.watching import Site

FLEET = """
[transformers]
vital = {criticality = 5, site = "South"}
"Straße Été" = {criticality = 1, site = "north"}
"""


def test_the_score_and_each_order(settings):
    site = Site(settings, fleet := parse_fleet(FLEET, "a test"))
    site.send("vital", 48, source="lab")
    site.send("vital tap changer", 24, source="lab")
    site.send("Straße Été", 96, source="lab", h2=45)
    site.send("one over", 72, source="lab", h2=45)
    site.send("four over", 12, source="lab", h2=45, ch4=25, c2h6=20, co=550)
    site.send("arcing", *range(60, 12, -4))
    site.send("arcing", 8, 4, 0, c2h2=80)

    def listed(**query):
        return list_fleet(
            read_overview(site.store, fleet, time.time()), fleet, Query(**query)
        ).units

    # By hand, from the rule that the page states.
    assert [(unit.transformer, unit.score) for unit in listed()] == [
        ("arcing", 400 + 2 * 5 + 25 + 10),
        ("four over", 100 + 4 * 5 + 10),
        ("one over", 100 + 5 + 10),
        ("Straße Été", 100 + 5),
        ("vital", 20),
        ("vital tap changer", 20),
    ]
    firsts = {"site": "Straße Été", "last_sample": "Straße Été", "criticality": "vital"}
    assert {sort: listed(sort=sort)[0].transformer for sort in firsts} == firsts
    assert [unit.transformer for unit in listed(name="strasse-ETE")] == ["Straße Été"]
    assert len(listed(site="South")) == 2


def test_criticality_is_checked_and_has_no_unit_judged_again():
    usual, vital = (parse_fleet(f"defaults.criticality = {n}", "a test").defaults for n in (3, 5))
    assert settings_digest(usual) == settings_digest(vital)
    with pytest.raises(DgawatchError, match=r"<= 5.*criticality"):
        parse_fleet("defaults.criticality = 6", "a test")
