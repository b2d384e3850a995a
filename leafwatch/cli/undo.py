"""`leafwatch undo`"""

import time

import click

from leafwatch.cli.options import CLUSTER, with_settings
from leafwatch.schemas.settings import Settings

_SHOWN_CLASSES = 10


@click.command("undo")
@click.option("--since", metavar="TIME", required=True, help="A time, or an age such as 20m.")
@click.option("--until", metavar="TIME", help="Likewise.  [default: now]")
@click.option("--dry-run", is_flag=True, help="Count the answers, and change nothing.")
@with_settings(*CLUSTER)
def command(settings: Settings, since: str, until: str | None, dry_run: bool) -> None:
    """Take back the answers that arrived in a span of time."""
    start, end = _moment(since), min(_moment(until or "0s"), time.time())
    if start >= end:
        raise click.UsageError("--since must be in the past, and before --until.")
    from leafwatch.control.undoing import undo
    from leafwatch.status.times import clock_time
    from leafwatch.terminal import facts, out

    answers = undo(settings, start, end, dry_run)
    span = f"from {clock_time(start)} to {clock_time(end)}"
    if not answers:
        click.echo(f"No answer that still stands arrived {span}.")
        return
    click.echo(f"{'Would take' if dry_run else 'Took'} back {answers.total():,} answers, {span}:")
    out.print(facts(*((name, f"{n:,}") for name, n in answers.most_common(_SHOWN_CLASSES))))


def _moment(text: str) -> float:
    from leafwatch.replaying.ranges import Bound
    from leafwatch.schemas.errors import LeafwatchError

    try:
        if (moment := Bound.parse(text).time) is not None:
            return moment
    except LeafwatchError:
        pass
    raise click.UsageError(f"{text!r} is not a time (2027-01-31T09:00Z) or an age (90m, 2h, 3d).")
