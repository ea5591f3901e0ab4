"""Over generated annotations, a tool accepts exactly the values that its schema does."""

import dataclasses
import enum
import gc
import json
import os
import random
from collections.abc import Callable, Hashable
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, Union

import attrs
import jsonschema
import msgspec
import pydantic
import pytest
from msgspec import Meta
from typing_extensions import TypeAliasType

from fntools import InvalidArguments
from tests.define.support import taking

SEEDS = range(int(os.environ.get("FNTOOLS_SEEDS", "5")))
TYPES_PER_SEED = 40

Size = enum.Enum("Size", {"S": "s", "M": "m"})
# There is no 1.0: JSON Schema takes it for an integer, and a tool does so only by a repair.
ODD_VALUES = [None, True, 0, -1, 7, 2.5, 2**53 + 1, "", "s", "long", [], [1], [1, 1], {}, {"a": 1}]


class Case(NamedTuple):
    annotation: Any
    example: Callable[[], Any]
    """Makes a value that fits."""


SCALARS = [
    (int, 3),
    (float, 1.5),
    (str, "text"),
    (bool, False),
    (None, None),
    (Any, [1]),
    (Hashable, 1),
    (Size, "m"),
    (Literal["s", "l"], "l"),
    (Literal[0, 7], 7),
    (Literal[True, "s", 2.5], 2.5),
    (Annotated[int, Meta(ge=1, lt=7)], 2),
    (Annotated[int, pydantic.Field(multiple_of=7)], 14),
    (Annotated[float, Meta(gt=0)], 0.5),
    (Annotated[float, Meta(le=2**53)], 4),
    (Annotated[str, Meta(min_length=1, max_length=3)], "ab"),
    (Annotated[str, Meta(pattern="^l")], "low"),
]


def struct(**options):
    return lambda types: msgspec.defstruct("Row", list(types.items()), **options)


RECORDS = [
    struct(),
    struct(forbid_unknown_fields=True),
    struct(forbid_unknown_fields=True, kw_only=True),
    lambda types: dataclasses.make_dataclass("Row", types.items()),
    lambda types: attrs.make_class("Row", {k: attrs.field(type=t) for k, t in types.items()}),
    lambda types: TypedDict("Row", types),
]


KINDS = ["scalar", "list", "set", "dict", "tuple", "alias", "model", *["union", "record"] * 2]


def generate(rng, depth):
    kind = rng.choice(KINDS)
    if kind == "scalar" or depth == 0:
        annotation, value = rng.choice(SCALARS)
        return Case(annotation, lambda: value)
    if kind == "model":  # pydantic cannot hold the other libraries' records.
        (one, value), (other, _) = rng.sample(SCALARS, 2)
        field = (Union[one, other], pydantic.Field(alias="A"))  # noqa: UP007
        return Case(pydantic.create_model("Row", a=field), lambda: {"A": value})
    parts = [generate(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    types = tuple(part.annotation for part in parts)
    first, example = parts[0]
    if kind == "list":
        limited = Annotated[list[first], Meta(min_length=1)]
        return Case(rng.choice([list[first], tuple[first, ...], limited]), lambda: [example()])
    if kind == "set":
        return Case(set[rng.choice([int, Annotated[int, Meta(ge=1)]])], lambda: [1, 2])
    if kind == "dict":
        limited = Annotated[dict[str, first], Meta(max_length=1)]
        return Case(rng.choice([dict[str, first], limited]), lambda: {"k": example()})
    if kind == "tuple":
        return Case(tuple[types], lambda: [part.example() for part in parts])
    if kind == "alias":
        return Case(TypeAliasType("Alias", first), example)
    if kind == "union":
        return Case(Union[types], lambda: rng.choice(parts).example())  # noqa: UP007
    fields = dict(zip("abc", parts, strict=False))
    record = rng.choice(RECORDS)({key: part.annotation for key, part in fields.items()})
    return Case(record, lambda: {key: part.example() for key, part in fields.items()})


def damage(rng, value):
    """Copy `value`, with one part replaced, added or removed."""
    if not isinstance(value, list | dict) or not value or rng.random() < 0.2:
        return rng.choice(ODD_VALUES)
    changed = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    change = rng.choice(["remove", "add", "enter", "enter", "enter"])
    if change == "remove":
        del changed[key]
    elif change == "enter":
        changed[key] = damage(rng, value[key])
    elif isinstance(value, dict):
        changed["extra"] = value[key]
    else:
        changed.append(value[key])
    return changed


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tool_accepts_what_its_schema_accepts(seed):
    rng = random.Random(seed)
    tools, verdicts = [], set()
    for _ in range(TYPES_PER_SEED):
        annotation, example = generate(rng, depth=rng.randint(1, 4))
        tools.append(made := taking(annotation, repair=False))
        schema = jsonschema.Draft202012Validator(made.parameters)
        good = [example() for _ in range(3)]
        assert all(schema.is_valid({"v": value}) for value in good), annotation
        for value in (*good, *(damage(rng, example()) for _ in range(8))):
            result, fits = made.call(json.dumps({"v": value})), schema.is_valid({"v": value})
            expected = type(None) if fits else InvalidArguments
            assert type(result.error) is expected, (annotation, value, result.text)
            verdicts.add(fits)
    gc.collect()  # The collector walks each decoder, and crashes on one that msgspec built wrongly.
    assert verdicts == {True, False}
