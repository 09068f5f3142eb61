"""Column names: making them usable, and matching those that the user typed."""

from collections.abc import Collection

from pyml_array.checks import folded
from pyml_array.errors import quoted
from pyml_data._reading.notes import Note


def matched(typed: Collection[str], names: list[str]) -> dict[str, str]:
    """Map each of `names` that the user meant to what they typed. An exact spelling wins.

    >>> matched([" PRICE", "a", "size"], ["Price", "A", "a"])
    {'Price': ' PRICE', 'a': 'a'}
    """
    if not typed:
        return {}
    exact = set(names)
    loose = {folded(name): name for name in reversed(names)}
    found: dict[str, str] = {}
    for name in typed:
        if name in exact:
            found[name] = name
        elif folded(name) in loose:
            found.setdefault(loose[folded(name)], name)
    return found


def distinct_names(header: list[str], notes: list[Note]) -> list[str]:
    """Name each unnamed column by its position, and number the repeats of a name."""
    written = [" ".join(cell.splitlines()) for cell in header]
    taken = set(written)
    uses: dict[str, int] = {}
    names, renamed = [], []
    for position, cell in enumerate(written, start=1):
        stem = name = cell or f"column{position}"
        uses[stem] = uses.get(stem, 0) + 1
        if uses[stem] > 1 or not cell:
            while name in taken:
                uses[stem] += uses[stem] == 1 or name != stem
                name = f"{stem}_{uses[stem]}"
            taken.add(name)
            renamed += [name] if cell else []
        names.append(name)
    if renamed:
        notes.append(Note(f"Columns that repeat a name were renamed: {quoted(renamed)}."))
    return names
