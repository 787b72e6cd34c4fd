"""Tell a sender's own extra field from a failed attempt at one of ours."""

import difflib
import re
from functools import lru_cache
from typing import Any

from models.channels import GAS_CHANNELS
from models.gases import GASES
from models.names import bare_name

GAS_NAMES = {gas.name: re.compile(rf"\b(?:{gas.headers})\b") for gas in GAS_CHANNELS}
DERIVED = re.compile(
    r"\b(?:rate|roc|ratio|trend|delta|limit|threshold|alarm|status|quality|unit|id|per|day)s?\b"
)
SPELLINGS = {
    **{name: name for name in ("namespace", "source", "backfill")},
    **{"hydrogen": "h2", "methane": "ch4", "ethane": "c2h6", "ethylene": "c2h4"},
    **{"acetylene": "c2h2", "oxygen": "o2", "nitrogen": "n2"},
}


def is_mistaken(field: str, value: Any, message: dict[str, Any]) -> bool:
    """Ignoring it would pass a gas as unmeasured, a test as live or a sample as a monitor's."""
    meant = {_meant(field[:60])}
    if isinstance(value, dict):
        meant |= {_meant(name[:60]) for name in value} & set(GASES)
    return value is not None and any(name and name not in message for name in meant)


@lru_cache(maxsize=1024)
def _meant(field: str) -> str | None:
    words = re.sub(r"[\W_]+|(?<=[a-z]{2})(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])", " ", field).lower()
    if gases := [gas for gas, pattern in GAS_NAMES.items() if pattern.search(words)]:
        return gases[0] if len(gases) == 1 and not DERIVED.search(words) else None
    bare = bare_name(field)
    alike = [name for name in SPELLINGS if name[:1] == bare[:1] and abs(len(name) - len(bare)) < 2]
    return next((SPELLINGS[name] for name in difflib.get_close_matches(bare, alike, 1, 0.82)), None)
