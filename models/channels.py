"""Every quantity that a reading can hold. Messages, columns, metrics and plots derive from this."""

from dataclasses import dataclass

MAX_PPM = 1_000_000.0


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    """As messages, tables, metrics and `--column` spell it."""
    label: str
    """As sentences and plots spell it."""
    unit: str = "ppm"
    lowest: float = 0.0
    highest: float = MAX_PPM
    headers: str = ""
    """What files call it: a pattern of whole words, in lower case and with no accents."""
    chinese_headers: str = ""


_OXIDE = r"ox(?:[iy]d[eoa]?)?\.?(?: (?:d[eo] )?carbon[eo])?"
_CARBON = r"(?:[ck]arbon ?|kohlen(?:stoff)?)"
_CARBONIC = r"(?:ga[sz]|anh?[iy]drid[eo]) carboni(?:c[ao]|que)"
# Stems allow for each language's ending and for the usual misspellings.
_GAS_HEADERS = {
    "h2": (r"h ?2(?! ?[os]\b)|h?[iy]drog[ei]ni?[eo]?|wasserstoff", "氢气?"),
    "ch4": (r"ch ?4|meth?an[eoa]?", "甲烷"),
    "c2h6": (r"c ?2 ?h ?6|(?:ae?|e)th?an[eoa]?", "乙烷"),
    "c2h4": (r"c ?2 ?h ?4|(?:ae?|e)th?(?:[iye]?l[ei]+|e)n[eoa]?", "乙烯"),
    "c2h2": (r"c ?2 ?h ?2|a[cszk]+[ei]th?[iye]?l[ei]+n[eoa]?|eth?[iy]n[eoa]?", "乙炔"),
    "co": (
        rf"co(?! ?2\b)|{_CARBON}?mono? ?(?:{_OXIDE}|oksida)|(?<!di )ox[iy]d[eo] de carbon[eo]",
        "一氧化碳",
    ),
    "co2": (rf"c[o0] ?2|{_CARBON}?di ?(?:{_OXIDE}|oksida)|{_CARBONIC}", "二氧化碳"),
    "o2": (r"(?<!\bc )(?<!h2 )o ?2|o(?:x|ks)[iy]g[ei]ni?[eo]?|sauerstoff", "氧气?"),
    "n2": (r"n ?2|nitrog[ei]ni?[eo]?|azot[eo]|stickstoff", "氮气?"),
}
GAS_CHANNELS = tuple(
    Channel(name, name.upper(), headers=latin, chinese_headers=chinese)
    for name, (latin, chinese) in _GAS_HEADERS.items()
)
"""The columns of `Readings.gases`. A value out of range rejects its reading."""

OIL_CHANNELS = (
    Channel(
        "water",
        "Water",
        "mg/kg",
        0.0,
        10_000.0,
        r"water|h ?2 ?o|moisture|wc|agua|eau|wasser(?:gehalt)?|h?umi[dt]ade|humedad|kadar air",
        "微水|水分|含水量",
    ),
    Channel(
        "oil_temperature",
        "Oil temperature",
        "°C",
        -60.0,
        200.0,
        r"(?:top ?)?(?:oil?|ol|fluid|sample)? ?(?:temp|temperatur[ea]?|tempc|suhu)",
        "油温",
    ),
    Channel(
        "load",
        "Load",
        "per unit",
        0.0,
        3.0,
        r"load(?:ing)?|carga|carregamento|auslastung|beban",
        "负[载荷]率?",
    ),
)
"""The columns of `Readings.oil`. A bad value counts as not measured, and the gases stand."""

CHANNELS = GAS_CHANNELS + OIL_CHANNELS
WATER, OIL_TEMPERATURE, LOAD = range(len(OIL_CHANNELS))
