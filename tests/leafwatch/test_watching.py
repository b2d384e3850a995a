import re

from tests.guides import blocks, run_in_shell
from tests.pipelines import orders, write_csv


def test_the_guide_tells_that_a_worse_model_is_outdone(tmp_path):
    records, labels = orders(7_000)
    # The watched model draws its line at 30, and the truth is at 60: it is right on 70%.
    guessed = [each | {"guess": "fraud" if each["amount"] > 30 else "ok"} for each in records]
    write_csv(tmp_path / "orders.csv", guessed, labels)
    output = run_in_shell(blocks("docs/watching.md", "sh")[0], tmp_path)
    said = " ".join(output.partition("\nwatched")[2].split())
    low, high = map(int, re.search(r"\((\d+)% to (\d+)%\)", said).groups())
    assert low <= 70 <= high < 90, said
    assert "own model would do better" in said
