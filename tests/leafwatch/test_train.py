from click.testing import CliRunner

from leafwatch.cli.train import command
from tests.pipelines import orders, write_csv


def test_the_command_to_run_next_has_the_options_given_but_no_secret(kafka_settings, tmp_path):
    file, pipeline = write_csv(tmp_path / "h.csv", *orders(100)), kafka_settings.pipeline
    shown = ["--bootstrap", kafka_settings.bootstrap, "--pipeline", pipeline]
    shown += ["--topics", f"predictions={pipeline}-scored", "--format", "json-schema"]
    secret = ["--kafka", "client.id=hunter2"]
    result = CliRunner().invoke(command, [str(file), "--label", "label", *shown, *secret])
    assert f"leafwatch run {' '.join(shown)}\nAdd --kafka as here." in result.output
    assert "hunter2" not in result.output
