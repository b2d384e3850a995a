"""What the commands that control models print."""

from rich.table import Table

from leafwatch.control.versions import ADOPTION_SECONDS, Switch
from leafwatch.schemas.cards import Card
from leafwatch.status.times import clock_time
from leafwatch.terminal import percent, plain_table, printable


def versions_table(cards: list[Card]) -> Table:
    table = plain_table("Version", "Published", "Labels", "Accuracy")
    table.add_column("Why it was built")
    for column in table.columns[:-1]:
        column.no_wrap = True
    for card in reversed(cards):
        note = " (serving)" if card is cards[-1] else ""
        table.add_row(
            str(card.version),
            clock_time(card.time),
            f"{card.labels:,}",
            percent(card.accuracy),
            printable(card.reason) + note,
            style="bold" if card.milestone else "dim" if card.lineage != cards[-1].lineage else "",
        )
    return table


def switch_lines(switch: Switch) -> str:
    published = f"Published version {switch.card.version}: {printable(switch.card.reason)}."
    if switch.serving == switch.partitions:
        return f"{published}\nIt is classifying every partition."
    if not switch.serving:
        return f"{published}\nClassifiers load it by themselves. No records came to show that."
    return (
        f"{published}\nWithin {ADOPTION_SECONDS} s it classified records of {switch.serving} of "
        f"{switch.partitions} partitions. Any others were idle, or will have it shortly."
    )
