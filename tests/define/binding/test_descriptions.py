"""`replace(descriptions=...)` changes what the model reads of an argument, and nothing else."""

import dataclasses
import datetime
import pickle
from typing import Annotated

import pydantic
import pytest

from fntools import DefinitionError, FunctionTool, Hidden, ToolRegistry, tool

CITY = {"type": "string", "description": "Old."}


def weather(city: Annotated[str, "Old."], days: int = 1, user: Hidden[str] = "ann"):
    """Forecast.

    Args:
        days: How many.
    """
    return city


@dataclasses.dataclass
class Place:
    city: Annotated[str, "Old."]
    days: int = 1


def given(schema):
    return FunctionTool.new("weather", "Forecast.", schema, repr)


def description(made, key):
    (definition,) = ToolRegistry([made]).definitions("anthropic")
    return definition["input_schema"]["properties"][key].get("description")


@pytest.mark.parametrize(
    ("made", "key"),
    [
        (tool(weather), "city"),
        (tool(weather).bind(days=2, user="bob"), "city"),
        (tool(weather).replace(parse=str, run=repr), "city"),
        (given(Place), "city"),
        (given(Place).bind(days=2), "city"),
        (given(str), "input"),
        (FunctionTool.text("weather", "Forecast.", repr), "input"),
        (given({"properties": {"city": CITY}}), "city"),
        (given({"properties": {"city": True}}), "city"),
        (given({"required": ["city"]}), "city"),
        (given({"allOf": [{"properties": {"city": CITY}}]}), "city"),
        (given({"$ref": "#/$defs/a", "$defs": {"a": {"properties": {"city": CITY}}}}), "city"),
        (given(CITY), "input"),
    ],
)
def test_any_tools_argument_gets_another_description(made, key):
    before = made.parameters
    changed = made.replace(descriptions={key: "New."})
    assert description(changed, key) == "New."
    assert "Old." not in str(changed.parameters)
    assert made.parameters == before
    for arguments in ({key: "Oslo"}, {key: ["Oslo", "Rome"]}):
        assert changed.call(arguments).value == made.call(arguments).value


@pytest.mark.parametrize(
    "derive",
    [
        lambda made: made.bind(days=2),
        lambda made: made.then(str).replace(name="other", description="Other."),
        lambda made: made.replace(descriptions={"days": "At most 7."}),
        lambda made: tool(made, timeout=5),
        lambda made: pickle.loads(pickle.dumps(made)),
    ],
)
@pytest.mark.parametrize("made", [tool(weather), given(Place)])
def test_it_survives_derivation(made, derive):
    assert description(derive(made.replace(descriptions={"city": "New."})), "city") == "New."


def test_the_other_arguments_keep_theirs_and_a_bound_one_is_gone():
    changed = tool(weather).replace(descriptions={"city": "New."})
    assert description(changed, "days") == "How many."
    assert "New." in changed.call({}).text
    assert list(changed.bind(city="Oslo").parameters["properties"]) == ["days"]


def test_sentences_that_state_a_constraint_stay():
    limits = pydantic.Field(description="Must be old.", ge=datetime.date(2030, 1, 1), alias="on")

    def book(day: Annotated[datetime.date | None, limits] = NotImplemented, guests: int = 1): ...

    once = tool(book).replace(descriptions={"on": "First."})
    expected = "When. Must be at least 2030-01-01. Its default is not null."
    assert description(once.replace(descriptions={"day": "When."}), "on") == expected


@pytest.mark.parametrize(
    ("descriptions", "message"),
    [
        ({"citty": "New."}, "no argument 'citty' to describe \\(did you mean \"city\""),
        ({"user": "New."}, "no argument 'user'"),
        ({"days": "New."}, "no argument 'days'"),
        ({"city": None}, "must be a string"),
        ("New.", "must be a mapping"),
    ],
)
def test_what_describes_no_argument_is_refused(descriptions, message):
    with pytest.raises(DefinitionError, match=message):
        tool(weather).bind(days=2).replace(descriptions=descriptions)
