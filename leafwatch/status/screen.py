"""A pipeline's state on one screen."""

from rich.console import Group, RenderableType
from rich.text import Text

from leafwatch.schemas.bulletins import Spent
from leafwatch.status.reading import Status
from leafwatch.status.times import ago
from leafwatch.terminal import case_of, facts, percent, plain_table, printable


def screen(status: Status, now: float) -> RenderableType:
    rows = [("Pipeline", status.pipeline), ("Accuracy", _accuracy(status))]
    if status.estimate and status.estimate.watched:
        rows += [("Watched", status.estimate.watched.summary)]
    if card := status.model:
        rows += [("Model", f"version {card.version}, {ago(card.time, now)}: {card.reason}")]
    else:
        rows += [("Model", "none yet: publish one with `leafwatch train`")]
    if status.answers and status.answers.pinned:
        rows += [("", "pinned, until `leafwatch models unpin`")]
    if window := status.window:
        shift = f"PS {window.ps:.1f}% (threshold {window.ps_threshold:.1f}%), LS {window.ls:+.1f}%"
        rows += [("Window", f"{window.records:,} records, {ago(window.time, now)}; {shift}")]
    if verdict := status.verdict:
        rows += [("Verdict", f"{case_of(verdict)}, {ago(verdict.time, now)}: {verdict.summary}")]
    incidents = [
        f"{each.cause}, {ago(each.time, now)}: {each.summary}" for each in status.incidents
    ]
    rows += [("" if i else "Incidents", text) for i, text in enumerate(incidents or ["none open"])]
    if status.budget:
        rows += [("Budget", _budget(status.budget))]
    if answers := status.answers:
        rows += [("Labels", f"{answers.labels:,} learned, {answers.pending:,} queries unanswered")]
    if letter := status.dead_letter:
        source = f", from {letter.origin}" if letter.origin else ""
        rows += [("Dead letter", f"the newest, {ago(letter.time, now)}{source}: {letter.reason}")]
    return Group(facts(*rows), "", _agents(status))


def _accuracy(status: Status) -> str:
    estimate = status.estimate
    if estimate is None or estimate.accuracy is None:
        return "not known until some queries are answered"
    interval = f"{percent(estimate.low)} to {percent(estimate.high)}"
    return f"{percent(estimate.accuracy)} estimated ({interval})"


def _budget(spent: Spent) -> str:
    limits = [] if spent.share is None else [f"{100 * spent.share:g}% of records"]
    for labels, period in ((spent.per_hour, "an hour"), (spent.per_day, "a day")):
        limits += [] if labels is None else [f"{labels:,.10g} {period}"]
    return (
        f"{spent.queries:,} queries for {spent.records:,} records, {spent.available:,} available; "
        f"at most {' and '.join(limits)}"
    )


def _agents(status: Status) -> RenderableType:
    table = plain_table("Agent", "Copies", "Lag")
    for name, agent in status.agents.items():
        copies = {None: Text("?"), 0: Text("not running", "bold red")}.get(agent.copies)
        lag = "–" if agent.lag is None else f"{agent.lag:,}"
        table.add_row(printable(name), copies or str(agent.copies), lag)
    return table
