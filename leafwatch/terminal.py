"""What commands show in the terminal. Users' text is never read as markup or control codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from leafwatch.models.features import Features
from leafwatch.models.history import History
from leafwatch.schemas.drift import Verdict
from leafwatch.schemas.message import class_text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
# Without a terminal to redraw, progress is a line for this many rows.
_ROWS_A_LINE = 50_000
_VERDICTS = 12


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def case_of(verdict: Verdict) -> str:
    return verdict.case + (f"({verdict.sign})" if verdict.sign else "")


def verdict_lines(verdicts: list[tuple[int, Verdict]], unit: str) -> Table:
    lines = [(f"{unit} {at:,}", f"{case_of(v)}: {v.summary}") for at, v in verdicts[-_VERDICTS:]]
    earlier = (
        [("", f"{len(verdicts) - _VERDICTS} earlier verdicts")] if len(verdicts) > _VERDICTS else []
    )
    return (
        facts(*earlier, *lines) if lines else facts(("verdicts", "none: no change was established"))
    )


def facts(*rows: tuple[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column()
    for name, value in rows:
        table.add_row(printable(name), printable(value))
    return table


def plain_table(first: str, *numbers: str) -> Table:
    table = Table(first, box=None, padding=(0, 2, 0, 0), header_style="dim")
    for name in numbers:
        table.add_column(name, justify="right")
    return table


def columns(features: Features) -> Table:
    """How each column is treated."""
    names: dict[str, list[str]] = {}
    for column in features.columns:
        names.setdefault(column.describe(), []).append(column.name)
    return facts(
        *((kind, ", ".join(found)) for kind, found in names.items()),
        *(("ignored", f"{name}: {why}") for name, why in features.ignored.items()),
    )


def show_history(history: History) -> None:
    counts = np.bincount(history.labels, minlength=len(history.classes.names))
    commonest = counts.argsort()[::-1][:10]
    shares = [f"{class_text(history.classes.names[n])} ({counts[n]:,})" for n in commonest]
    more = f", and {len(counts) - 10} more" if len(counts) > 10 else ""
    table = columns(history.features)
    table.add_row("rows", f"{len(history.rows):,}")
    table.add_row("classes", printable(", ".join(shares) + more))
    out.print(table)
    warn_left_out(history.left_out)


def warn_left_out(left_out: dict[str, int]) -> None:
    for reason, count in left_out.items():
        err.print(printable(f"Left {count:,} of the history's rows out: {reason}"), style="yellow")


@contextmanager
def row_progress(verb: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of rows done so far."""
    counter = TextColumn(f"{verb} {{task.completed:,}} rows")
    shown = 0
    with Progress(
        counter,
        BarColumn(),
        TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
    ) as bar:
        task = bar.add_task("", total=total)

        def update(rows: int) -> None:
            nonlocal shown
            bar.update(task, completed=rows)
            if not err.is_terminal and rows - shown >= _ROWS_A_LINE:
                shown = rows
                err.print(f"{verb} {rows:,} rows")

        yield update
