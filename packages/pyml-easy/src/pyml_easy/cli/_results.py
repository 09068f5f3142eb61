"""The JSON result for several targets."""

from typing import Any


def joined_results(results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return one target's result as it is; for several, each under `targets`, with their means."""
    first, *others = each = list(results.values())
    if not others:
        return first
    shared = [name for name in first["metrics"] if all(name in one["metrics"] for one in others)]
    return {
        "task": first["task"] if all(one["task"] == first["task"] for one in others) else "mixed",
        "rows": max(one["rows"] for one in each),
        "metrics": {name: sum(one["metrics"][name] for one in each) / len(each) for name in shared},
        "targets": results,
    }
