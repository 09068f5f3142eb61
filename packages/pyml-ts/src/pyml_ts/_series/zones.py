"""Time zones in a form that means the same on every machine."""

import os
import re
from datetime import tzinfo
from zoneinfo import ZoneInfo

from pyml_array import InputError

_LOCAL_FILE = "/etc/localtime"


def saved_zone(zone: tzinfo) -> str | int:
    """Return a zone's name in the IANA database, or else its fixed offset in seconds.

    Its text won't do: "CET" may label a fixed offset, and "tzlocal()" depends on who reads it.
    """
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # the second is pytz's
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return round(offset.total_seconds())
    path = getattr(zone, "_filename", "")  # dateutil's
    if str(zone) == "tzlocal()":
        path = os.environ.get("TZ", _LOCAL_FILE).removeprefix(":")
    if path == _LOCAL_FILE:
        path = os.path.realpath(path)
    try:
        return ZoneInfo(re.sub(r".*/zoneinfo[^/]*/", "", path)).key
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"can't save dates in the time zone {zone}, which has no name that another machine "
            "would know. Give it one before fitting, as with .tz_convert('Europe/Berlin')"
        ) from None
