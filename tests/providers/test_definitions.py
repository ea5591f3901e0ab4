import json
import warnings
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import jsonschema
import ollama
import pytest
from msgspec import Meta

from fntools import DefinitionError, FunctionTool, ToolRegistry, providers, tool
from tests.support import python

PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama", "mcp"]
STRICT = ["openai", "openai-responses", "anthropic", "bedrock"]
INT, STR, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}


def given(schema, name="f", **options):
    return FunctionTool.new(name, "Does.", schema, lambda data, /: data, **options)


def of(child, **root):
    return {"type": "object", "properties": {"v": child}, "required": ["v"], **root}


def exported(tools, provider, **options):
    """The name, description, schema and strict flag of each tool, whatever the format."""
    listed = ToolRegistry(tools).definitions(provider, **options)
    listed = (
        listed["tools"]
        if provider == "bedrock"
        else listed[0]["functionDeclarations"]
        if provider == "gemini"
        else listed
    )
    for each in listed:
        each = each.get("function") or each.get("toolSpec") or each
        (schema,) = (value for value in each.values() if isinstance(value, dict))
        yield (
            each["name"],
            each.get("description"),
            schema.get("json", schema),
            each.get("strict", False),
        )


def sent(schema, provider, **options):
    ((_, _, schema, _),) = exported([given(schema, **options)], provider)
    return schema


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_plain_tool_goes_unchanged(provider):
    name = "a.b" if provider == "mcp" else "a_b"
    assert list(exported([given(of(INT), "a.b")], provider)) == [(name, "Does.", of(INT), False)]


@pytest.mark.parametrize("provider", PROVIDERS[:-1])
def test_a_root_union_is_flattened_told_and_still_enforced(provider):
    made = given(
        {
            "oneOf": [
                {"$ref": "#/$defs/a"},
                {"properties": {"v": STR, "w": INT}, "required": ["w"]},
            ],
            "allOf": [{"properties": {"x": INT}}],
            "$defs": {"a": of(INT)},
        }
    )
    ((_, description, schema, _),) = exported([made], provider)
    assert (set(schema), list(schema["properties"])) == ({"type", "properties"}, ["x", "v", "w"])
    assert "oneOf" in description
    assert made.call({}).is_error


@pytest.mark.parametrize(
    ("provider", "strict", "child", "expected"),
    [
        (
            "openai",
            None,
            {"type": "array", "prefixItems": [INT], "items": False},
            {"type": "array", "prefixItems": [INT], "items": {}, "maxItems": 1},
        ),
        (
            "anthropic",
            None,
            {"items": [INT], "additionalItems": STR},
            {"prefixItems": [INT], "items": STR},
        ),
        ("gemini", None, {"const": 1, "title": "T"}, {"enum": [1]}),
        (
            "gemini",
            None,
            INT | {"exclusiveMinimum": 0, "description": "N."},
            INT | {"description": "N. (exclusiveMinimum: 0)"},
        ),
        (
            "ollama",
            None,
            {"anyOf": [STR | {"enum": ["a"]}, NULL]},
            {"type": ["string", "null"], "enum": ["a", None]},
        ),
        ("ollama", None, {"anyOf": [STR, INT]}, {"type": ["string", "integer"]}),
        (
            "openai",
            True,
            STR | {"format": "uri", "pattern": "(?=a)"},
            STR | {"description": '(format: "uri"; pattern: "(?=a)")'},
        ),
        (
            "openai",
            True,
            {"oneOf": [INT, {"enum": ["a"]}]},
            {"anyOf": [INT, STR | {"enum": ["a"]}]},
        ),
        ("openai", True, {"allOf": [INT, {"minimum": 1}]}, INT | {"minimum": 1}),
        (
            "openai",
            True,
            INT | {"anyOf": [{"minimum": 5}]},
            INT | {"description": '(anyOf: [{"minimum":5}])'},
        ),
        (
            "openai",
            True,
            {"type": "array", "prefixItems": [INT, STR], "items": False},
            {
                "type": "array",
                "items": {"anyOf": [INT, STR]},
                "maxItems": 2,
                "description": f"(prefixItems: {json.dumps([INT, STR], separators=(',', ':'))})",
            },
        ),
        (
            "anthropic",
            True,
            INT | {"minimum": 1, "default": 2},
            INT | {"default": 2, "description": "(minimum: 1)"},
        ),
        (
            "anthropic",
            True,
            {"type": "object", "anyOf": [{"properties": {"a": INT}}]},
            {
                "anyOf": [
                    {"type": "object", "properties": {"a": INT}, "additionalProperties": False}
                ]
            },
        ),
        (
            "bedrock",
            True,
            {"type": "array", "items": INT, "minItems": 2},
            {"type": "array", "items": INT, "description": "(minItems: 2)"},
        ),
    ],
)
def test_what_a_dialect_lacks_is_respelt_or_told(provider, strict, child, expected):
    assert sent(of(child), provider, strict=strict)["properties"]["v"] == expected


def test_an_old_drafts_bounds_are_brought_up_to_date():
    schema = of(
        {"minimum": 1, "exclusiveMinimum": True},
        **{"$schema": "http://json-schema.org/draft-04/schema#"},
    )
    assert sent(schema, "anthropic") == of({"exclusiveMinimum": 1})


@dataclass
class Node:
    label: Annotated[str, Meta(min_length=1)]
    children: list["Node"]
    parent: Annotated["Node", "Above."] = None


def test_recursion():
    def walk(root: Node, depth: int): ...

    ((_, _, schema, _),) = exported([tool(walk, strict=True)], "openai")
    jsonschema.validate(
        {"root": {"label": "a", "children": [], "parent": None}, "depth": 1}, schema
    )
    assert schema["$defs"]["Node"]["properties"]["parent"] == {
        "description": "Above.",
        "anyOf": [{"$ref": "#/$defs/Node"}, NULL],
    }
    ((_, _, schema, _),) = exported([walk], "gemini")
    assert schema["$defs"]["Node"]["required"] == ["label"]
    with pytest.raises(DefinitionError, match=r"'walk'.*root is recursive"):
        list(exported([tool(walk, strict=True)], "anthropic"))


def test_the_ollama_client_loses_nothing():
    @dataclass
    class Box:
        width: Annotated[int, Meta(ge=1)]

    def pack(box: Box | None, more: list[Box], n: int = 3): ...

    (definition,) = ToolRegistry([pack]).definitions("ollama")
    assert ollama.Tool.model_validate(definition).model_dump(exclude_none=True) == definition
    assert '"minimum":1' in definition["function"]["parameters"]["properties"]["box"]["description"]


def test_what_a_strict_model_sends_parses_back():
    @dataclass
    class Box:
        size: Literal["s", "l"] = "s"

    @tool(strict=True)
    def pack(boxes: list[Box], n: int = 3, cursor: str | None = "start"):
        return boxes, n, cursor

    ((_, _, schema, _),) = exported([pack], "openai")
    nulls = {"boxes": [{"size": None}], "n": None, "cursor": None}
    jsonschema.validate(nulls, schema)
    assert schema["required"] == list(nulls)
    assert schema["properties"]["cursor"]["description"] == '(default: "start")'
    assert pack.execute(nulls) == ([Box()], 3, None)


def maps(rows: list[dict[str, int]]): ...
def untyped(value: Any): ...
def lists(values: list): ...


@pytest.mark.parametrize("provider", STRICT)
@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (maps, r"rows\[\] is a map"),
        (untyped, "value has no type"),
        (lists, r"values\[\] has no type"),
    ],
)
def test_what_strict_mode_cannot_express(provider, function, reason):
    with pytest.warns(UserWarning, match=f"{function.__name__}.*{reason}") as caught:
        assert [
            each[3] for each in exported([function, given(of(INT))], provider, strict=True)
        ] == [False, True]
    assert caught[0].filename == __file__
    with pytest.raises(DefinitionError, match=reason):
        list(exported([tool(function, strict=True)], provider))
    with warnings.catch_warnings(action="error"):
        assert not next(exported([tool(function, strict=False)], provider, strict=True))[3]


@pytest.mark.parametrize("provider", ["gemini", "ollama", "mcp"])
def test_the_others_ignore_strict(provider):
    assert not next(exported([tool(maps, strict=True)], provider, strict=True))[3]


@pytest.mark.parametrize(
    ("schema", "fit", "what"),
    [
        (of(INT), 20, "strict tools"),
        ({"properties": dict.fromkeys("abc", INT)}, 8, "optional"),
        (of({"anyOf": [INT, STR]}), 16, "union"),
    ],
)
def test_anthropics_budgets_go_first_to_tools_that_insist(schema, fit, what):
    tools = [given(schema, f"t{n}", strict=n == 21 or None) for n in range(22)]
    with pytest.warns(UserWarning, match=what):
        flags = [each[3] for each in exported(tools, "anthropic", strict=True)]
    assert flags == [True] * (fit - 1) + [False] * (22 - fit) + [True]


def test_openais_limits():
    deep = INT
    for _ in range(10):
        deep = of(deep)
    assert sent(deep, "openai", strict=True)
    long_enum = of({"enum": [f"{n:060}" for n in range(300)]})
    for schema in (of(deep), of({"enum": list(range(1001))}), long_enum):
        with pytest.raises(DefinitionError, match="the limit is"):
            sent(schema, "openai", strict=True)


@pytest.mark.parametrize(
    ("export", "words"),
    [
        (lambda: sent({"properties": {"größe": INT}}, "anthropic"), "'f'.*größe"),
        (
            lambda: sent({"required": ["a"], "properties": {"b": INT}}, "openai", strict=True),
            "a has no type",
        ),
        (lambda: ToolRegistry().definitions("antropic"), 'did you mean "anthropic"'),
        (lambda: ToolRegistry().definitions("bedrock"), "at least one"),
        (lambda: providers.openai.definitions([maps, tool(untyped, name="maps")]), "already has"),
        (lambda: providers.gemini.definitions(tool(maps, name=f"t{n}") for n in range(513)), "512"),
    ],
)
def test_what_would_fail_the_request_raises_before_it(export, words):
    with pytest.raises(DefinitionError, match=words):
        export()


def test_no_sdk_is_imported():
    sdks = {"openai", "anthropic", "google.genai", "botocore", "ollama", "mcp", "pydantic"}
    code = f"import sys, fntools.providers; print({sdks} & set(sys.modules))"
    assert python("-c", code).stdout.strip() == "set()"


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [{"properties": {name: INT}, "additionalProperties": False} for name in "ab"]},
        {"properties": {"a": INT}, "if": {"required": ["a"]}, "then": {"properties": {"b": INT}}},
    ],
)
def test_a_strict_schema_that_could_not_parse_back_is_refused(schema):
    with pytest.raises(DefinitionError, match="cannot be strict"):
        sent(schema, "openai", strict=True)


def test_references_and_all_of_are_merged_without_losing_a_demand():
    base = {"properties": {"a": INT, "next": {"$ref": "#/$defs/base"}}, "required": ["a"]}
    more = {"properties": {"a": {"minimum": 1}, "b": {"$ref": "#/$defs/any"}}, "required": ["b"]}
    schema = sent(
        {"$ref": "#/$defs/base", "allOf": [more], "$defs": {"base": base, "any": True}}, "bedrock"
    )
    assert (schema["properties"]["a"], schema["properties"]["b"]) == (INT | {"minimum": 1}, {})
    assert (sorted(schema["required"]), schema["$defs"]) == (["a", "b"], {"base": base})
