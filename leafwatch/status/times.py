"""Times as operators read them."""

from datetime import datetime

_UNITS = ((86_400, "d"), (3_600, "h"), (60, "min"))


def ago(moment: float, now: float) -> str:
    seconds = max(0.0, now - moment)
    size, unit = next((each for each in _UNITS if seconds >= 2 * each[0]), (1, "s"))
    return f"{seconds // size:.0f} {unit} ago"


def clock_time(moment: float) -> str:
    """In the local zone, and in a form that `--since` takes."""
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")
