"""A backtest's result, for the terminal."""

from leafwatch.backtesting.result import Result
from leafwatch.schemas.message import class_text
from leafwatch.terminal import (
    columns,
    err,
    facts,
    out,
    percent,
    plain_table,
    printable,
    verdict_lines,
    warn_left_out,
)

_SHOWN = 12


def show_result(result: Result) -> None:
    summary = result.summary()
    records, labels = summary["records"], summary["labels"]
    frozen = percent(summary["frozen_accuracy"])
    out.print(columns(result.features), "")
    out.print(
        facts(
            ("records", f"{records:,} after the history"),
            ("labels", f"{labels:,} ({labels / records:.2%} of records)"),
            (
                "accuracy",
                f"{percent(result.accuracy)}, against {frozen} for the first model frozen",
            ),
            ("balanced", percent(summary["balanced_accuracy"])),
            (
                "calibration",
                f"confidence is {percent(summary['calibration']['error'])} off on average",
            ),
            ("models", f"{summary['models']:,}"),
            *([("watched", result.watched.summary)] if result.watched else []),
        ),
        "",
    )
    table = plain_table("class", "records", "precision", "recall", "F1")
    classes = sorted(summary["classes"], key=lambda each: -each["records"])
    for each in classes[:_SHOWN]:
        shares = (percent(each[name]) for name in ("precision", "recall", "f1"))
        table.add_row(printable(class_text(each["class"])), f"{each['records']:,}", *shares)
    out.print(table)
    if len(classes) > _SHOWN:
        out.print(f"and {len(classes) - _SHOWN} rarer classes: see --json", style="dim")
    out.print()
    out.print(verdict_lines(result.verdicts, "row"))


def show_runs(results: list[Result]) -> None:
    table = plain_table("policy", "budget", "labels", "accuracy", "verdicts")
    for result in results:
        table.add_row(
            result.settings.policy,
            percent(result.settings.budget, 2),
            f"{len(result.queries):,}",
            percent(result.accuracy),
            str(len(result.verdicts)),
        )
    out.print("", table)


def warn_of_losses(result: Result) -> None:
    warn_left_out(result.left_out)
    if result.dead_letters:
        row, reason = result.dead_letters[0]
        text = (
            f"{len(result.dead_letters):,} rows got no prediction. The first is row {row}: {reason}"
        )
        err.print(printable(text), style="yellow")
    if unlabelled := int((result.truth < 0).sum()):
        err.print(f"{unlabelled:,} rows have no class, and are not scored.", style="yellow")
