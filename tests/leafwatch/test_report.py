import json
import shlex

from click.testing import CliRunner

from leafwatch.cli import main
from tests.browser import browser, page  # noqa: F401
from tests.guides import blocks
from tests.pipelines import orders, write_csv

HOSTILE = "</script><img src=x onerror=document.title='run'>{{7*7}}"


def test_the_report_draws_its_charts_offline_and_keeps_text_as_text(tmp_path, page):  # noqa: F811
    records, labels = orders(3_500, flip_from=1_500)
    records = [{HOSTILE: record.pop("amount"), **record} for record in records]
    labels = [HOSTILE if label == "fraud" else label for label in labels]
    file, report = write_csv(tmp_path / "orders.csv", records, labels), tmp_path / "report.html"
    runs = "--budget 0.05 --budget 0.01 --policy leafwatch --policy static"
    run = CliRunner().invoke(main, f"backtest {file} --label label {runs} --report {report} --json")
    summary = json.loads(run.stdout)
    assert [(each["policy"], each["budget"]) for each in summary["runs"]] == [
        (policy, budget) for policy in ("leafwatch", "static") for budget in (0.05, 0.01)
    ]

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    for chart in ("comparison", "accuracy", "ps", "ls", "labels", "calibration"):
        page.wait_for_selector(f"#{chart} svg .role-mark path", state="attached")
    assert "frozen model" in page.locator("#comparison").text_content()
    assert requests == [report.as_uri()]
    assert page.locator("#verdicts tr").count() == len(summary["verdicts"]) + 1 > 1
    assert HOSTILE in page.inner_text("#classes")
    assert f"{summary['accuracy']:.1%}" == page.inner_text("dd.good")
    assert page.locator("img").count() == 0


def test_an_accuracy_no_better_than_the_frozen_models_is_not_shown_as_good(tmp_path):
    file, report = write_csv(tmp_path / "orders.csv", *orders(1_200)), tmp_path / "report.html"
    CliRunner().invoke(main, f"backtest {file} --label label --policy static --report {report}")
    assert "<dt>Accuracy</dt><dd>" in report.read_text()


def test_the_guide_runs_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write_csv(tmp_path / "history.csv", *orders(1_600))
    file.write_text(file.read_text().replace("label", "class", 1))
    command = shlex.split(blocks("docs/backtest.md", "sh")[0].replace("\\\n", ""))[1:]
    assert CliRunner().invoke(main, command).exit_code == 0
    report = (tmp_path / "report.html").read_text()
    assert "with a 2.00% budget" in report
    assert "How many labels to buy" in report
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 601
