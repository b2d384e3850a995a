"""Every metric, defined once. The reference page is made from this."""

from typing import Literal, NamedTuple

PREFIX = "leafwatch_"
# Users' class names: how many get a series of their own, and how much of each is kept.
CLASSES, CLASS_CHARACTERS = 30, 60
OTHER_CLASSES = "(other)"

_WORK = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
_WAIT = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60, 600, 3_600)
_PEOPLE = (0.1, 0.3, 1, 3, 10, 30, 120, 600, 3_600, 4 * 3_600, 86_400, 3 * 86_400, 7 * 86_400)


class Metric(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    description: str
    # Besides `pipeline`, which all have.
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


def _counter(description: str, *labels: str) -> Metric:
    return Metric("counter", description, labels)


def _gauge(description: str, *labels: str) -> Metric:
    return Metric("gauge", description, labels)


def _histogram(description: str, buckets: tuple[float, ...], *labels: str) -> Metric:
    return Metric("histogram", description, labels, buckets)


# By who reports them.
SOURCES = {
    "Every process": {
        "build_info": _gauge("1, with the release of leafwatch.", "version"),
        "broker_reachable": _gauge("1 while Kafka answers."),
        "agent_status": _gauge("1 for the status that an agent has, else 0.", "agent", "status"),
        "agent_alive": _gauge("0 if an agent has stopped or is stuck.", "agent"),
        "lag_messages": _gauge("Messages not yet read.", "agent", "topic", "partition"),
        "dead_letters_total": _counter("Messages that could not be used.", "agent"),
        "model_version": _gauge(
            "The version that a classifier serves, or that the trainer last published.", "agent"
        ),
    },
    "Classifier": {
        "predictions_total": _counter("Records classified."),
        "latency_seconds": _histogram(
            "From the timestamp of a batch's first record until its prediction is queued.", _WAIT
        ),
        "batch_seconds": _histogram("Time to classify a batch and queue its predictions.", _WORK),
        "model_timestamp_seconds": _gauge("When the model being served was published."),
        "models_refused_total": _counter("Versions that could not be loaded."),
    },
    "The active monitor, sampler and trainer": {
        "open_incidents": _gauge("Incidents that are open.", "agent", "cause"),
        "checkpoint_bytes": _gauge("The size of the agent's state.", "agent"),
        "checkpoint_seconds": _histogram("Time to commit outputs and state.", _WORK, "agent"),
    },
    "The active monitor": {
        "ps_ratio": _gauge("PS of the last window: how far records have moved between leaves."),
        "ps_threshold_ratio": _gauge("The PS past which that window counts as shifted."),
        "ls_ratio": _gauge("LS of the last window: the change in loss that the move implies."),
        "ls_threshold_ratio": _gauge("The LS past which that change counts."),
        "class_share_ratio": _gauge(
            f"Shares of the last window's predictions. Up to {CLASSES} classes are named, by "
            f"their first {CLASS_CHARACTERS} characters; the rest add up to {OTHER_CLASSES}.",
            "class",
        ),
        "window_timestamp_seconds": _gauge("When the last window ended, in record time."),
        "absent_partitions": _gauge("Partitions that were idle or behind in the last window."),
        "late_records_total": _counter("Records that came after their window had closed."),
        "tombstones_total": _counter("Records with a null value, which are skipped."),
    },
    "The active sampler": {
        "queries_total": _counter("Labels asked for, as audits or to learn from.", "purpose"),
        "budget_spent_labels": _gauge("Labels asked for since the pipeline began."),
        "budget_available_labels": _gauge("Labels that may be asked for right now."),
        "budget_limit_ratio": _gauge("The most queries, as a share of records, if that is set."),
        "budget_limit_labels": _gauge("The most queries in an hour or a day, if set.", "period"),
    },
    "The active trainer": {
        "accuracy_ratio": _gauge("Accuracy as estimated from audits. Absent until there are some."),
        "accuracy_low_ratio": _gauge("The lower end of that estimate's interval."),
        "accuracy_high_ratio": _gauge("The upper end of that estimate's interval."),
        "watched_accuracy_ratio": _gauge("The estimated accuracy of the model named by `watch`."),
        "concept_evidence_ratio": _gauge("The concept test's statistic. At 1 it declares drift."),
        "verdicts_total": _counter("Verdicts: 01, 10, 11, 11+ or 11-.", "case"),
        "verdict_timestamp_seconds": _gauge("When a case was last declared, or 0.", "case"),
        "labels_total": _counter("Labels read, asked for or not."),
        "learned_labels": _gauge("Answers that stand."),
        "pending_queries": _gauge("Queries that are neither answered nor expired."),
        "answer_delay_seconds": _histogram(
            "From a query to its first answer, if this process read both.", _PEOPLE
        ),
        "training_seconds": _histogram("Time to learn new answers and build a model.", _WORK),
        "models_published_total": _counter("Versions published."),
        "model_pinned": _gauge("1 while an operator has pinned a version."),
    },
}
METRICS = {name: metric for metrics in SOURCES.values() for name, metric in metrics.items()}
