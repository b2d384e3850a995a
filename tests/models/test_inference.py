import json
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from leafwatch.models.inference import infer_features
from leafwatch.models.records import RecordReader
from leafwatch.models.values import category_code
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

N = 1_000
rng = np.random.default_rng(0)
ARRIVALS = rng.exponential(60, N).cumsum()
MOMENTS = [datetime(2024, 1, 1) + timedelta(seconds=each) for each in ARRIVALS]


def infer(columns, **options):
    columns = {name: getattr(cells, "tolist", cells.copy)() for name, cells in columns.items()}
    rows = zip(*columns.values(), strict=True)
    values = [json.dumps({"other": 1} | dict(zip(columns, r, strict=True))).encode() for r in rows]
    return infer_features(values, Settings(**options))


def treatment(name, cells, **options):
    features = infer({name: cells}, **options)
    return features.ignored.get(name) or features.columns[features.names.index(name)].kind


SET_ASIDE = [
    ("x", [f"the caller asked about order {n % 600} again" for n in range(N)], "free text"),
    ("x", np.arange(N), "row number"),
    ("x", np.arange(N)[::-1] * 10, "row number"),
    ("x", np.arange(12), "row number"),
    ("x", np.arange(25_000), "row number"),
    ("order", rng.integers(1, 100, N).cumsum(), "counter"),
    ("x", rng.permutation(N), "an id"),
    ("customerId", rng.integers(10**12, size=N), "an id"),
    ("x", [rng.bytes(16).hex() for _ in range(N)], "an id"),
    ("x", [f"order-{n}" for n in range(N)], "an id"),
    ("x", 1.7e9 + ARRIVALS + rng.normal(0, 200, N), "timestamp"),
    ("x", (1.7e12 + ARRIVALS * 1000).astype(int), "timestamp"),
    ("created_at", rng.permutation(1.7e9 + ARRIVALS), "timestamp"),
    ("Time", (ARRIVALS // 500), "timestamp"),
    ("arrival_time", ARRIVALS, "timestamp"),
    ("x", [each.isoformat() + "Z" for each in MOMENTS], "timestamp"),
    ("x", [str(each.date()) for each in MOMENTS], "timestamp"),
    ("x", [each.strftime("%d/%m/%Y %H:%M") for each in MOMENTS], "timestamp"),
    ("x", [each.strftime("%a, %d %b %Y") for each in MOMENTS], "timestamp"),
    ("x", [[1, 2]] * N, "a list"),
]
FEATURES = [
    ("x", np.sort(rng.normal(size=N)), "number"),
    ("x", np.sort(rng.uniform(size=N)), "number"),
    ("income", np.sort(rng.integers(10**4, 10**7, N)), "number"),
    ("age", np.sort(rng.integers(18, 90, N)), "number"),
    ("year", np.sort(rng.integers(1990, 2020, N)), "number"),
    ("response_time", np.sort(rng.exponential(size=N)), "number"),
    ("bytes", rng.integers(10**9, 4 * 10**9, N), "number"),
    ("paid", rng.integers(10**9, size=N), "number"),
    ("x", [3] * N, "number"),
    ("x", ["0", "1"] * 50, "number"),
    ("x", ["12.5", 3, "NA", "1,234.5"] * 50, "number"),
    ("x", [None, "", "NA"] * 50, "open"),
    ("x", ["same"] * N, "category"),
    ("x", ["no"] * N, "category"),
    ("x", [True, False] * 50, "category"),
    ("rooms", [1, 2, 3, "4+"] * 50, "category"),
    ("term", ["36 months", "60 months"] * 50, "category"),
    ("version", ["1.2.10", "1.3.11"] * 50, "category"),
    ("shop", [f"shop {n}" for n in rng.integers(100_000, size=N)], "category"),
    (
        "born",
        [str(date(1950, 1, 1) + timedelta(int(n))) for n in rng.integers(18_000, size=N)],
        "date",
    ),
]


@pytest.mark.parametrize(("name", "cells", "why"), SET_ASIDE)
def test_row_numbers_ids_and_timestamps_are_set_aside_with_a_reason(name, cells, why):
    assert why in treatment(name, cells)


@pytest.mark.parametrize(("name", "cells", "kind"), FEATURES)
def test_real_features_are_kept_even_if_sorted_distinct_constant_or_empty(name, cells, kind):
    assert treatment(name, cells) == kind


def test_settings_overrule_the_judgement():
    assert treatment("rank", np.arange(N), keep=("rank",)) == "number"
    assert treatment("zip", rng.integers(100, size=N), categories=("zip",)) == "category"
    with pytest.raises(LeafwatchError, match='--keep names "rnak"'):
        treatment("rank", np.arange(N), keep=("rnak",))


def test_fields_with_another_role_are_no_features_and_leave_no_values():
    names = ["key", "theirs", "sure", "skip"]
    features = infer(
        {name: ["SECRET"] * 5 for name in names} | {"user": [{"SECRET": "SECRET"}] * 5},
        id_field="key",
        watch="theirs",
        watch_confidence="sure",
        ignore=("skip",),
        private=("user", "emial"),
    )
    assert features.names == ["other"]
    assert "SECRET" not in repr(features)
    assert features.ignored["user"] == "private"
    assert "no such field" in features.ignored["emial"]


@pytest.mark.parametrize("slip", ["user.emial", "email"])
def test_a_slip_in_a_private_fields_name_stops_training(slip):
    history = {"user": [{"email": "a@b"}] * 5}
    with pytest.raises(LeafwatchError, match=r'Did you mean "user\.email"'):
        infer(history, private=(slip,))
    assert "user.email" in infer(history, private=(slip,), keep=("user.email",)).names


def test_nested_and_late_fields_are_features_by_dotted_path():
    features = infer({"user": [None] * 20 + [{"home": {"city": "Oslo"}, "age": 3}]})
    assert features.names == ["other", "user.age", "user.home.city"]
    assert features.category_name(2, category_code("oslo")) == "Oslo"


def test_text_among_the_historys_numbers_is_missing_and_other_text_is_refused():
    features = infer({"x": [*rng.normal(size=80).tolist(), *["Unknown"] * 20]})
    assert '"unknown" counts as missing' in features.columns[1].describe()
    decoded = RecordReader(features, Settings()).read([b'{"x": "unknown"}', b'{"x": "abc"}'])
    assert np.isnan(decoded.rows[0, 1])
    assert decoded.kept.tolist() == [0]


@pytest.mark.parametrize("pattern", ["{:,}", "${}", "{} kg", "({})", "{}%", "{},5"])
def test_dressed_up_numbers_are_refused_and_not_taken_for_categories(pattern):
    with pytest.raises(LeafwatchError, match=r'"x" holds numbers .* --categories'):
        treatment("x", [pattern.format(n) for n in rng.integers(1_500, size=200)])


def test_a_history_without_features_says_what_was_set_aside():
    with pytest.raises(LeafwatchError, match=r"(?s)no feature.*x: a row number"):
        infer({"x": np.arange(50)}, ignore=("other",))


def test_a_history_of_unreadable_records_says_why():
    with pytest.raises(LeafwatchError, match="--format"):
        infer_features([b"\0\0\0\0\1avro"] * 3, Settings())


def test_too_many_fields_are_refused():
    with pytest.raises(LeafwatchError, match="more than 2,000 fields"):
        infer({f"f{n}": [1] for n in range(limits.FEATURES)})


@pytest.mark.parametrize(
    "given",
    [
        {"watch": "gues"},
        {"watch_confidence": "gues"},
        {"ignore": ("gues",)},
        {"id_field": "gues"},
        {"id_field": "Guess"},
        {"private": ("gues",), "ignore": ("guess",)},
    ],
)
def test_a_slip_in_any_fields_name_stops_training(given):
    history = [json.dumps({"amount": n % 7, "guess": n % 2}).encode() for n in range(50)]
    with pytest.raises(LeafwatchError, match='"guess"'):
        infer_features(history, Settings(**given))


def test_long_names_that_repeat_are_a_category_and_not_free_text():
    assert treatment("x", [f"office of the region {n % 150}" for n in range(N)]) == "category"
