"""Draft a fleet file from a spreadsheet with a row for each transformer."""

import json
import re
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import polars as pl

from dgawatch.files.delimited import open_delimited
from dgawatch.files.fleet_file import some_names
from dgawatch.files.names import Naming, tidy
from dgawatch.files.vocabulary import fold
from dgawatch.files.workbooks import is_workbook, open_sheets
from dgawatch.output import say
from models.errors import DgawatchError
from models.fleet_toml import parse_fleet
from models.names import bare_name

HEADERS = {
    "name": r"(transformer|unit|asset|equipment)( (name|id|no|number|tag))?|name|tag|id",
    "serial": r"serial( (no|number))?|s n",
    "site": r"(site|(sub)?station|location|plant)( name)?",
    "built": r".*(manufactur(ed|e|ing)|built|build).*(date|year)|(date|year).*(manuf|buil).*"
    r"|manufactured|built|year",
    "power": r".*\b[km]va\b.*|(rated )?power( rat(ing|ed))?|rating",
    "voltage": r".*\b(kv|hv)\b.*|(rated |primary )?voltage( v)?",
    "fluid": r"(type of )?(insulation|fluid|liquid|oil)( type)?|insulating (fluid|liquid|medium)",
}
FLUIDS = {
    "dry": r"resin|dry|sf6|\bair\b",
    "synthetic_ester": r"synthetic|midel ?7131",
    "natural_ester": r"natural|vegetable|fr3",
    "silicone": r"silicon",
    "mineral": r"mineral|^oil$|^$",
}
MOST_MVA = 400
"""A register whose typical rating is above this is in kVA, and above 1,200 kV in volts."""
MOST_KV = 1200

Asset = dict[str, str]


def draft_fleet(path: Path, encoding: str = "utf-8") -> str:
    headers, assets = _read_assets(path, encoding)
    say("Read " + ", ".join(f"{role} from {header!r}" for role, header in headers.items()) + ".")
    naming, entries = Naming("", by_serial="name" not in headers), {}
    left_out: dict[str, list[str]] = {}
    unread: dict[str, list[str]] = {}
    for asset, ratings in zip(assets, _ratings(assets, headers), strict=True):
        cells = {"transformer": asset.get("name") or asset.get("serial", "")}
        if bare_name(cells["transformer"]) in ("", "total", "totals", "sum", "average"):
            continue
        name = naming.unit(cells | {"site": asset.get("site", "")}).name
        written = fold(asset.get("fluid", ""))
        fluid = next((fluid for fluid, words in FLUIDS.items() if re.search(words, written)), None)
        if fluid == "dry" or name in entries:
            left_out.setdefault("no oil" if fluid == "dry" else "a second row", []).append(name)
        else:
            year = _year(fold(asset.get("built", "")))
            entries[name] = _entry(name, asset, fluid or written, year, ratings)
            read = {"built": year, "voltage": ratings["kv"], "power": ratings["mva"]}
            for role in (role for role in read if asset.get(role) and not read[role]):
                unread.setdefault(headers[role], []).append(name)
    for header, names in unread.items():
        say(f"Could not read {header!r} for {len(names):,}: {some_names(names)}.")
    for cause, names in left_out.items():
        say(f"Left out {len(names):,} with {cause}: {some_names(names)}.")
    if not entries:
        raise DgawatchError(f"{path} lists no transformer with oil.")

    unfinished = []
    for name, entry in entries.items():
        try:
            parse_fleet(entry, "")
        except DgawatchError as error:
            unfinished.append(name)
            entries[name] += f"# TO DO{str(error).partition(repr(name))[2]}\n"
    if unfinished:
        say(f"WARNING: it is refused until you finish each TO DO: {some_names(unfinished)}.")
    heading = f"# Drafted from {tidy(path.name)}, with ages as of {date.today().year}.\n"
    return "\n".join([heading, *entries.values()])


def _read_assets(path: Path, encoding: str) -> tuple[dict[str, str], list[Asset]]:
    """Return the header of each role, and the rows, of the table that has the most roles."""
    try:
        with path.open("rb") as file:
            if is_workbook(file):
                tables = [table for sheet in open_sheets(file.read(), None) for table in sheet]
            else:
                tables = open_delimited(file, encoding)
            starts = [(t, n, _roles(row)) for t in tables for n, row in enumerate(t.head[:20])]
            named = [start for start in starts if start[2].keys() & {"name", "serial"}]
            if not any(any(row) for table in tables for row in table.head):
                raise DgawatchError("is empty.")
            if not named:
                raise DgawatchError("has no column headed Transformer, Name or Serial number.")
            table, line, columns = max(named, key=lambda start: len(start[2]))
            header = table.head[line]
            cells = [pl.col(str(place)).cast(pl.String).alias(r) for r, place in columns.items()]
            pieces = [piece.select(cells) for piece in table.pieces(line + 1, len(header), [])]
    except UnicodeError:
        raise DgawatchError(f"{path} is not {encoding} text. Give --encoding.") from None
    except DgawatchError as error:
        raise DgawatchError(f"{path} {error}") from None
    rows = [row for piece in pieces for row in piece.iter_rows(named=True)]
    assets = [{role: tidy(cell or "") for role, cell in row.items()} for row in rows]
    return {role: header[place].strip() for role, place in columns.items()}, assets


def _roles(header: list[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    for place, cell in enumerate(header):
        words = _words(cell)
        for role in [role for role, usual in HEADERS.items() if re.fullmatch(usual, words)][:1]:
            columns.setdefault(role, place)
    return columns


def _words(header: str) -> str:
    words = " ".join(re.findall(r"[a-z0-9]+", fold(header[:100])))
    return re.sub(r"\b([km]) (va?)\b", r"\1\2", words)


def _numbers(cells: list[str]) -> list[float | None]:
    """Take the first of "132/33". In "2,000" the comma parts thousands, and in "6,9" decimals.

    In "1.200" the point parts thousands only if another cell has a decimal comma.
    """
    marks = ", " + "." * any(re.search(r"\d,\d\d?\b", cell) for cell in cells)
    grouping = rf"(?<!\b0)[{marks}](?=\d{{3}}\b)"
    texts = (re.sub(grouping, "", fold(cell)).replace(",", ".") for cell in cells)
    found = (re.search(r"\d+(\.\d+)?(e[-+]?\d\d?)?", text) for text in texts)
    return [number and float(number[0]) for number in found]


def _year(cell: str) -> int | None:
    if serial := re.fullmatch(r"(\d{5})(\.\d+)?", cell):  # Excel's count of days.
        return (date(1899, 12, 30) + timedelta(int(serial[1]))).year
    found = re.search(r"\b(19|20)\d\d", cell)
    return int(found[0]) if found else None


def _ratings(assets: list[Asset], headers: dict[str, str]) -> list[dict[str, float | None]]:
    """Return each asset's `kv` and `mva`."""
    numbers = _numbers([asset.get(role, "") for asset in assets for role in ("voltage", "power")])
    kv = _in_larger_unit(numbers[0::2], headers.get("voltage", ""), ("kV", "V"), MOST_KV)
    mva = _in_larger_unit(numbers[1::2], headers.get("power", ""), ("MVA", "kVA"), MOST_MVA)
    return [{"kv": voltage, "mva": power} for voltage, power in zip(kv, mva, strict=True)]


def _in_larger_unit(
    column: list[float | None], header: str, units: tuple[str, str], most: float
) -> list[float | None]:
    values, words = list(filter(None, column)), _words(header).split()
    is_large_unit, is_small_unit = (unit.lower() in words for unit in units)
    if values and not (is_large_unit or is_small_unit):
        is_small_unit = median(values) > most
        say(f"{header!r} names no unit. By its size it is in {units[is_small_unit]}.")
    scale = 0.001 if is_small_unit and not is_large_unit else 1
    return [round(value * scale, 6) if value else None for value in column]


def _entry(
    name: str, asset: Asset, fluid: str, year: int | None, ratings: dict[str, float | None]
) -> str:
    settings = {
        "site": asset.get("site") or None,
        "age_years": max(0, date.today().year - year) if year else None,
        **ratings,
        "fluid": None if fluid == "mineral" else fluid,
    }
    quoted = json.JSONEncoder(ensure_ascii=False).encode  # JSON's strings and numbers are TOML's.
    lines = [f"{key} = {quoted(value)}\n" for key, value in settings.items() if value is not None]
    return f"[transformers.{quoted(name)}]\n{''.join(lines)}"
