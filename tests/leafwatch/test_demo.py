import re

from click.testing import CliRunner

from leafwatch.cli import main
from tests.live import Live, start_command


def test_the_demo_needs_no_broker_ignores_productions_settings_and_repairs_a_drift():
    demo = start_command("demo", "--seconds", "20", bootstrap="127.0.0.1:1", pipeline="production")
    output, errors = demo.communicate()
    assert demo.returncode == 0, errors
    assert "production" not in output + errors
    ours, frozen = map(float, re.search(r"accuracy +([\d.]+)%, against ([\d.]+)%", output).groups())
    assert ours > frozen
    assert re.search(r"record [\d,]+ +1[01]", output)


def test_the_demo_refuses_a_pipeline_of_other_records(kafka_settings):
    live = Live(kafka_settings)
    live.train()
    where = f"--bootstrap {kafka_settings.bootstrap} --pipeline {kafka_settings.pipeline}"
    assert "in use" in CliRunner().invoke(main, f"demo --seconds 1 {where}").stderr
    assert live.raw("records") == []
