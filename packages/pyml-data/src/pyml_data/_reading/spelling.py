"""How people write a missing value, a number, a unit and a date.

The patterns serve both `re`, for single cells, and Arrow's RE2, for whole columns.
"""

import re
import unicodedata

PADDING = " \t\r\n\x00\x1a\u00a0\u200b\u202f\u3000\ufeff"

MISSING_MARKS = frozenset(
    spelling
    for mark in ("NA", "N/A", "n.a.", "#N/A", "<NA>", "NaN", "NaT", "Null", "None", "\\N")
    for spelling in (mark, mark.lower(), mark.upper())
) | {"", "?", "-", "--", ".", "..", "\u2013", "\u2014"}

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{0,2}(?:(?: [0-9]{3})+|(?:'[0-9]{3})+|(?:%s[0-9]{3})+)"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"

PLAIN = rf"(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
PLAIN_CELL = re.compile(f"-?{PLAIN}")
UNSIGNED = {
    ".": rf"(?:{PLAIN}|(?:{_GROUPED % ','}|{_LAKHS})(?:\.[0-9]+)?)",
    ",": rf"(?:(?:[0-9]+|[0-9]*,[0-9]+){_EXPONENT}|{_GROUPED % '[.]'}(?:,[0-9]+)?)",
}
# Its mark could be a decimal mark or a thousands separator.
EITHER_STYLE = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
CALCULATION_ERROR = r"(?:#[A-Z/0]+[!?]|#{3,}|[+-]?(?i:inf|infinity|∞))"

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN)"
# These may touch their number. Any other word needs a space, or '12B' and '3rd' would be numbers.
COMMON_UNIT = (
    rf"(?:{CURRENCY}|[%‰℃㎡円元]|°[CF]?|[kcmµ]?m[²³]?|[kmµ]?g|ml|lbs?|oz|ft|mi|ms|sec|min|hrs?"
    r"|km/h|m/s|mph|hp|cc|kWh?|[kMG]?Hz|[kKMGT]B|k?Pa|hPa|kcal|px)"
)

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_YEAR = r"(?:1[6-9]|2[01])[0-9]{2}"
WHOLE_MONTH = re.compile(rf"{_YEAR}(?:[-/][0-9]{{2}}| {_MONTH})|{_MONTH}[ -]{_YEAR}")
# With dots, a short year needs a padded day and month, or version 1.2.10 would be a date.
CALENDAR_DAY = re.compile(
    r"\d{1,4}([-/])\d{1,2}\1\d{1,4}|\d{4}\.\d\d?\.\d\d?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|\d{{4}}年\d\d?月\d\d?日"
)
WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*,? )?"
_DATE = re.compile(rf"{WEEKDAY}(?:{CALENDAR_DAY.pattern})(?:[ T,]+\d\d?:.*)?|{WHOLE_MONTH.pattern}")

_TO_ASCII = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("\u2212\u2013", "-")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | {"\u2019": "'", "\uffe5": "¥"}
)
_QUANTITY = re.compile(
    rf"[-+(]?(?P<before>{CURRENCY})? ?[-+(]?(?:{UNSIGNED['.']}|{UNSIGNED[',']})[-)]?"
    rf"(?: ?(?P<common>{COMMON_UNIT})| (?P<word>[^\W\d_]{{1,12}}(?:/[^\W\d_]+)?[23]?))?\)?"
)
_LONGEST_VALUE = 100


def signed(number: str) -> str:
    """Return the pattern of a whole cell: `number` with any sign, accountants' included."""
    return rf"^(?:(?:[+-] ?)?{number}|\( ?{number} ?\)|{number}-)$"


def tidied(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip(PADDING))


def in_ascii(cell: str) -> str:
    """Replace full-width and typographic forms of digits, signs and spaces."""
    return cell if cell.isascii() else cell.translate(_TO_ASCII)


def unit_of(cell: str) -> str | None:
    """Return the unit beside a number: '' if it has none, and None if the cell is no number.

    >>> [unit_of(cell) for cell in ("12 kg", "-$1,200", "1,5", "A12")]
    ['kg', '$', '', None]
    """
    found = len(cell) < _LONGEST_VALUE and _QUANTITY.fullmatch(in_ascii(cell))
    return (found["before"] or found["common"] or found["word"] or "") if found else None


def looks_like_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(in_ascii(cell)))


def looks_like_value(cell: str) -> bool:
    """Tell whether a cell is a bare number or a date, as column names seldom are."""
    return unit_of(cell) == "" or looks_like_date(cell)
