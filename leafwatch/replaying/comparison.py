"""How a replay's predictions and verdicts differ from what production said."""

from collections import Counter
from typing import Any

import numpy as np

from leafwatch.backtesting.scores import accuracy
from leafwatch.models.classes import Classes
from leafwatch.replaying.recording import Recording
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.drift import Verdict
from leafwatch.schemas.message import ClassName, class_text
from leafwatch.terminal import case_of, facts, out, percent

_SHOWN = 5


def compare(
    recording: Recording,
    names: list[ClassName],
    truth: Array,
    said: Array,
    verdicts: list[tuple[int, Verdict]],
) -> dict[str, Any]:
    """`truth` and `said` index into `names`. Each verdict comes with its record's number."""
    classes = Classes(list(names))
    before = np.array([*map(classes.add, recording.classes), -1])[recording.said[: len(said)]]
    both = (before >= 0) & (said >= 0)
    differ = both & (before != said)
    changes = Counter(zip(before[differ].tolist(), said[differ].tolist(), strict=True))
    return {
        "compared": int(both.sum()),
        "differ": int(differ.sum()),
        "changes": [
            {"production": classes.names[old], "replay": classes.names[new], "records": count}
            for (old, new), count in changes.most_common()
        ],
        "labelled": int((truth >= 0).sum()),
        "accuracy": {"production": accuracy(truth, before), "replay": accuracy(truth, said)},
        "verdicts": {
            side: [{"record": at, "case": case_of(v), "summary": v.summary} for at, v in found]
            for side, found in (("production", recording.verdicts()), ("replay", verdicts))
        },
    }


def show_differences(comparison: dict[str, Any]) -> None:
    compared, differ, right = comparison["compared"], comparison["differ"], comparison["accuracy"]
    rows = [
        ("differ", f"{differ:,} of {compared:,} predictions ({percent(differ / (compared or 1))})")
    ]
    for change in comparison["changes"][:_SHOWN]:
        old, new = class_text(change["production"]), class_text(change["replay"])
        rows.append(("", f"{change['records']:,} were {old} and are now {new}"))
    scores = f"{percent(right['replay'])}, against {percent(right['production'])} in production"
    rows.append(("labelled", f"{scores}, on the {comparison['labelled']:,} records with a label"))
    for side, verdicts in comparison["verdicts"].items():
        told = ", ".join(f"{each['case']} at record {each['record']:,}" for each in verdicts)
        rows.append((f"verdicts, {side}", told or "none"))
    out.print("\nCompared with production", style="bold")
    out.print(facts(*rows))
