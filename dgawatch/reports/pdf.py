"""Set a report of tables as a tagged PDF. Its text goes in as data, so none of it is markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import msgspec
import typst

NO_FONT = (
    "Some letters show as boxes, as no font on the machine that made this has them. Install one, "
    "or use the web page."
)


@dataclass(frozen=True)
class Section:
    title: str
    meaning: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def as_pdf(title: str, introduction: Sequence[str], sections: Sequence[Section]) -> bytes:
    source = (files("dgawatch.reports") / "report.typ").read_bytes()

    def compiled(lines: Sequence[str], standards: list) -> bytes:
        report = msgspec.json.encode({"title": title, "lines": lines, "sections": sections})
        return typst.compile(
            source, sys_inputs={"report": report.decode()}, pdf_standards=standards
        )

    try:
        return compiled(introduction, ["ua-1"])
    except typst.TypstError:  # The standard for accessible PDFs allows no missing letter.
        return compiled([*introduction, NO_FONT], [])
