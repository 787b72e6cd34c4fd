import pytest
import xlsxwriter

from dgawatch.files.options import ReadOptions
from dgawatch.files.reader import read_samples


@pytest.fixture
def read(tmp_path):
    def run(content, reader=read_samples, **options):
        path = tmp_path / "unit.csv"
        if isinstance(content, dict):
            path = path.with_suffix(".xlsx")
            with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as workbook:
                for name, rows in content.items():
                    sheet = workbook.add_worksheet(name)
                    for number, row in enumerate(rows):
                        sheet.write_row(number, 0, row)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path, ReadOptions(**options))

    return run
