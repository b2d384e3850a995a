"""`leafwatch demo`"""

import time

import click

from leafwatch.cli import options
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.settings.sources import load_settings


@click.command("demo")
@options.count_option("--seconds", "How long the stream lasts.", default=50)
@click.option("--bootstrap", metavar="HOST:PORT", help="Use this cluster, not the embedded broker.")
@click.option("--pipeline", metavar="NAME", help="With --bootstrap.  [default: a new one]")
@click.option("--feed-only", is_flag=True, help="Start no agents: they are running elsewhere.")
@options.with_settings("seed", "kafka", "secret_files")
def command(
    settings: Settings, seconds: int, bootstrap: str | None, pipeline: str | None, feed_only: bool
) -> None:
    """Watch the whole loop catch and repair drift in generated payments."""
    if feed_only and not (bootstrap and pipeline):
        raise click.UsageError("--feed-only needs the agents' --bootstrap and --pipeline.")
    from leafwatch.demo.run import run_demo
    from leafwatch.demo.script import BUDGET

    # Only options name the target, so that a leafwatch.toml cannot aim the demo at production.
    own = Settings(
        bootstrap=bootstrap or "",
        pipeline=load_settings({"pipeline": pipeline or f"demo-{int(time.time())}"}).pipeline,
        kafka=settings.kafka,
        secret_files=settings.secret_files,
        seed=settings.seed,
        budget=BUDGET,
        window_seconds=1,
        idle_seconds=2,
    )
    run_demo(own, seconds, embedded=not bootstrap, with_agents=not feed_only)
