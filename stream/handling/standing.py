"""The reports of all that stands: the engine's alerts, and the units that have fallen quiet."""

from collections.abc import Collection

import polars as pl

from models.units import Fleet
from stream.handling.reports import Report, engine_report, never_reported, silence_report
from stream.memo import Memo
from stream.messages import LIVE, AlertMessage, UnitKey
from stream.stores.fleet_view import IS_LIVE, Overview, read_in_parts, read_units
from stream.stores.standing_alerts import AlertRecord
from stream.stores.state_store import StateStore


class Standing:
    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._gas, self._unheard = Memo[Report](), Memo[Report]()
        self._silences = Memo[Report | None]()

    def of_fleet(self, overview: Overview, fleet: Fleet, now: float) -> list[Report]:
        def gas_reports(alerts: list[AlertMessage]) -> list[Report]:
            return [engine_report(alert, fleet) for alert in alerts]

        def silences(names: list[str]) -> list[Report | None]:
            made = {
                name: silence_report(view, row, fleet, also.get(name, ()))
                for view in read_in_parts(self._store, fleet, now, ((LIVE, n) for n in names))
                for row, (_, name) in enumerate(view.keys)
            }
            return list(map(made.get, names))

        gas = self._gas.each(((a.id, a) for a in _standing(overview.alerts)), gas_reports, fleet)
        silent = overview.units.select("namespace", "transformer", "saved_at", "silent").filter(
            "silent", IS_LIVE
        )
        names = silent["transformer"].to_list()
        also = _still_standing(gas, set(names))
        keys = zip(names, silent["saved_at"].to_list(), map(also.get, names), strict=True)
        quiet = self._silences.each(zip(keys, names, strict=True), silences, fleet)
        unheard = overview.units.select(pl.col("transformer").filter("never_reported")).to_series()
        listed = self._unheard.each(
            ((name, name) for name in unheard),
            lambda names: [never_reported(name, fleet) for name in names],
            fleet,
        )
        return [*gas, *filter(None, quiet), *listed]

    def of_unit(self, key: UnitKey, fleet: Fleet, now: float) -> list[Report]:
        """Return one transformer's, even if it is retired."""
        view = read_units(self._store, fleet, now, [key])
        reports = [engine_report(alert, fleet) for alert in _standing(view.alerts)]
        if key[0] == LIVE and view.silent.any():
            also = _still_standing(reports, key[1:]).get(key[1], ())
            reports.append(silence_report(view, 0, fleet, also))
        return reports + [never_reported(name, fleet) for name in view.never_reported]


def _standing(records: list[AlertRecord]) -> list[AlertMessage]:
    return [record.alert for record in records if record.ended_at is None]


def _still_standing(gas: list[Report], names: Collection[str]) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for report in gas:
        if (name := report.transformer) in names and report.namespace == LIVE:
            found[name] = (*found.get(name, ()), f"{report.kind} {report.status}")
    return found
