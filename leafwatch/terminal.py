"""What commands show in the terminal. Users' text is never read as markup or control codes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from leafwatch.models.features import Features
from leafwatch.schemas.drift import Verdict

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
# Without a terminal to redraw, progress is a line for this many rows.
_ROWS_A_LINE = 50_000


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def case_of(verdict: Verdict) -> str:
    return verdict.case + (f"({verdict.sign})" if verdict.sign else "")


def facts(*rows: tuple[str, str]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column()
    for name, value in rows:
        table.add_row(printable(name), printable(value))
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
            if not err.is_terminal and (not shown or rows - shown >= _ROWS_A_LINE):
                shown = rows
                err.print(f"{verb} {rows:,} rows")

        yield update
