"""A column of each dynamic program, a word of its rows at a time.

Rows stand for the characters of a *pattern*, and columns for those of a *text*. `matches` has the
bits of the rows whose character is the column's. A carry is the top bit of a word.
"""

from typing import Any

from pyml_array.jit import inlined
from pyml_nlp._strings.words import plus, shifted


@inlined
def levenshtein_step(
    matches: Any, rises: Any, falls: Any, rise_in: Any, fall_in: Any
) -> tuple[Any, Any, Any, Any]:
    """Myers's step. Returns the rows where the cost rises and falls downwards, and two carries.

    The first column rises everywhere, and so does the row above the first word.
    """
    level = (plus(matches & rises, rises, fall_in) ^ rises) | matches | falls
    rise_out, fall_out = falls | ~(level | rises), level & rises
    rise_above, fall_above = shifted(rise_out, rise_in), shifted(fall_out, fall_in)
    return fall_above | ~(level | rise_above), level & rise_above, rise_out, fall_out


@inlined
def lcs_step(matches: Any, unused: Any, carry: Any) -> tuple[Any, Any]:
    """Hyyrö's step. Returns the rows that add nothing to the common length, and the carry."""
    found = unused & matches
    moved = plus(unused, found, carry)
    return moved | (unused & ~matches), found | (unused & ~moved)
