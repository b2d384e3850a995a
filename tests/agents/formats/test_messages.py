import json

import jsonschema
import pytest

from leafwatch.agents.formats.messages import json_schemas


@pytest.mark.parametrize("role", json_schemas())
def test_each_schema_is_valid_and_refuses_what_is_not_a_message(role):
    schema = json.loads(json.dumps(json_schemas()[role]))
    jsonschema.Draft202012Validator.check_schema(schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"v": "one"})


def test_an_answer_needs_only_an_id_and_a_label():
    validator = jsonschema.Draft202012Validator(json_schemas()["labels"])
    assert validator.is_valid({"id": "a", "label": 1})
    assert not validator.is_valid({"id": "a"})
