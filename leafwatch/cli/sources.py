"""The options that name where records come from."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from leafwatch.cli.options import INPUT_FILE, Function
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import load_settings

if TYPE_CHECKING:
    from leafwatch.files import Rows
    from leafwatch.replaying.recording import Recording

_PLACE = "a time, an age such as 2h, an offset, or offsets such as 0=500,1=420"


@dataclasses.dataclass(frozen=True)
class Source:
    file: Path | None = None
    from_topic: str | None = None
    from_pipeline: str | None = None
    from_config: Path | None = None
    since: str | None = None
    until: str | None = None

    @property
    def name(self) -> str:
        return self.from_pipeline or self.from_topic or (self.file.name if self.file else "")

    def rows(
        self, settings: Settings, label: str | None, skip: int = 0, limit: int | None = None
    ) -> Iterator["Rows"]:
        """The rows of the file or the topic."""
        if self.file:
            from leafwatch.files import read_rows

            return read_rows(self.file, label, skip=skip, limit=limit)
        from leafwatch.replaying.ranges import Bound
        from leafwatch.replaying.sources import topic_rows

        bounds = Bound.parse(self.since), Bound.parse(self.until)
        return topic_rows(self.settings(settings), self.name, *bounds, label, slice(skip, limit))

    def recording(self, settings: Settings) -> AbstractContextManager["Recording"]:
        from leafwatch.replaying.ranges import Bound
        from leafwatch.replaying.sources import open_recording

        return open_recording(
            self.settings(settings), Bound.parse(self.since), Bound.parse(self.until)
        )

    def settings(self, own: Settings) -> Settings:
        """The settings that reach the source."""
        named = {"pipeline": self.from_pipeline} if self.from_pipeline else {}
        if self.from_config:
            return load_settings(named, self.from_config)
        return dataclasses.replace(own, pipeline=self.from_pipeline or own.pipeline)


def with_range(function: Function) -> Function:
    since = click.option("--since", metavar="PLACE", help=f"Start at {_PLACE}.")
    until = click.option("--until", metavar="PLACE", help="Stop before this place.")
    return since(until(function))


def with_source(file_with_pipeline: bool = False) -> Callable[[Function], Function]:
    """Give a command FILE and its alternatives, as `source`. It goes below `with_settings`."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def run(**arguments: Any) -> Any:
            source = Source(**{f.name: arguments.pop(f.name) for f in dataclasses.fields(Source)})
            pipeline = None if file_with_pipeline else source.from_pipeline
            if sum(map(bool, (source.file, source.from_topic, pipeline))) != 1:
                others = "--from-topic" + ("" if file_with_pipeline else " or --from-pipeline")
                raise click.UsageError(f"Name one source of records: a FILE, or {others}.")
            if (source.since or source.until) and not (source.from_topic or source.from_pipeline):
                raise click.UsageError(
                    "--since and --until go with --from-topic or --from-pipeline."
                )
            return function(source=source, **arguments)

        decorated = with_range(run)
        for option in (
            click.option("--from-config", type=INPUT_FILE, help="Settings that reach the source."),
            click.option("--from-pipeline", metavar="NAME", help="Read its records and labels."),
            click.option("--from-topic", metavar="TOPIC", help="Read a topic in place of FILE."),
            click.argument("file", type=INPUT_FILE, required=False),
        ):
            decorated = option(decorated)
        return decorated

    return decorate
