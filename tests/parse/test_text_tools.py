import pytest

from fntools import FunctionTool, InvalidArguments

echo = FunctionTool.text("echo", "Says it back", lambda text: text)


def test_the_schema_is_one_described_string():
    assert echo.parameters == {
        "type": "object",
        "properties": {"input": {"type": "string", "description": "Says it back"}},
        "required": ["input"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "sent",
    [
        '{"input": "x"}',
        '"x"',
        "x",
        b"x",
        '{}{"input": "x"}',
        {"input": "x"},
        "{'input': 'x'}",
        '{"arguments": {"input": "x"}}',
    ],
)
def test_every_form_means_the_same(sent):
    assert echo.execute(sent) == "x"


@pytest.mark.parametrize(
    "text",
    [
        "42",
        "null",
        "[1]",
        " a\n",
        '```json\n{"input": "x"}\n```',
        '"a" or "b"',
        '{"a": 1',
        "{a, b}",
        '"open',
        "[" * 500,
        "{" * 500,
    ],
)
def test_other_text_is_passed_on_as_it_came(text):
    result = echo.call(text)
    assert (result.value, result.repairs) == (text, ())


@pytest.mark.parametrize(
    "sent",
    [
        None,
        "",
        " ",
        "{}",
        '{"text": "x"}',
        '{"input": "x", "n": 1}',
        "{",
        '{"inp',
        '{"input": "x',
        '{"n": 1, "input": "x',
    ],
)
def test_what_is_refused(sent):
    assert isinstance(echo.call(sent).error, InvalidArguments)
