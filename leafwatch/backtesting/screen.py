"""A backtest's result, for the terminal."""

from rich.table import Table

from leafwatch.backtesting.result import Result
from leafwatch.schemas.message import class_text
from leafwatch.terminal import case_of, columns, err, facts, out, percent, printable, warn_left_out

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
        ),
        "",
    )
    table = Table("class", box=None, padding=(0, 2, 0, 0), header_style="dim")
    for name in ("records", "precision", "recall", "F1"):
        table.add_column(name, justify="right")
    classes = sorted(summary["classes"], key=lambda each: -each["records"])
    for each in classes[:_SHOWN]:
        shares = (percent(each[name]) for name in ("precision", "recall", "f1"))
        table.add_row(printable(class_text(each["class"])), f"{each['records']:,}", *shares)
    out.print(table)
    if len(classes) > _SHOWN:
        out.print(f"and {len(classes) - _SHOWN} rarer classes: see --json", style="dim")
    out.print()
    verdicts = result.verdicts
    if len(verdicts) > _SHOWN:
        out.print(f"The last {_SHOWN} of {len(verdicts)} verdicts; --events has them all.")
    lines = ((f"row {row:,}", f"{case_of(v)}: {v.summary}") for row, v in verdicts[-_SHOWN:])
    out.print(facts(*lines) if verdicts else "No verdicts: no change was established.")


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
