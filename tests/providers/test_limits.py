"""What a provider would refuse becomes a warning, a description or a note to the model."""

import base64
import io
import json
import warnings
from typing import Annotated

import PIL.Image
import pydantic
import pytest

from fntools import FunctionTool, Image, ToolRegistry, ToolResult, providers, tool


def picture(width=2, height=2, kind="png", **options):
    file = io.BytesIO()
    PIL.Image.new(options.pop("mode", "L"), (width, height)).save(file, kind, **options)
    return Image(file.getvalue())


def sent(provider, *results):
    """The text of the messages that answer results with these pictures, bytes as base64."""
    made = [ToolResult("Look.", name="t", call_id="c", images=tuple(each)) for each in results]
    messages = getattr(providers, provider).messages(made)
    return json.dumps(messages, default=lambda data: base64.b64encode(data).decode())


def times_shown(image, text):
    return text.count(base64.b64encode(image.data).decode())


@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
@pytest.mark.parametrize(
    "options",
    [
        {"kind": "png"},
        {"kind": "gif"},
        {"kind": "jpeg"},
        {"kind": "jpeg", "progressive": True, "comment": "x" * 999},
        {"kind": "webp"},
        {"kind": "webp", "lossless": True},
        {"kind": "webp", "mode": "RGBA"},
    ],
    ids=str,
)
def test_a_picture_with_too_many_pixels_becomes_a_note(provider, options):
    tall, wide, fitting = (picture(*size, **options) for size in ((2, 8001), (8001, 2), (2, 8000)))
    text = sent(provider, [tall, wide, fitting])
    assert [times_shown(each, text) for each in (tall, wide, fitting)] == [0, 0, 1]
    assert "2 by 8001 pixels" in text
    assert "8001 by 2 pixels" in text


@pytest.mark.parametrize(
    ("provider", "mebibytes"),
    [("anthropic", 4), ("bedrock", 4), ("openai", 21), ("openai_responses", 21), ("gemini", 16)],
)
def test_a_picture_with_too_many_bytes_becomes_a_note(provider, mebibytes):
    text = sent(provider, [Image(picture().data.ljust(mebibytes * 2**20)), picture()])
    assert (times_shown(picture(), text), "bytes cannot be shown" in text) == (1, True)


@pytest.mark.parametrize(
    ("provider", "image", "count", "shown"),
    [
        ("bedrock", picture(), 11, 20),
        ("anthropic", picture(), 51, 100),
        ("anthropic", picture(2, 2001), 11, 20),
    ],
)
def test_pictures_are_counted_over_all_the_results_of_a_turn(provider, image, count, shown):
    text = sent(provider, [image] * count, [image] * count)
    assert (times_shown(image, text), "too many" in text) == (shown, True)


def test_a_pictures_bytes_decide_its_type_and_other_data_is_not_sent():
    assert Image(picture(kind="jpeg").data, "image/png").media_type == "image/jpeg"
    assert "its data is not image/png" in sent("anthropic", [Image(b"<html>", "image/png")])
    of_unknown_size = Image(picture().data[:12])
    assert times_shown(of_unknown_size, sent("bedrock", [of_unknown_size])) == 1


def test_more_tools_than_openai_takes_get_a_warning():
    tools = [tool(lambda: 1, name=f"t{n}") for n in range(129)]
    with pytest.warns(UserWarning, match="128") as caught:
        assert len(ToolRegistry(tools).definitions("openai")) == 129
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        ToolRegistry(tools[:128]).definitions("openai")


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
@pytest.mark.parametrize("strict", [False, True])
def test_a_pattern_that_openai_cannot_compile_goes_into_the_description(provider, strict):
    def greet(
        names: list[Annotated[str, pydantic.Field(pattern=r"^\p{L}+$")]],
        code: Annotated[str, pydantic.Field(pattern="^a$")] = "a",
    ): ...

    tools = ToolRegistry([greet])
    (definition,) = tools.definitions(provider, strict=strict)
    properties = definition.get("function", definition)["parameters"]["properties"]
    assert "pattern" not in properties["names"]["items"]
    assert "p{L}" in properties["names"]["items"]["description"]
    assert properties["code"]["pattern"] == "^a$"
    assert [tools.call("greet", {"names": [n]}).is_error for n in ("Åsa", "4")] == [False, True]


def test_a_pattern_for_keys_that_openai_cannot_compile_leaves_the_object_open():
    words = {"patternProperties": {r"^\p{L}+$": {}}, "additionalProperties": False}
    made = FunctionTool.new("t", "", {"properties": {"words": words}}, dict)
    (definition,) = ToolRegistry([made]).definitions("openai")
    assert list(definition["function"]["parameters"]["properties"]["words"]) == ["description"]


def doubling(**more):
    """A small schema in which each definition uses the next one twice."""
    levels = {
        f"d{n}": {"type": "object", "properties": {k: {"$ref": f"#/$defs/d{n + 1}"} for k in "ab"}}
        for n in range(40)
    }
    schema = {"properties": {"x": {"$ref": "#/$defs/d0"}, "k": {"type": "integer"}}}
    return FunctionTool.new("t", "", schema | more | {"$defs": levels | {"d40": {}}}, dict)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "bedrock", "ollama"])
def test_shared_references_stay_references_where_inlining_would_multiply_them(provider):
    made = doubling(anyOf=[{"$ref": "#/$defs/d0"}])
    text = json.dumps(ToolRegistry([made]).definitions(provider))
    assert len(text) < 100_000
    assert all(f'"{key}"' in text for key in "xkab")


def test_a_bound_tool_with_shared_references_stays_small_and_checks_as_before():
    bound = doubling().bind(k=1)
    assert len(json.dumps(bound.parameters)) < 100_000
    assert bound.call({"x": {"a": {"b": {}}}}).value == {"x": {"a": {"b": {}}}, "k": 1}
    assert bound.call({"x": {"a": {"b": 1}}}).error.problems[0].path == "x.a.b"


def test_the_pictures_of_a_turn_fit_in_one_request_to_anthropic():
    large = Image(picture().data + bytes(3_500_000))
    text = sent("anthropic", [large] * 9)
    assert (times_shown(large, text), text.count("all together may have")) == (5, 4)
