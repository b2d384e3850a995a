"""What all commands have in common."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from leafwatch.cli import main
from leafwatch.cli.options import JSON_LINES, OutputFile
from leafwatch.terminal import row_progress


@pytest.mark.parametrize("group", ["", "models"])
def test_help_cuts_no_summary_short(group):
    commands = CliRunner().invoke(main, f"{group} --help").output.partition("Commands:")[2]
    assert commands
    assert "..." not in commands


@pytest.mark.parametrize(
    "command",
    [
        "models export history.csv",
        "models export history.CSV.gz",
        "save history.csv",
        "save history.csv.gz",
        "export-queries history.xlsx",
        "backtest other.csv --label label --report history.csv",
        "backtest other.csv --label label --predictions history.parquet",
        "backtest other.csv --label label --events history.jsonl.gz",
    ],
)
def test_no_output_replaces_a_file_of_another_format(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / command.split()[-1]
    for each in (file, tmp_path / "other.csv"):
        each.write_text("mine")
    assert "so end the name with" in CliRunner().invoke(main, command).stderr
    assert file.read_text() == "mine"


@pytest.mark.parametrize("name", ["past", "past.txt", "past.JSONL", "past.jsonl.gz", "past.gz"])
def test_any_other_name_will_do(name):
    assert OutputFile(*JSON_LINES, ".gz").convert(name, None, None).name == name


def test_progress_in_a_log_takes_few_lines(capsys):
    with row_progress("Sent", None) as progress:
        for rows in [0, 0, *range(0, 120_000, 1_000)]:
            progress(rows)
    assert capsys.readouterr().err.strip() == "Sent 50,000 rows\nSent 100,000 rows"


def test_commands_that_do_not_train_do_not_wait_for_scikit_learn():
    modules = [
        *("api.published", "labelling.server", "status.screen", "replaying.replay"),
        *("replaying.saving", "control.screen", "control.exporting"),
    ]
    program = "".join(f"import leafwatch.{name}\n" for name in modules)
    program += "import sys; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
