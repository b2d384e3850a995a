import re

from leafwatch.agents.app import running
from leafwatch.status.reading import read_status
from tests.guides import blocks, run_in_shell
from tests.live import Live, wait_for
from tests.pipelines import orders, write_csv

RECORDS, LABELS = orders(7_000)
# The watched model draws its line at 30, and the truth is at 60: it is right on 70%.
RECORDS = [each | {"guess": "fraud" if each["amount"] > 30 else "ok"} for each in RECORDS]
BACKTEST, TRAIN = blocks("docs/watching.md", "sh")


def test_the_guide_tells_that_a_worse_model_is_outdone(tmp_path):
    write_csv(tmp_path / "orders.csv", RECORDS, LABELS)
    said = " ".join(run_in_shell(BACKTEST, tmp_path).partition("\nwatched")[2].split())
    low, high = map(int, re.search(r"\((\d+)% to (\d+)%\)", said).groups())
    assert low <= 70 <= high < 90, said
    assert "own model would do better" in said


def test_agents_watch_the_model_that_train_was_told_of(tmp_path, kafka_settings):
    write_csv(tmp_path / "orders.csv", RECORDS, LABELS)
    where = {"bootstrap": kafka_settings.bootstrap, "pipeline": kafka_settings.pipeline}
    run_in_shell(TRAIN, tmp_path, **where)
    live = Live(kafka_settings, budget=0.2, window_seconds=1)

    def is_watched():
        live.send(RECORDS[1_000:1_200])
        live.answer(live.read("queries"))
        estimate = read_status(live.settings).estimate
        return estimate and estimate.watched

    with running(live.settings):
        wait_for(is_watched)
    assert "The watched model is right" in run_in_shell("leafwatch status", tmp_path, **where)
