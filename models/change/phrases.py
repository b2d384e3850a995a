"""Numbers and movements in words."""

from collections.abc import Sequence

from leafwatch.schemas.drift import Movement


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.03 else f"{share:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"


def missing_rate(name: str, before: float, now: float) -> Movement:
    summary = f"{name} is missing in {percent(now)} of records (was {percent(before)})"
    return Movement(name, "missing", before, now, summary)


def new_categories(name: str, before: float, now: float, values: list[str]) -> Movement:
    examples = f", such as {', '.join(values[:3])}" if values else ""
    summary = f"{name} has new values in {percent(now)} of records{examples}"
    return Movement(name, "new-categories", before, now, summary, values)


def class_share(name: str, before: float, now: float) -> Movement:
    summary = f"class {name} went from {percent(before)} to {percent(now)} of predictions"
    return Movement(name, "class-share", before, now, summary)


def listed(movements: Sequence[Movement], most: int = 3) -> str:
    return "; ".join(movement.summary for movement in movements[:most])
