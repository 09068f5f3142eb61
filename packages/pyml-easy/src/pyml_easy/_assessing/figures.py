"""Figures as text."""

from collections.abc import Sequence

_IN_TARGET_UNITS = {"mae", "rmse", "total_rmse", "mse", "min_error", "max_error", "bias"}


def spelled(name: str, value: float) -> str:
    """Show a count whole, a share to four places, and an error to about four digits.

    >>> [spelled("mae", value) for value in (2436.27, 0.95, 3e-9)], spelled("wrong", 1200)
    (['2,436', '0.9500', '3.000e-09'], '1,200')
    """
    if isinstance(value, int):
        return f"{value:,}"
    if name not in _IN_TARGET_UNITS and abs(value) < 999.5:
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:z#.4g}"


def tabulated(rows: Sequence[Sequence[str]]) -> str:
    """Lay out names on the left, and their figures to the right."""
    from rich.cells import cell_len

    names = [row[0].replace("\n", r"\n") for row in rows]
    room = max(map(cell_len, names))
    widths = [max(map(len, column)) + 2 for column in zip(*(row[1:] for row in rows), strict=True)]
    return "\n".join(
        "".join([name, " " * (room - cell_len(name)), *map(str.rjust, row[1:], widths)]).rstrip()
        for name, row in zip(names, rows, strict=True)
    )
