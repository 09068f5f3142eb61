"""Paths, pipes, compression, encodings and limits."""

import gzip
import subprocess
import sys

import pytest

from pyml_array import InputError
from pyml_data import read_table
from pyml_data._reading import source

CITIES = "city,price\nZürich,12\nKöln,15\nMünchen,11\n"
EXPECTED = {"city": ["Zürich", "Köln", "München"], "price": [12, 15, 11]}


def python(code, **arguments):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_is_read_without_a_remark(tables, encoding):
    assert tables.lists(CITIES.encode(encoding)) == EXPECTED
    assert not tables.notes


@pytest.mark.parametrize(
    ("encoding", "text", "value"),
    [
        ("cp1252", CITIES, "Zürich"),
        ("cp932", "customer name,income\n田中,5120.5\n佐藤,870.25\n", "田中"),
        ("cp932", "name,点数\n田中,89\n佐藤,57\n鈴木,80\n", "点数"),
    ],
)
def test_legacy_encoding_is_reported_with_a_value(tables, encoding, text, value):
    assert tables.lists(text) == tables.lists(text.encode(encoding))
    assert all(part in tables.warned for part in (encoding, repr(value), "--encoding"))


def test_short_utf8_is_right_or_reported(tables):
    found = tables.column(["$1", "€2"])
    assert found[1] == "€2" or f"which gives {found[1]!r}" in tables.warned


@pytest.mark.parametrize("value", ["€x", "é", "été", "½ m²", "Łódź"])
def test_short_utf8_is_never_taken_for_a_code_page(tables, value):
    assert tables.lists(f"name,n\n{value},1\n")["name"] == [value]
    assert not tables.warned


def test_named_encoding_is_used_and_checked(tables):
    polish = "city,n\nŁódź,1\n".encode("cp1250")
    assert tables.lists(polish, encoding="cp1250")["city"] == ["Łódź"]
    assert "Line 2 is not valid utf-8" in tables.error(polish, encoding="utf-8")
    assert "not a text encoding" in tables.error(polish, encoding="klingon")
    assert "not a text encoding" in tables.error(polish, encoding="zlib")


def test_bytes_that_are_no_text_point_to_the_encoding_option(tables):
    assert "--encoding" in tables.error(bytes(range(256)) * 9 + b"\x81")


def test_gzip_is_known_by_its_content(tables):
    assert tables.lists(gzip.compress(CITIES.encode())) == EXPECTED


@pytest.mark.parametrize("kept", [5, 20, -3])
def test_cut_off_gzip_is_refused(tables, kept):
    assert "cut off" in tables.error(gzip.compress(CITIES.encode())[:kept])


def test_size_limits_are_stated(tables, monkeypatch):
    monkeypatch.setattr(source, "ALWAYS_UNPACKED", 1 << 20)
    assert "unpacks to more than 1 MiB" in tables.error(gzip.compress(b"0\n" * 2**20))
    monkeypatch.setattr(source, "MAX_BYTES", 1 << 20)
    assert "more than 1 MiB" in tables.error(b"0\n" * 2**20)


def test_missing_file_gets_the_nearest_name(tmp_path):
    (tmp_path / "cars.csv").write_text(CITIES, encoding="utf-8")
    with pytest.raises(InputError, match=r"car\.csv: There is no such file.*'cars\.csv'"):
        read_table(tmp_path / "car.csv")
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "nowhere" / "cars.**")


def test_path_must_name_a_file(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="name of a file"):
        read_table(0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_pipe_is_read_and_a_clean_file_needs_no_slow_import():
    code = (
        "import sys, pyml_data; print(pyml_data.read_table('/dev/stdin').shape, "
        "{'clevercsv', 'python_calamine', 'numba', 'joblib'} & set(sys.modules))"
    )
    assert python(code, input="a,b\n1,x\n2,y\n") == "(2, 2) set()"


def test_import_is_light():
    heavy = "{'pandas', 'pyarrow', 'clevercsv', 'numba', 'charset_normalizer'}"
    assert python(f"import sys, pyml_data; print({heavy} & set(sys.modules))") == "set()"


@pytest.mark.parametrize("text", ["", "\n \n", ",,\n", "\ufeff", "a,b", "a,b\n", "a,b\n\n,\n"])
def test_empty_file_and_header_only_have_no_rows(tables, text):
    assert "There are no rows" in tables.error(text)


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ",,"},
        {"sep": '"'},
        {"decimal": ";"},
        {"date_format": "dd/mm/yyyy"},
        {"date_format": "%Q"},
        {"date_format": "%d %d"},
        {"skip_rows": -1},
        {"skip_rows": [0]},
        {"header": 0},
        {"encoding": 8},
    ],
)
def test_bad_option_is_named(tables, options):
    message = tables.error(CITIES, **options)
    assert next(iter(options)) in message
    assert "must be" in message
