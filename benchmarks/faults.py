"""Break a deployment while it works through a backlog, then audit what it stored and paged."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.fault_audit import Audit, is_sound
from benchmarks.fault_rig import Rig
from benchmarks.fault_scenarios import SCENARIOS
from benchmarks.fault_sites import Site, Skipped, site
from benchmarks.fault_traffic import make_traffic
from benchmarks.harness import parser, report
from models.errors import DgawatchError


def run_scenario(name: str, rig: Rig, place: Site, readings: int) -> dict[str, Any]:
    build, fault = SCENARIOS[name]
    is_upgrade = build is Site.of_the_last_release  # It kept no water, temperature or load.
    rig.load(make_traffic(f"{name} ", readings, place.seed, oil_channels=not is_upgrade))
    fault(rig, place)
    recovery = rig.seconds_to_recover()
    rig.finish()
    result = Audit(rig.traffic, is_upgrade)(rig.settings, rig.pages, rig.repeats_allowed)
    return {"scenario": name, **rig.notes, **result, "recovery_seconds": round(recovery, 1)}


def run_scenarios(
    names: Sequence[str], readings: int, seed: int, hasty: bool = False
) -> Iterator[dict[str, Any]]:
    """Neighbours that need the same kind of site share one, unless it fails."""
    waiting = deque(names)
    while waiting:
        build = SCENARIOS[waiting[0]][0]
        try:
            with site(seed) as place:
                rig = place.hasty() if hasty else build(place)
                while waiting and SCENARIOS[waiting[0]][0] is build:
                    yield run_scenario(waiting[0], rig, place, readings)
                    waiting.popleft()
        except Skipped as reason:
            yield {"scenario": waiting.popleft(), "skipped": str(reason)}
        except (TimeoutError, AssertionError, DgawatchError) as error:
            yield {"scenario": waiting.popleft(), "failed": str(error)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    options.add_argument("--readings", type=int, default=400_000, help="in each scenario")
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--hasty", action="store_true", help="acknowledge before the writes")
    chosen = options.parse_args()
    if chosen.hasty and any(SCENARIOS[name][0] is not Site.plain for name in chosen.scenarios):
        options.error("--hasty needs --scenarios that run on a plain site, such as kill_worker.")
    sound = True
    for row in run_scenarios(chosen.scenarios, chosen.readings, chosen.seed, chosen.hasty):
        report(row, chosen.format)
        sound &= "skipped" in row or ("failed" not in row and is_sound(row))
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
