"""Each kind of problem is worded as what to send, and no value is proposed on a guess."""

import datetime
import json
import re
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from fntools import FunctionTool, InvalidArguments, tool


@dataclass
class Box:
    width: int
    colour: Literal["red", "blue"]
    label: str = ""


def taking(annotation):
    def take(v: annotation):
        return v

    return tool(take)


def advice(t, arguments):
    (problem,) = t.call(arguments).error.problems
    return problem.message


BOX = '{"width": a whole number, "colour": (one of "red", "blue")}'


@pytest.mark.parametrize(
    ("annotation", "sent", "words"),
    [
        (list[str], "War", 'must be an array, got "War". Send ["War"].'),
        (list[int] | None, "3", "Send [3]."),
        (list[Literal["war"]], "War", 'Send ["war"].'),
        (list[str], "War, Drama", "Send [a string, ...]."),
        (list[int], "three", "Send [a whole number, ...]."),
        (list[int], {"items": [1, 2]}, "Send [1,2]."),
        (list[Box], {"width": 1, "colour": "red"}, 'Send [{"width":1,"colour":"red"}].'),
        (list[Box], 5, f"Send [{BOX}, ...]."),
        (tuple[float, str], 5, "Send [a number, a string]."),
        (dict[str, int], 5, "Send {a key: a whole number, ...}."),
        (str, ["Oslo", "Rome"], "not an array. Send a string, and make one call for each."),
        (str, ["Oslo"], 'takes one value, not an array. Send "Oslo".'),
        (str, {"type": "string", "value": "Oslo"}, 'Send "Oslo".'),
        (str, {"type": "string"}, "Send a string."),
        (str, 1.5, 'Send it in quotes: "1.5".'),
        (int, 2.5, "must be a whole number, got 2.5. Send a whole number."),
        (float, "5 km", "Send a number, with no quotes, unit or other text."),
        (float, "1/6", "Work out the result, and send it as one number."),
        (bool, "yes", "Send true or false."),
        (datetime.date, "tomorrow", "Send a valid ISO date"),
        (Annotated[int, Meta(le=5)], 9, "must be at most 5, got 9. Send a smaller number."),
        (Annotated[list[int], Meta(max_length=1)], [1, 2], "Send fewer in one call."),
    ],
)
def test_a_wrong_value_is_answered_with_what_to_send(annotation, sent, words):
    assert words in advice(taking(annotation), {"v": sent})


STRINGS = {"type": "array", "items": {"type": "string"}}


@pytest.mark.parametrize(
    ("schema", "sent", "ending"),
    [
        ({"type": "integer"}, {"$gt": 3}, "Send a whole number."),
        ({"type": "string"}, {"not": "closed"}, "Send a string."),
        ({"type": "string"}, {"v": "open"}, 'Send "open".'),
        ({"type": "object", "required": ["x"]}, [1, 2], 'Send {"x": any value}. It got [1, 2].'),
        (STRINGS, "null", "Send [a string, ...]."),
        (STRINGS, "N/A", "Send [a string, ...]."),
        (
            STRINGS,
            [["a", "b"]],
            'in the outer array, with no array of their own. It got ["a", "b"].',
        ),
        ({"contains": {"const": 1}}, [2], "Add, change or remove what that calls for."),
        ({"unevaluatedProperties": False}, {"z": 1}, "Remove them."),
        ({"required": ["city"]}, {"citty": 1}, 'If you meant it by "citty", rename that.'),
    ],
)
def test_advice_that_is_followed_keeps_the_meaning(schema, sent, ending):
    made = FunctionTool.new("t", "", {"properties": {"v": schema}, "required": ["v"]}, dict)
    assert advice(made, {"v": sent}).endswith(ending)


def test_a_date_without_quotes_is_not_taken_for_arithmetic():
    assert advice(taking(datetime.date), '{"v": 2024-01-05}').endswith("date in double quotes.")


def test_a_missing_key_is_sketched():
    assert advice(taking(list[int]), {}) == 'is missing. Add "v": [a whole number, ...].'
    assert advice(taking(Box | None), [1]).startswith("the arguments must be one object")


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"Limt": 1}, 'did you mean "limit"'),
        ({"min_price": 1}, "Rename or remove it."),
        ({"width": 1}, 'Move it into "box".'),
        ({"input": {"limit": 1}}, 'with no "input" around it.'),
        ({"sort": "newest"}, "If none is meant, leave it out."),
    ],
)
def test_a_wrong_key_is_answered_with_where_it_belongs(sent, words):
    def find(
        limit: int = 1, max_price: int = 1, box: Box | None = None, sort: Literal["a", "b"] = "a"
    ): ...

    assert words in advice(tool(find), sent)


@pytest.mark.parametrize(
    ("sent", "choices", "meant"),
    [
        ("Patent", ["open", "closed"], None),
        ("vegetarian", ["vegan", "keto"], None),
        ("inactive", ["active", "banned"], None),
        ("atypical", ["typical"], None),
        ("decrease", ["increase"], None),
        ("Austria", ["Australia"], None),
        ("Iran", ["Iraq"], None),
        ("model-15", ["model-16"], None),
        ("cart", ["card", "care", "carts", "chart"], None),
        ("1.5", ["15", "other"], None),
        ("-1", ["1", "other"], None),
        ("-created", ["created", "other"], None),
        ("UTC-5", ["UTC+5", "other"], None),
        ("us-east-1b", ["us-east-1a", "other"], None),
        ("Class C", ["Class A", "other"], None),
        ("Type III", ["Type II", "other"], None),
        ("gpt_4", ["gpt-4", "other"], "gpt-4"),
        ("celcius", ["celsius", "kelvin"], "celsius"),
        ("In Progress", ["in_progress", "done"], "in_progress"),
        ("opne", ["open", "closed"], "open"),
        ("meter", ["meters", "feet"], "meters"),
    ],
)
def test_a_choice_is_proposed_only_if_it_was_misspelt(sent, choices, meant):
    message = advice(taking(Literal[tuple(choices)]), {"v": sent})
    assert re.findall(r'did you mean "(.*?)"', message) == ([meant] if meant else [])
    assert json.dumps(sent) in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"v": 1/6}', "JSON has no arithmetic. Work out the result, and send it as one number."),
        ('{"v": [2 * 3.5]}', "no arithmetic"),
        ('{"v": (1 + 2) / 3}', "no arithmetic"),
        ('{"v": math.pi / 2}', "no arithmetic"),
        ('{"v": (1, 2)}', "no tuples"),
        ('{"v": range(5)}', "no code"),
        ('{"v": "a" + "b"}', "no code"),
        ('{"v": [1, 2, ..., 9], "w": 1}', "every item"),
        ('{"v": 1 // the count\n}', "no comments"),
        ('{"v": 007}', "leading zero"),
        ('{"v": 1_000}', "no separator"),
        ('{"v": .5}', "starting with a digit"),
        ('{"v": 5km}', "number alone"),
        ("{v: 1}", "each key in double quotes"),
        ('{"v": Oslo}', "text in double quotes"),
        ('{"v": 1 "w": 2}', "comma"),
        ('{"v": "say "hi" twice"}', 'double quote as \\"'),
        ('{"v": "C:\\Users"}', "backslash"),
        ('{"v": [1}', "Close each"),
        ("take(v=1)", "only one JSON object"),
    ],
)
def test_text_that_is_not_json_is_answered_with_how_to_write_it(text, words):
    assert words in advice(taking(int), text)


def test_many_either_or_clauses_are_all_told_without_trying_each_combination():
    clauses = [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(60)]
    made = FunctionTool.new(
        "t", "", {"properties": {"n": {"type": "integer"}}, "allOf": clauses}, len
    )
    problems = made.call({}).error.problems
    assert len(problems) == 60
    assert '[{"required":["a0"]},{"required":["b0"]}]' in problems[0].message
    assert made.call({f"b{n}": 1 for n in range(60)} | {"n": "1"}).value == 61


def test_many_wrong_values_among_many_choices_are_repaired_or_told():
    pick = taking(list[Literal[tuple(f"choice_{n}" for n in range(10_000))]])
    assert pick.call({"v": ["CHOICE_1"] * 40_000}).value == ["choice_1"] * 40_000
    assert 'did you mean "choice_77"' in advice(pick, {"v": ["choise_77"]})


def test_an_object_may_be_repeated_only_up_to_a_limit():
    t = taking(int)
    assert t.call('{"v": 1}' * 1000).value == 1
    assert isinstance(t.call('{"v": 1}' * 1001).error, InvalidArguments)


def test_a_line_that_is_shortened_keeps_its_path_its_value_and_its_advice():
    pick = taking(list[Literal[tuple(f"choice_{n}" for n in range(1000))]])
    text = pick.call({"v": [f"choise_{n}" for n in range(20)]}).text
    assert re.search(r'- v\[19\] must be one of .*"choise_19" \(did you mean "choice_19"', text)
    assert len(text) < 4000
