"""Commands and pages share their messages. On a page, an option is named as its form labels it."""

import re

LABELS = {
    "add --new-names": "tick “Unfamiliar names are new transformers”",
    "--lab": "“Rows are laboratory samples”",
    "--monitor": "“Rows are a monitor's readings”",
    "give --dash-is-zero": "tick “A dash means not detected”",
    "--dash-is-zero": "“A dash means not detected”",
    "--column": "“Columns”",
    "--encoding": "“Encoding”",
    "--decimal": "“Decimal mark”",
    "--gas-unit": "“Gas unit”",
    "--transformer NAME": "“Transformer”",
    "--transformer": "“Transformer”",
    "--compartment": "“Compartment”",
    "--date-order": "“Dates”",
    "--timezone": "“Time zone”",
    "--sheet": "“Sheet”",
    "--sample N": "“Which sample”",
    "--source": "“Source”",
    "--time": "the time",
    ", or give the gases with --h2, --ch4, --c2h6, --c2h4 and --c2h2": "",
    "until `dgawatch close`": "until someone closes it",
    "run `dgawatch record`": "record the work",
}
_OPTION = re.compile(f"(?:{'|'.join(map(re.escape, LABELS))})(?![\\w-])")


def in_form_words(text: str) -> str:
    return _OPTION.sub(lambda found: LABELS[found[0]], text)
