"""One replay into a live pipeline, from start to summary."""

from collections.abc import Callable, Iterable
from typing import Any

from leafwatch.agents.kafka.cluster import require_topics
from leafwatch.agents.kafka.log import Log
from leafwatch.agents.model_store import ModelStore
from leafwatch.backtesting.scores import accuracy
from leafwatch.files import Rows
from leafwatch.files.spelling import Spelling
from leafwatch.replaying.comparison import compare, show_differences
from leafwatch.replaying.feeder import DEAD, PATIENCE_SECONDS, Feeder, Outgoing, Pace, outgoing
from leafwatch.replaying.recording import Recording
from leafwatch.schemas.drift import Verdict
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import topic_names
from leafwatch.terminal import facts, out, percent, printable, verdict_lines

Progress = Callable[[int], None]


def replay_rows(
    settings: Settings,
    rows: Iterable[Rows],
    first_row: int,
    pace: Pace,
    label_delay: int | None,
    progress: Progress,
) -> Feeder:
    """Send rows without their class. With a `label_delay`, answer their queries from it."""
    require_topics(settings)
    with Log(settings) as log:
        rows = Spelling(ModelStore(log).load().features).mend(rows)
    with Feeder(settings, label_delay is not None, label_delay) as feeder:
        for _ in feeder.feed(outgoing(rows, first_row, feeder.partitions), pace):
            progress(feeder.sent)
    if not feeder.sent:
        raise LeafwatchError(
            f"No rows are left after the first {first_row:,}. Set a smaller --skip."
        )
    return feeder


def replay_recording(
    settings: Settings, recording: Recording, pace: Pace, progress: Progress
) -> tuple[Feeder, dict[str, Any]]:
    """Send a pipeline's records, queries and labels to a scratch one, and compare the two."""
    refuse_overlap(settings, topic_names(recording.settings).values(), recording.settings)
    require_topics(settings)
    with Log(settings) as log:
        model, topic = ModelStore(log).load(), topic_names(settings)["records"]
        if any(log.bounds(topic, partition)[1] for partition in log.partitions(topic)):
            raise LeafwatchError(
                f"{topic} has had records already. A replay keeps the original record times, "
                "so it needs a fresh pipeline: train one under another --pipeline."
            )
    with Feeder(settings, follow=True, label_delay=None) as feeder:
        items = (
            item._replace(partition=item.partition % feeder.partitions)
            if isinstance(item, Outgoing)
            else item
            for item in recording.play(model)
        )
        for _ in feeder.feed(items, pace):
            progress(feeder.sent)
    feeder.answers = recording.labels
    return feeder, compare(recording, feeder.classes.names, *feeder.scored(), verdicts_of(feeder))


def refuse_overlap(target: Settings, topics: Iterable[str], source: Settings) -> None:
    shared = sorted(set(topics) & set(topic_names(target).values()))
    if shared and source.bootstrap == target.bootstrap:
        raise LeafwatchError(
            f"The replay would write to its own source, {shared[0]}. Name a scratch pipeline with "
            "--pipeline. If the source has topics of its own, give its settings with --from-config."
        )


def verdicts_of(feeder: Feeder) -> list[tuple[int, Verdict]]:
    return [(at, event) for at, event in feeder.events if isinstance(event, Verdict)]


def summary_of(feeder: Feeder) -> dict[str, Any]:
    dead_letters = feeder.said.count(DEAD)
    return {
        "records": feeder.sent,
        "predictions": feeder.settled - dead_letters,
        "dead_letters": dead_letters,
        "queries": feeder.queries,
        "labels": feeder.answers,
        "accuracy": accuracy(*feeder.scored()),
        "models": len(feeder.versions),
        "verdicts": [verdict for _, verdict in verdicts_of(feeder)],
    }


def show_replay(feeder: Feeder, comparison: dict[str, Any] | None) -> None:
    summary = summary_of(feeder)
    outcomes = f"{summary['predictions']:,} predictions, {summary['dead_letters']:,} dead letters"
    table = facts(
        ("records", f"{feeder.sent:,} sent: {outcomes}"),
        (
            "labels",
            f"{feeder.answers:,} ({percent(feeder.answers / (feeder.sent or 1), 2)} of records)",
        ),
        ("models", f"{summary['models']:,} served"),
    )
    # With no prediction at all, the error that follows gives the reason.
    if feeder.first_refusal and feeder.versions:
        table.add_row("dead letter", printable(f"the first: {feeder.first_refusal}"))
    if comparison is not None:
        out.print(table)
        show_differences(comparison)
        return
    table.add_row("accuracy", percent(summary["accuracy"]))
    out.print(table, "", verdict_lines(verdicts_of(feeder), "record"))


def require_outcomes(feeder: Feeder) -> None:
    if waiting := feeder.sent - feeder.settled:
        raise LeafwatchError(
            f"{waiting:,} records got no prediction in {PATIENCE_SECONDS} s, and stay on the "
            f"topic. Is `leafwatch run --pipeline {feeder.settings.pipeline}` running?"
        )
    if not feeder.versions:
        raise LeafwatchError(
            f"Every record became a dead letter. The first: {feeder.first_refusal}"
        )
