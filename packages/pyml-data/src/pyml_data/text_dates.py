"""Dates that a frame holds as text, read as `read_table` reads them. For sibling packages."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from pyml_array import InputError
from pyml_data._reading.options import Format, checked_formats
from pyml_data._reading.spelling import looks_like_date

_ADVICE_ON_FILES = re.compile(r"(?s)(?: \(to name another|\. Correct it|\. Pass -).*")


def dates_in(
    name: str, cells: Sequence[str], place: Callable[[int], str], saved: Format | None = None
) -> tuple[NDArray[Any], Format] | None:
    """Return a column's dates and their format, or None if its cells are something else.

    With the `saved` format of earlier dates, they must be dates. An error names the cell's `place`.

    >>> dates_in("day", ["31.01.2024", "01.02.2024"], str)[1], dates_in("month", ["May"], str)
    ({'type': 'date', 'format': '%d.%m.%Y'}, None)
    """
    if not cells or (saved is None and not all(map(looks_like_date, cells))):
        return None

    import pyarrow as pa

    from pyml_data._reading.cells import Column
    from pyml_data._reading.columns import Request, type_column
    from pyml_data._reading.number_style import StyleHints

    saved = saved and checked_formats({name: saved})[name]
    request = Request(saved, (saved or {}).get("missing", []), None, StyleHints())
    try:
        typed = type_column(Column(name, pa.chunked_array([cells], pa.string()), place), request)
    except InputError as error:
        raise InputError(_ADVICE_ON_FILES.sub("", str(error))) from None
    return (typed.values.to_numpy(), typed.format) if typed.format["type"] == "date" else None
