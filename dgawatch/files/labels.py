"""Turn the many spellings of a fault into its class."""

import re

from dgawatch.files.vocabulary import fold, words

CODES = {code.casefold(): code for code in ("N", "PD", "D1", "D2", "T1", "T2", "T3", "T1T2", "DT")}
CODES |= {"dp": "PD", "te": "PD", "t12": "T1T2", "nf": "N", "ok": "N"}

DENIAL = words(r"no|not|non|sin|sem|sans|nicht|keine?|tidak", "[不非无]")
HEALTHY = words(r"normale?|healthy|no faults?|sin falla|sem falha|sans defaut", "正常|无故障")
PARTIAL = words(
    r"partial|parcial(?:es|s)?|parciais|partielles?|parsial|teilentl\w+|corona", "局部?放"
)
DISCHARGE = words(r"discharges?|descargas?|decharges?|\w*entladung\w*|pelepasan|peluahan", "放电")
ARC = words(r"arc|arcs|arcing|arco|lichtbogen|busur", "电弧")
SPARK = words(r"sparks?|sparking|chispas?|etincelles?|funken\w*", "火花")
THERMAL = words(
    r"th?erm\w+|overheat\w*|temp\w*|sobre\w+|surchauffe|uberhitz\w+|suhu|panas", "热|温"
)
LOW = words(r"low|baj[ao]|baix[ao]|faible|basse|niedrig\w*|gering\w*|rendah", "低")
MIDDLE = words(r"mid|middle|medium|moderate|medi[ao]|moyenne|mittler\w+|sedang|menengah", "中")
HIGH = words(r"high|alt[ao]|forte|haute|hoh\w+|hoch|tinggi", "高")
BY_BAND = {(LOW,): "T1", (MIDDLE,): "T2", (HIGH,): "T3", (LOW, MIDDLE): "T1T2"}


def fault_class(label: str) -> str:
    """Return the class that a label spells, or the label itself if it spells no single one."""
    text = fold(label)
    leading = re.match(r"(\w+) ?(?:[:(]|- )", text)
    for code in (re.sub(r"[\W]", "", text), leading and leading[1]):
        if code in CODES:
            return CODES[code]
    if DENIAL.search(text) and not HEALTHY.fullmatch(text):
        return label.strip()
    return _described(text) or label.strip()


def _described(text: str) -> str | None:
    bands = tuple(band for band in (LOW, MIDDLE, HIGH) if band.search(text))
    electrical = any(kind.search(text) for kind in (PARTIAL, DISCHARGE, ARC, SPARK))
    if THERMAL.search(text):
        return None if electrical else _by_temperature(text) or BY_BAND.get(bands)
    if PARTIAL.search(text):
        return "PD"
    if electrical and bands:
        return {"T1": "D1", "T3": "D2"}.get(BY_BAND.get(bands, ""))
    kinds = ((ARC, "D2"), (SPARK, "D1"), (HEALTHY, "N"))
    return next((code for kind, code in kinds if kind.search(text)), None)


def _by_temperature(text: str) -> str | None:
    degrees = [int(number) for number in re.findall(r"(?<!\d)\d{3}(?!\d)", text)]
    if len(degrees) == 2:
        return {(150, 300): "T1", (300, 700): "T2"}.get((degrees[0], degrees[1]))
    if degrees == [700] and re.search(r">|above|over\b|高于", text):
        return "T3"
    if len(degrees) == 1 and re.search(r"<|below|under|低于", text):
        return {150: "T1", 300: "T1", 700: "T1T2"}.get(degrees[0])
    return None
