"""A worker and an archiver on the real servers, and invented histories to give them."""

import csv
import json
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from benchmarks.harness import query
from dgawatch.actions.live_history import load_history
from dgawatch.actions.site import Site
from dgawatch.files.options import ReadOptions
from models.verdicts import Status
from stream.kafka.publisher import Publisher

WHO = ("Ana", "Checked against the report")
WHO_OPTIONS = ("--by", WHO[0], "--reason", WHO[1])
QUIET = {"h2": 20, "ch4": 10, "c2h6": 8, "c2h4": 5, "c2h2": 0}
ARC = {"h2": 500, "ch4": 150, "c2h6": 80, "c2h4": 260, "c2h2": 80}
TODAY = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def sample(name, days_ago, gases=QUIET, **more):
    time = TODAY - timedelta(days=days_ago)
    return {"transformer": name, "time": time, "source": "lab"} | gases | more


def monitored(name, hours_ago, gases=QUIET):
    """Exactly repeated values would be taken for a frozen monitor."""
    return [
        {"transformer": name, "time": TODAY - timedelta(hours=hours), "source": "monitor"}
        | {gas: round(ppm * (1 + hours % 7 / 500), 2) for gas, ppm in gases.items()}
        for hours in hours_ago
    ]


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


class Running:
    def __init__(self, settings, dgawatch, folder, fleet=""):
        self.fleet_file, self._folder, self._dgawatch = folder / "fleet.toml", folder, dgawatch
        self.fleet_file.write_text(fleet)
        self.settings = replace(settings, fleet_file=self.fleet_file)
        self.site = Site(self.settings)
        self.services = {}
        for service in ("archive", "worker"):
            self.restart(service)
        self.settle()

    def restart(self, service):
        if service in self.services:
            self.services[service].kill()
        self.services[service] = self._dgawatch.start(service, settings=self.settings)

    def settle(self):
        self.site.wait_for_history("It never settled", revised=True)

    def run(self, *arguments):
        return self._dgawatch(*arguments, settings=self.settings)

    def lines(self, *arguments):
        result = self.run(*arguments, "--format", "jsonl")
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def publish(self, rows):
        with Publisher(self.settings) as publisher:
            for row in rows:
                publisher.send(row["transformer"], msgspec.json.encode(row))

    def send(self, *rows):
        self.publish(rows)
        self.settle()

    def load(self, rows, **choices):
        path = write_rows(self._folder / "load.csv", rows)
        return load_history(self.settings, path, ReadOptions(), *WHO, **choices)

    def query(self, sql, *values):
        return query(self.settings, sql, *values)

    def status(self, name):
        units = self.site.store.unit("live", name)
        return Status(units.states["status"][0]).name if units.keys else None

    def episodes(self, name):
        return {alert.kind: alert.episode for alert in self.site.open_alerts(("live", name))}

    def pages(self, kind="acetylene"):
        """Return the name and the status, or the kind of ending, of each notice that paged."""
        return self.query(
            "SELECT transformer, coalesce(nullif(ending, ''), status) FROM alerts "
            "WHERE pages AND kind = %s ORDER BY sequence",
            kind,
        )
