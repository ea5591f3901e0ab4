"""The work that every library is given: the same functions, and the same JSON text."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec


def add(a: int, b: int) -> int:
    """Add two integers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


async def add_async(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


@dataclass
class Address:
    city: str
    zip: str


@dataclass
class Person:
    name: str
    age: int
    tags: list[str]
    address: Address


class AddressStruct(msgspec.Struct):
    city: str
    zip: str


class PersonStruct(msgspec.Struct):
    name: str
    age: int
    tags: list[str]
    address: AddressStruct


class ClosedAddress(AddressStruct, forbid_unknown_fields=True):
    pass


class ClosedPerson(PersonStruct, forbid_unknown_fields=True):
    address: ClosedAddress


class ClosedPeople(msgspec.Struct, forbid_unknown_fields=True):
    people: list[ClosedPerson]


def total_closed(input: ClosedPeople) -> int:
    return sum(person.age for person in input.people)


async def total_age(people: list[Person]) -> int:
    """Add up the ages."""
    return sum(person.age for person in people)


async def total_age_of_structs(people: list[PersonStruct]) -> int:
    """Add up the ages."""
    return sum(person.age for person in people)


def people(count: int) -> list[dict[str, Any]]:
    address = {"city": "Oslo", "zip": "0150"}
    return [
        {"name": f"Person {n}", "age": n % 90, "tags": ["one", "two"], "address": address}
        for n in range(count)
    ]


ROWS = people(1000)


async def rows(count: int) -> list[dict[str, Any]]:
    """List people."""
    return ROWS


class Workload(NamedTuple):
    label: str
    function: Callable[..., Any]
    text: str
    expected: Any


def _records(label: str, function: Callable[..., Any], count: int) -> Workload:
    text = json.dumps({"people": people(count)})
    return Workload(label, function, text, sum(person["age"] for person in people(count)))


PAIR = '{"a": 1, "b": 2}'
SYNC = Workload("`add(a, b)`, sync call", add, PAIR, 3)
RECORDS = _records("1,000 of them (100 KB)", total_age, 1000)
ASYNC = [
    Workload("the same, async function, awaited", add_async, PAIR, 3),
    _records("5 nested dataclass records (0.5 KB)", total_age, 5),
    RECORDS,
    Workload("a 100 KB result, uncapped", rows, '{"count": 1000}', ROWS),
    Workload("a sync function, awaited", add, PAIR, 3),
]
STRUCTS = _records("1,000 ordinary Structs, async", total_age_of_structs, 1000)
