"""The tables of docs/pages/performance.md. Each lies between the two marks of its part."""

import math
import re

from bench.harness import ROOT, Result, duration

PAGE = ROOT / "docs/pages/performance.md"
GOAL = 2
_HEAD = ["| Job | pyml | Peers | Quality |", "| --- | --- | --- | --- |"]


def row(result: Result, before: Result | None) -> str:
    """Return a table's line. The fastest peer comes first, and is bold if it misses the goal."""
    (_, (seconds, quality, _)), *others = result.best.items()
    ours = [
        f"{name.removeprefix('pyml').strip(', ')} {duration(best[0])}".lstrip()
        for name, best in result.best.items()
        if name.startswith("pyml")
    ]
    if result.limit:
        ours.append(f"{seconds / result.limit:.2f} of the limit")
    if result.growth and before:
        ours.append(f"grew {seconds / before.seconds:.0f}x of {result.growth:.0f}x")
    peers = sorted((best, name) for name, best in others if not name.startswith("pyml"))
    ratios = [f"{name} {_times(best[0] / seconds)}" for best, name in peers]
    qualities = [f"{each:.4g}" for each in (quality, *(best[1] for best, _ in peers[:1]))]
    if peers and peers[0][0][0] < GOAL * seconds:
        ratios[0] = f"**{ratios[0]}**"
    judged = (
        "equal" if qualities[1:] == qualities[:1] else f"{result.quality} {', '.join(qualities)}"
    )
    return f"| {result.title} | {'; '.join(ours)} | {'; '.join(ratios)} | {judged} |"


def write(part: str, titles: list[str], rows: dict[str, str]) -> None:
    """Put `rows` into the part's table. Of its other rows, those with one of `titles` stay."""
    text = PAGE.read_text()
    table = re.search(rf"(?<=<!-- bench {part} -->\n).*?(?=<!-- end -->)", text, re.DOTALL)
    if table is None:
        raise SystemExit(f"{PAGE} needs the lines <!-- bench {part} --> and <!-- end -->")
    kept = {line.split(" | ")[0][2:]: line for line in table[0].splitlines()} | rows
    lines = "\n".join([*_HEAD, *(kept[title] for title in titles if title in kept)])
    PAGE.write_text(f"{text[: table.start()]}\n{lines}\n\n{text[table.end() :]}")


def _times(ratio: float) -> str:
    if ratio < 0.1:
        return f"{ratio:.1g}x"
    if ratio < GOAL:
        return f"{math.floor(100 * ratio) / 100:.2f}x"  # so that a miss never reads as the goal
    return f"{ratio:,.{0 if ratio >= 10 else 1}f}x"
