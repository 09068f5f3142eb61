import warnings
from contextlib import contextmanager
from typing import Any, NamedTuple

import openpyxl
import pytest

from pyml_array import InputError
from pyml_data import TableWarning, read_table, table_report
from pyml_data._reading import delimited
from pyml_data._reading.scanning import scan


class Tables:
    """Writes a file and reads it, keeping the notes and warnings of the last read."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, content):
        path = self.folder / "table"
        if isinstance(content, dict):
            book = openpyxl.Workbook()
            book.remove(book.active)
            for name, rows in content.items():
                sheet = book.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            book.save(path)
        elif hasattr(content, "to_parquet"):
            content.to_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, content, **options):
        """Read text, bytes, a workbook given as rows by sheet, or a frame saved as Parquet."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            frame = read_table(self.write(content), **options)
        assert all(warning.category is TableWarning for warning in caught)
        report = table_report(frame)
        self.notes = " ".join(report.notes)
        self.formats = report.formats
        self.warned = " ".join(str(warning.message) for warning in caught)
        return frame

    def lists(self, content, **options):
        frame = self.read(content, **options).astype(object)
        return frame.where(frame.notna(), None).to_dict("list")

    def error(self, content, **options):
        with pytest.raises(InputError) as caught:
            self.read(content, **options)
        return str(caught.value)

    @staticmethod
    def with_column(cells, sep=","):
        """Return a table whose column 'x' holds these cells, from line 2."""
        return f"key{sep}x\n" + "".join(f'k{n}{sep}"{cell}"\n' for n, cell in enumerate(cells))

    def column(self, cells, sep=",", **options):
        return self.lists(self.with_column(cells, sep), **options)["x"]

    def column_error(self, cells, **options):
        return self.error(self.with_column(cells), **options)


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return Tables(tmp_path_factory.mktemp("tables"))


class Outcome(NamedTuple):
    """What a reader returned or why it refused, and its warnings."""

    result: Any
    error: str
    warned: list[str]

    def described(self):
        frames = self.result if isinstance(self.result, list) else [self.result] * (not self.error)
        cells = [repr((f.index, f.to_dict("list"), list(f.dtypes), f.attrs)) for f in frames]
        return cells, self.error, self.warned


@pytest.fixture(scope="session")
def outcome(tables):
    def read(content, reader=None, **options):
        result, error = None, ""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", TableWarning)
            try:
                result = (reader or read_table)(tables.write(content), **options)
            except InputError as refusal:
                error = str(refusal)
        return Outcome(result, error, [str(warning.message) for warning in caught])

    return read


@pytest.fixture(scope="session")
def scanning():
    """Within `with scanning():`, even a tiny file goes to the kernels, and in several pieces."""

    @contextmanager
    def always():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "WORTH_A_KERNEL", 0)
            patch.setattr(scan, "PIECE_BYTES", 128)
            patch.setattr(scan, "_PIECE_BYTES_A_COLUMN", 0)
            yield

    return always
