"""Trying sixteen columns at once, one in each lane, in a forest's small nodes.

Every row is compared with every cut. That takes no histogram, and no work per column.
"""

from typing import Any

import numpy as np

from pyml_array.formula import where
from pyml_array.jit import inlined
from pyml_array.machine.pointers import advance, recast
from pyml_trees._cart.gains import absorb, judge
from pyml_trees._cart.keys import gather_codes
from pyml_trees._cart.work import (
    AT,
    CHANNEL_SIZE,
    HUGE_KEY,
    NO_CUT,
    ROLE,
    START,
    STOP,
    Data,
    Limits,
    Node,
    Work,
)
from pyml_trees._lanes import LANES, filled, pick, read, rearranged, write


@inlined
def fetch_rows(data: Data, work: Work, node: Node, first: int) -> tuple[Any, Any]:
    """Copy the codes of the columns from `work.order[first]` on, and return their extremes."""
    rows, columns = advance(work.rows, node.at), read(work.order, first)
    low, high = filled(work.cuts, HUGE_KEY), filled(work.cuts, 0)
    for place in range(node.size):
        row = rows[place] * data.columns
        if data.columns > LANES:
            codes = gather_codes(data, data.codes_by_row, row, work.order, first)
        elif data.is_wide:
            codes = rearranged(advance(recast(data.codes_by_row, np.uint32), row), columns)
        else:
            codes = rearranged(advance(data.codes_by_row, row), columns)
        write(work.block, place * LANES, codes)
        low, high = pick(codes < low, codes, low), pick(codes > high, codes, high)
    return low, high


@inlined
def try_across(work: Work, limits: Limits, node: Node, low: Any, high: Any) -> tuple[Any, Any]:
    """Return each fetched column's best gain and cut. Lanes whose `high` is 0 are passed over.

    The cuts are the rows' own codes if there are few rows, and otherwise evenly spaced.
    """
    count = min(node.size, LANES)
    step = (high - low + (LANES - 1)) >> 4
    for index in range(count):
        cuts = read(work.block, index * LANES) if node.size <= LANES else step * index + low
        write(work.cuts, index * LANES, pick(cuts < high, cuts, NO_CUT))
    for index in range(3):
        write(work.cuts, (count + index) * LANES, NO_CUT)
    width, before = (count + 3) // 4 * 4 * LANES, 0.0
    for index in range(node.channels):
        channel = advance(work.channels, index * CHANNEL_SIZE)
        amounts, start, stop = advance(work.amounts, channel[AT]), channel[START], channel[STOP]
        role, whole = channel[ROLE], work.totals[2 * index]
        for at in range(0, width, 4 * LANES):
            cuts_a, cuts_b = read(work.cuts, at), read(work.cuts, at + LANES)
            cuts_c, cuts_d = read(work.cuts, at + 2 * LANES), read(work.cuts, at + 3 * LANES)
            a = b = c = d = filled(amounts, 0)
            for row in range(start, stop):
                codes, amount = read(work.block, row * LANES), filled(amounts, amounts[row])
                a = where(codes <= cuts_a, a + amount, a)
                b = where(codes <= cuts_b, b + amount, b)
                c = where(codes <= cuts_c, c + amount, c)
                d = where(codes <= cuts_d, d + amount, d)
            absorb(work, at, a, role, whole, before)
            absorb(work, at + LANES, b, role, whole, before)
            absorb(work, at + 2 * LANES, c, role, whole, before)
            absorb(work, at + 3 * LANES, d, role, whole, before)
        before += whole
    return judge(work, limits, node, width, True)
