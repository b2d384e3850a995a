import pytest

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings.sources import load_settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "leafwatch.toml"


def test_options_override_the_environment_which_overrides_the_file(file, monkeypatch):
    file.write_text('pipeline = "a"\nbudget = 0.1\nseed = 1\n[kafka]\nsasl.username = "me"\n')
    monkeypatch.setenv("LEAFWATCH_BUDGET", "0.2")
    monkeypatch.setenv("LEAFWATCH_SEED", "2")
    monkeypatch.setenv("LEAFWATCH_PRIVATE", "email, card.number")
    monkeypatch.setenv("LEAFWATCH_KAFKA_SASL_PASSWORD", "hunter2")
    settings = load_settings({"seed": "3"})
    assert (settings.pipeline, settings.budget, settings.seed) == ("a", 0.2, 3)
    assert settings.private == ("email", "card.number")
    assert settings.kafka == {"sasl.username": "me", "sasl.password": "hunter2"}
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("budgte = 0.1", 'Did you mean "budget"'),
        ("budget = 5", "share of records"),
        ("budget = ", "line 1"),
        ('pipeline = "a b"', "pipeline"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(file, text, advice):
    file.write_text(text + "\n")
    with pytest.raises(LeafwatchError, match=advice):
        load_settings()


def test_a_misspelled_variable_is_refused_and_other_programs_variables_are_not(file, monkeypatch):
    for other in ("TEST_BOOTSTRAP", "SERVICE_HOST", "PORT_9480_TCP", "CONFIG", "KAFKA_A"):
        monkeypatch.setenv(f"LEAFWATCH_{other}", "x")
    assert load_settings().bootstrap == "localhost:9092"
    monkeypatch.setenv("LEAFWATCH_PRIVAT", "card")
    with pytest.raises(LeafwatchError, match="Did you mean LEAFWATCH_PRIVATE"):
        load_settings()
