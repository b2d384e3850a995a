import json

from click.testing import CliRunner

from leafwatch.cli import main
from tests.browser import browser, page  # noqa: F401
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
    assert f"{summary['accuracy']:.1%}" in page.inner_text("dl")
    assert page.locator("img").count() == 0
