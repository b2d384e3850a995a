"""What the demo shows, all of it read back from the topics."""

import numpy as np
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from leafwatch.demo.script import MEANINGS, Script
from leafwatch.replaying.feeder import WAITING, Feeder
from leafwatch.replaying.replay import verdicts_of
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Window
from leafwatch.terminal import case_of, facts, percent, plain_table, verdict_lines

_BARS = "▁▂▃▄▅▆▇█"
_COLUMNS = 48


class Screen:
    def __init__(self, script: Script, feeder: Feeder, frozen: Array) -> None:
        self._script, self._feeder, self._frozen = script, feeder, frozen
        self._slice = max(1, len(frozen) // _COLUMNS)

    def panel(self) -> RenderableType:
        feeder, grid = self._feeder, Table.grid(padding=(0, 2))
        grid.add_column(style="dim")
        grid.add_column(justify="right", min_width=6)
        grid.add_column(min_width=_COLUMNS)
        right, frozen = self._accuracies()
        floor = min([*right, *frozen, 0.6])
        for name, shares, colour in (
            ("leafwatch", right, "green"),
            ("frozen model", frozen, "red"),
        ):
            grid.add_row(name, percent(_last(shares)), _bars(shares, floor, 1, colour))
        for name in ("ps", "ls"):
            values = self._statistic(name)
            top = max([*values, 0.2 if name == "ps" else 0.05])
            grid.add_row(name.upper(), percent(_last(values)), _bars(values, 0, top, "blue"))
        marks = "".join(
            f"┊{_case(truth.case)}".ljust(rows.stop // self._slice - rows.start // self._slice)
            for rows, truth in self._script.stages
        )
        grid.add_row("true case", "", Text(marks, "dim"))
        spent = f"{feeder.answers:,} ({percent(feeder.answers / (feeder.sent or 1), 2)} of records)"
        counts = facts(
            ("stream now", MEANINGS[self._script.stage_at(feeder.sent).case]),
            ("records", f"{feeder.settled:,} of {len(self._frozen):,}"),
            ("labels spent", spent),
            ("model version", str(max(feeder.versions, default="–"))),
        )
        verdicts = verdict_lines(verdicts_of(feeder)[-3:], "record")
        return Panel(Group(grid, "", counts, "", verdicts), title="leafwatch demo", width=80)

    def line(self) -> str:
        """The same in one line, for a log."""
        feeder, (right, frozen) = self._feeder, self._accuracies()
        ps, ls = (percent(_last(self._statistic(name))) for name in ("ps", "ls"))
        verdicts = " ".join(case_of(verdict) for _, verdict in verdicts_of(feeder)) or "none"
        case = _case(self._script.stage_at(feeder.sent).case)
        return (
            f"{feeder.settled:>7,} records  case {case:5}  accuracy {percent(_last(right))} "
            f"(frozen {percent(_last(frozen))})  PS {ps}  LS {ls}  labels {feeder.answers}  "
            f"model {max(feeder.versions, default='–')}  verdicts {verdicts}"
        )

    def summary(self) -> RenderableType:
        feeder, table = self._feeder, plain_table("true case", "accuracy", "frozen", "verdict")
        right, verdicts = self._right(), verdicts_of(feeder)
        for rows, truth in self._script.stages:
            found = [case_of(verdict) for at, verdict in verdicts if rows.start < at <= rows.stop]
            shares = (percent(float(each[rows].mean())) for each in (right, self._frozen))
            name = f"{_case(truth.case)}: {MEANINGS[truth.case].partition(', and')[0]}"
            table.add_row(name, *shares, found[-1] if found else "none")
        totals = facts(
            ("records", f"{feeder.settled:,}"),
            ("accuracy", f"{percent(right.mean())}, against {percent(self._frozen.mean())} frozen"),
            (
                "labels",
                f"{feeder.answers:,} ({percent(feeder.answers / feeder.sent, 2)} of records)",
            ),
            ("models", f"{len(feeder.versions):,} served"),
        )
        return Group(Text("Summary", "bold"), totals, "", table)

    def _right(self) -> Array:
        truth, said = self._feeder.scored()
        waiting = np.flatnonzero(said == WAITING)
        right: Array = (truth == said)[: waiting[0] if len(waiting) else None]
        return right

    def _accuracies(self) -> tuple[list[float], list[float]]:
        right = self._right()
        whole = len(right) // self._slice * self._slice
        ours, frozen = (
            each[:whole].reshape(-1, self._slice).mean(axis=1).tolist()
            for each in (right, self._frozen)
        )
        return ours, frozen

    def _statistic(self, name: str) -> list[float]:
        """The latest window's value at the end of each slice of records."""
        windows = [(at, e) for at, e in self._feeder.events if isinstance(e, Window) and e.records]
        return [
            next((getattr(window, name) / 100 for at, window in windows[::-1] if at <= end), 0.0)
            for end in range(self._slice, self._feeder.settled + 1, self._slice)
        ]


def _case(case: str) -> str:
    return case[:2] + (f"({case[2]})" if case[2:] else "")


def _last(values: list[float]) -> float | None:
    return values[-1] if values else None


def _bars(values: list[float], low: float, high: float, colour: str) -> Text:
    levels = (int((value - low) / (high - low) * (len(_BARS) - 0.01)) for value in values)
    return Text("".join(_BARS[level] for level in levels), colour)
