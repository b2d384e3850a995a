import numpy as np
import pytest

from leafwatch.scenarios import FAMILIES, Stage, generate


@pytest.mark.parametrize("shape", ["region", "boundary"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_case_changes_what_it_says_by_as_much_as_it_says(family, shape):
    stages = [Stage(case, 100, shape=shape) for case in ("00", "01", "10", "11+", "11-")]
    rates = [(t.drift_rate_before, t.drift_rate) for t in generate(family, stages, 3).truths]
    expected = [(0, 0), (0, 0), (0.1, 0.1), (0.1, 0.2), (0.1, 0.05)]
    assert np.array(rates) == pytest.approx(np.array(expected), abs=0.02)


def test_a_seed_fixes_the_stream():
    first, again, other = (generate("payments", [Stage("10", 50)], seed) for seed in (1, 1, 2))
    assert (first.values(), first.labels) == (again.values(), again.labels)
    assert first.values() != other.values()


@pytest.mark.parametrize(
    ("pace", "thirds"), [("abrupt", [1, 1, 1]), ("gradual", [0.5, 1, 1]), ("recurring", [1, 0, 1])]
)
def test_the_labels_of_the_named_region_change_at_the_given_pace(pace, thirds):
    stream = generate("payments", [Stage("00", 15_000), Stage("10", 45_000, pace)], 1)
    field, _, least = stream.truths[1].region.removeprefix("country = DE and ").split()
    inside = (stream.columns["country"] == "DE") & (stream.columns[field] > float(least))
    reviewed = inside & (np.array(stream.labels) == "review")
    before, *after = reviewed.reshape(4, -1).sum(1) / inside.reshape(4, -1).sum(1)
    assert abs(before - 0.5) > 0.05
    assert after == pytest.approx([before + part * (1 - 2 * before) for part in thirds], abs=0.04)
