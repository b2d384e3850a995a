"""Writes reference.md from the code. Run: python docs/make_reference.py"""

import json
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from leafwatch.agents.metrics.catalogue import PREFIX, SOURCES
from leafwatch.cli import main
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import Setting, catalogue
from leafwatch.schemas.topics import TOPICS

PAGE = Path(__file__).with_name("reference.md")

OPENING = """\
# Reference

Commands, settings, topics and metrics. `python docs/make_reference.py` writes this page from the
code."""
SETTINGS = """\
A setting comes from `leafwatch.toml` in the current folder (or the file that `--config` or
`LEAFWATCH_CONFIG` names), then the environment, then an option; the later one wins. A command's
`--help` lists the settings that it takes as options.

| Kind | File | Environment | Option |
|---|---|---|---|
| one value | `window_seconds = 60` | `LEAFWATCH_WINDOW_SECONDS=60` | `--window-seconds 60` |
| list | `private = ["a", "b"]` | `LEAFWATCH_PRIVATE=a,b` | `--private a --private b` |
| table | `topics.records = "t"` | `LEAFWATCH_TOPICS_RECORDS=t` | `--topics records=t` |"""
TOPIC_NAMES = """\
A topic is named `PIPELINE.ROLE` unless the `topics` setting names another. The partitions and
retention are those that `train` gives a topic that it creates."""
METRICS = f"""\
`leafwatch run` serves these at `/metrics`, beside prometheus-client's `process_*` metrics. Each
name begins with `{PREFIX}`, and each series has the label `pipeline`. A ratio is 1 for 100%."""

_TYPES = {str: "text", int: "whole number", float: "number", bool: "true or false"}


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    heads = list(heads)
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (heads, *rows)]
    return "\n".join(
        [f"| {lines[0]} |", "|---" * len(heads) + "|", *(f"| {x} |" for x in lines[1:])]
    )


def commands(group: click.Group, prefix: str) -> Iterator[tuple[str, str]]:
    context = click.Context(group)
    for name in sorted(group.list_commands(context)):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        elif command and not command.hidden:
            yield f"`{prefix} {name}`", command.get_short_help_str(limit=200)


def setting_row(setting: Setting) -> tuple[str, ...]:
    if setting.container is typing.Literal:
        kind = ", ".join(f"`{choice}`" for choice in typing.get_args(setting.plain_type))
    else:
        kind = {dict: "table", tuple: "list"}.get(setting.container) or _TYPES[setting.plain_type]
    default = getattr(Settings(), setting.name)
    shown = "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
    secret = " Never printed." if setting.secret else ""
    return f"`{setting.name}`", kind, shown, setting.description + secret


def topic_rows() -> Iterator[tuple[str, ...]]:
    for topic in TOPICS.values():
        kept = "compacted" if topic.days is None else f"{topic.days} days"
        yield f"`{topic.role}`", topic.description, str(topic.partitions or "`partitions`"), kept


def metric_sections() -> Iterator[str]:
    for source, metrics in SOURCES.items():
        rows = (
            (f"`{name}`", each.kind, ", ".join(each.labels), each.description)
            for name, each in metrics.items()
        )
        yield f"### {source}"
        yield table(["Metric", "Type", "Labels", "Meaning"], rows)


def build() -> str:
    parts = [
        OPENING,
        "## Commands",
        table(["Command", "Purpose"], commands(main, "leafwatch")),
        "## Settings",
        SETTINGS,
        table(["Setting", "Values", "Default", "Meaning"], map(setting_row, catalogue().values())),
        "## Topics",
        TOPIC_NAMES,
        table(["Role", "Carries", "Partitions", "Kept"], topic_rows()),
        "## Metrics",
        METRICS,
        *metric_sections(),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), "utf-8")
