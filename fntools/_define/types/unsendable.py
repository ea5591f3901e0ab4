"""The error for a type that has no JSON form."""

from typing import Any

from fntools.errors import DefinitionError


class Unsendable(DefinitionError):
    """A model cannot give a value of this type. A union or a default may get around that."""


def no_json_form(annotation: Any) -> Unsendable:
    """Make the error for a type that JSON cannot express."""
    name = annotation.__qualname__ if isinstance(annotation, type) else repr(annotation)
    return Unsendable(
        f"a model cannot send {name} as JSON. Use a JSON type or a record such as a dataclass, "
        "or mark the parameter Hidden[...] and supply it with bind() or context=."
    )


def supplied_by_application(marker: Any) -> Unsendable:
    """Make the error for a framework's marker or context class inside a record or container."""
    name = marker.__name__ if isinstance(marker, type) else type(marker).__name__
    return Unsendable(
        f"{name} says that the model must not set this value. Give it a default, or make it a "
        "parameter of its own, mark that Hidden[...] and supply it with bind() or context=."
    )
