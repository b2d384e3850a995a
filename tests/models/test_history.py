import pytest

from leafwatch.models.history import read_history
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows

WIDE = {f"f{number}": 1 for number in range(limits.FEATURES + 1)}


@pytest.mark.parametrize(
    ("first", "error"),
    [
        (as_rows([WIDE], ["ok"]), "2,000 fields"),
        (as_rows([{"a": 1}] * 2_000, range(2_000)), "1,000 classes"),
    ],
)
def test_a_history_past_a_limit_is_refused_before_the_rest_is_read(first, error):
    def chunks():
        yield first
        pytest.fail("the rest was read")

    with pytest.raises(LeafwatchError, match=error):
        read_history(chunks(), Settings())


def test_many_spellings_of_few_classes_are_within_the_limit():
    labels = [f"{'0' * (row % 5)}{row // 5}" for row in range(2_000)]
    history = read_history([as_rows([{"a": 1}] * 2_000, labels)], Settings())
    assert len(history.classes.names) == 400
