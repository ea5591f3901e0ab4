"""A field is hidden by the class of its object, wherever pydantic writes that object."""

import collections
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import jsonschema
import pydantic
import pytest
from pydantic import BaseModel, Field, PlainSerializer, RootModel, WrapSerializer
from typing_extensions import TypedDict

from fntools import Image, tool
from tests.stringify.support import result_of
from tests.support import PNG

T = TypeVar("T")
ANN = {"name": "ann"}


class User(BaseModel, frozen=True):
    name: str = "ann"
    digest: str = Field("s3cret", repr=False)

    @pydantic.computed_field(repr=False)
    def pin(self) -> str:
        return "s3cret"


@dataclass(frozen=True)
class Login:
    name: str = "ann"
    digest: Annotated[str, Field(repr=False)] = "s3cret"

    @pydantic.computed_field(repr=False)
    def pin(self) -> str:
        return "s3cret"


@pydantic.dataclasses.dataclass(frozen=True)
class Account:
    name: str = "ann"
    digest: str = Field("s3cret", repr=False)

    @pydantic.computed_field(repr=False)
    def pin(self) -> str:
        return "s3cret"


class Aliased(BaseModel, frozen=True, serialize_by_alias=True):
    title: str = Field("ann", serialization_alias="name")
    name: str = Field("s3cret", serialization_alias="title", repr=False)


class OwnDump(User):
    def model_dump(self, **options):
        return super().model_dump(by_alias=True, **options)


class Page(BaseModel, Generic[T]):
    item: T


class Pair(NamedTuple, Generic[T]):
    first: T
    second: int


class Entry(TypedDict, Generic[T]):
    item: T


@dataclass
class Box:
    item: Any


class Open(BaseModel, extra="allow"):
    pass


def handled(value, handler):
    return handler(value)


PLACES = {
    "field": (lambda T: T, lambda x: x, ANN),
    "Any": (lambda T: Any, lambda x: x, ANN),
    "optional": (lambda T: list[T | None], lambda x: [None, x], [None, ANN]),
    "set": (lambda T: frozenset[T], lambda x: {x}, [ANN]),
    "deque": (lambda T: collections.deque[T], lambda x: [x], [ANN]),
    "Sequence": (lambda T: Sequence[T], lambda x: (x, x), [ANN, ANN]),
    "Mapping": (lambda T: Mapping[int, list[T]], lambda x: {1: [x]}, {"1": [ANN]}),
    "NamedTuple": (lambda T: Pair[T], lambda x: Pair(x, 1), [ANN, 1]),
    "TypedDict": (lambda T: Entry[T], lambda x: {"item": x}, {"item": ANN}),
    "generic": (lambda T: Page[T], lambda x: {"item": x}, {"item": ANN}),
    "root": (lambda T: RootModel[list[T]], lambda x: [x], [ANN]),
    "dataclass": (lambda T: Box, Box, {"item": ANN}),
    "extra": (lambda T: Open, lambda x: Open(a=x, b=1), {"a": ANN, "b": 1}),
    "wrapped": (lambda T: Annotated[T, WrapSerializer(handled)], lambda x: x, ANN),
    "returned": (lambda T: Annotated[T, PlainSerializer(lambda x: [x])], lambda x: x, [ANN]),
    "beside a dict with its keys": (
        lambda T: list[Any],
        lambda x: [x, {"name": "b", "digest": "d"}],
        [ANN, {"name": "b", "digest": "d"}],
    ),
    "unalike in unalike": (
        lambda T: dict[str, Any],
        lambda x: {"a": [x, {"digest": 1}], "b": [{"digest": 2}, x]},
        {"a": [ANN, {"digest": 1}], "b": [{"digest": 2}, ANN]},
    ),
}
SURROUNDINGS = {
    "alone": (lambda model: model, lambda data: data),
    "in a list": (lambda model: [model] * 40, lambda data: data[-1]),
    "in a dataclass": (lambda model: Box([model, 1]), lambda data: data["item"][0]),
    "by a picture": (lambda model: {"a": model, "b": Image(PNG)}, lambda data: data["a"]),
}


@pytest.mark.parametrize(("annotate", "fill", "expected"), PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("record", [User, Login, Account, Aliased, OwnDump])
def test_a_field_without_repr_is_hidden_anywhere_in_a_model(record, annotate, fill, expected):
    holder = pydantic.create_model("Holder", x=annotate(record))(x=fill(record()))
    for surround, find in SURROUNDINGS.values():
        assert find(json.loads(result_of(surround(holder)).text)) == {"x": expected}


@pytest.mark.parametrize("record", [User, Login, Account, Aliased, OwnDump])
def test_a_field_without_repr_is_hidden_outside_a_model(record):
    for surround, find in SURROUNDINGS.values():
        assert find(json.loads(result_of(surround(record())).text)) == ANN
    assert "s3cret" not in result_of({record(): 1}).text


def test_dataclasses_with_the_same_keys_hide_their_own_fields():
    @dataclass
    class Visit:
        user: str
        token: str = field(repr=False)

    @dataclass
    class Audit:
        user: str = field(repr=False)
        token: str

    both = [Visit("ann", "s3cret"), Audit("s3cret", "7")]
    text = result_of(Page[list[Visit | Audit]](item=both)).text
    assert text == '{"item":[{"user":"ann"},{"token":"7"}]}'


@pytest.mark.parametrize("hide", [{"repr": False}, {"exclude": True}])
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_subclass_hides_a_field_that_its_declared_base_shows(hide, is_linked):
    class Person(BaseModel):
        name: str = "ann"

    class Witness(Person):
        name: str = Field("s3cret", **hide)

    class Case(BaseModel):
        people: list[Person]
        links: list[Any] = []

    case = Case(people=[Person(), Witness()])
    case.links += [case] if is_linked else []
    assert json.loads(result_of(case).text)["people"] == [ANN, {}]


def test_a_hidden_field_may_hold_a_link_back_or_what_has_no_json():
    class Node(BaseModel):
        children: list["Node"] = []
        parent: Any = Field(None, repr=False)

    top = Node(parent=object())
    top.children.append(Node(parent=top))
    assert result_of(top).text == '{"children":[{"children":[]}]}'


def test_what_a_serializer_writes_is_its_own_but_a_record_that_it_returns_hides_its_fields():
    class Team(BaseModel):
        lead: User = User()
        staff: list[User] = [User()]

        @pydantic.field_serializer("lead")
        def spell_out(self, lead):
            return {"name": lead.name, "digest": lead.digest}

        @pydantic.field_serializer("staff")
        def in_order(self, staff, info):
            return sorted(staff, key=str)

    class Report(BaseModel):
        author: User = User()
        key: str = Field("mine", repr=False)

        @pydantic.model_serializer
        def write(self):
            return {"by": self.author, "key": self.key}

    assert json.loads(result_of([Team(), Report()]).text) == [
        {"lead": {"name": "ann", "digest": "s3cret"}, "staff": [ANN]},
        {"by": ANN, "key": "mine"},
    ]


class Token(RootModel[str]):
    root: str = Field("s3cret", repr=False)


class Checked(User):
    client: Annotated[Any, Field(repr=False)] = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


@pytest.mark.parametrize("record", [User, Login, Account, Aliased, Checked, Token])
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_output_schema_lacks_the_hidden_fields(record, is_nested):
    value = Page[record](item=record()) if is_nested else record()
    made = tool(lambda: value, name="f", output_schema=type(value))
    shown = json.dumps(made.output_schema) + made.call().text
    assert [word for word in ("digest", "pin", "client", "s3cret") if word in shown] == []
    jsonschema.validate(json.loads(made.call().text), made.output_schema)


def test_a_field_is_hidden_in_one_member_of_a_union_and_shown_in_another():
    class Guest(BaseModel):
        name: str = "bob"

    class File(BaseModel):
        digest: str = "d"

    pages = [Page[Any](item=item) for item in (User(), Guest(), [User()], File())]
    shown = [ANN, {"name": "bob"}, [ANN], {"digest": "d"}]
    for count in (2, 3, 4):
        assert [page["item"] for page in json.loads(result_of(pages[:count]).text)] == shown[:count]


def test_a_picture_in_a_model_does_not_change_how_its_other_fields_are_dumped():
    class Keys(TypedDict):
        name: str
        key: Annotated[str, Field(exclude=True)]

    holder = pydantic.create_model("Holder", keys=Keys, chart=Any)
    value = holder(keys={"name": "ann", "key": "s3cret"}, chart=Image(PNG))
    assert json.loads(result_of(value).text) == {"keys": ANN, "chart": "[image 1]"}
