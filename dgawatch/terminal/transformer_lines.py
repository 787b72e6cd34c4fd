"""One line for each transformer, worst first: what `status` and `backtest` both show."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgawatch.output import Format, print_jsonl, printable
from models.engine.snapshot import explain, snapshot
from models.gases import FAULTS, NO_FAULT
from models.readings import to_datetime
from models.units import Fleet
from models.verdicts import KINDS, Status
from stream.site_clock import SiteClock

HEADER = ("Transformer", "Status", "IEEE", "Fault", "Readings", "Next sample", "Alerts")


def records(
    states: NDArray[np.void],
    names: list[str],
    fleet: Fleet,
    status: NDArray[np.uint8] | None = None,
    with_reasons: bool = True,
) -> Iterator[dict[str, Any]]:
    """Give `status` where the clock has changed it from that of the last reading."""
    now = snapshot(states, names, fleet)
    statuses = (now.status if status is None else status).tolist()
    for unit in sorted(range(len(names)), key=lambda unit: (-statuses[unit], names[unit])):
        due_us, held = now.next_sample_due_us[unit], states[unit]["alerts"]["status"].tolist()
        yield {
            "transformer": names[unit],
            "status": Status(statuses[unit]).name,
            "fault": None if now.fault[unit] == NO_FAULT else FAULTS[now.fault[unit]],
            "ieee_status": int(now.ieee_status[unit]) or None,
            "readings": int(now.readings[unit]),
            "next_sample_due": to_datetime(due_us) if due_us else None,
            "alerts": [
                {"kind": kind, "status": Status(level).name}
                for kind, level in zip(KINDS, held, strict=True)
                if level
            ],
            "reasons": explain(states[unit], fleet.settings_for(names[unit]))
            if with_reasons
            else [],
        }


def print_lines(lines: Iterable[dict[str, Any]], output: Format, clock: SiteClock) -> None:
    if output == Format.jsonl:
        print_jsonl(lines)
        return
    # Padded by hand, because Rich takes seconds over a fleet of thousands.
    rows = [HEADER, *(_cells(line, clock) for line in lines)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows))


def _cells(line: dict[str, Any], clock: SiteClock) -> tuple[str, ...]:
    due = line["next_sample_due"]
    return (
        printable(line["transformer"]),
        line["status"],
        str(line["ieee_status"] or "-"),
        line["fault"] or "-",
        f"{line['readings']:,}",
        str(clock.due_date(due)) if due else "-",
        ", ".join(f"{alert['kind']} ({alert['status']})" for alert in line["alerts"]),
    )
