"""What a case expects of a call, and whether the arguments that a model sent are those."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, Struct, to_builtins

from fntools._define.types.defaults import as_argument
from fntools._parse.defaults import plain
from fntools._parse.input import as_text
from fntools._parse.repair.text import read_arguments
from fntools._records import Arguments
from fntools._schema.shape import ValidationFailure, step
from fntools._schema.walk import declared
from fntools._support.json_data import identity, simplify
from fntools._tool.pipeline import Pipeline
from fntools._values.exceptions import error_name
from fntools.errors import InvalidArguments, ToolError
from fntools.testing._places import Place
from fntools.testing._text import quoted


class Parsed(Struct, frozen=True):
    """Arguments that a tool has accepted."""

    written: dict[str, Any]
    """As they were written, under the keys that they were read as."""
    filled: dict[str, Any]
    """After repair, and with defaults. It may hold secrets, so it is only compared."""
    input: Any
    repairs: tuple[str, ...]


def parse(pipeline: Pipeline, arguments: Arguments) -> Parsed:
    """Take `arguments` through the tool's parse stage alone. It raises what that raises."""
    input, repairs, validated = pipeline.parser.validate(arguments)
    filled = pipeline.parser.to_show(validated, with_secrets=True)
    given_schema = pipeline.plan.contract.user_schema
    if given_schema is not None:
        filled = _with_defaults(filled, Place.root_of(given_schema))
    return Parsed(_written(pipeline, arguments), filled, input, repairs)


def why_refused(error: Exception) -> str:
    """Word the failure of a parse. A validator's own exception may quote a bound value."""
    if isinstance(error, InvalidArguments) and error.problems:
        return " ".join(f"{path}: {text}" if path else text for path, text in error.problems)
    return str(error) if isinstance(error, ToolError) else f"Parsing raised {error_name(error)}."


def _with_defaults(data: Any, place: Place) -> Any:
    """Add the defaults that a given schema states. A call leaves those to the function."""
    if isinstance(data, list):
        items = place.items()
        return [_with_defaults(item, items) for item in data]
    if not isinstance(data, dict):
        return data
    filled = dict(data)
    for key, below in place.properties().items():
        defaults = [node["default"] for node in below.nodes if "default" in node]
        if key in data:
            filled[key] = _with_defaults(data[key], below)
        elif defaults:
            filled[key] = defaults[0]
    return filled


def _written(pipeline: Pipeline, arguments: Arguments) -> dict[str, Any]:
    text = pipeline.parser.as_object(as_text(arguments))
    try:
        data = plain(read_arguments(text, [], repair=True))
    except ValidationFailure:
        data = None
    if not isinstance(data, dict):  # Only a replaced `parse` takes that.
        return {"input": text}
    keys = declared(pipeline.plan.contract.advertised)
    meant = {_folded(key): key for key in keys if key not in data}
    written: dict[str, Any] = {}
    for sent, value in data.items():
        key: str = sent if sent in keys else meant.get(_folded(sent)) or sent
        written[key] = value
    return written


def _folded(key: str) -> str:
    return key.casefold().replace("_", "").replace("-", "")


def _as_sent(value: Any) -> Any:
    """Give a case's Python value as the JSON data that a model would send for it."""
    try:
        return as_argument(value)
    except TypeError:
        return to_builtins(value, enc_hook=_address_as_text, str_keys=True)


def _address_as_text(value: Any) -> Any:
    if type(value).__module__ in ("pydantic.networks", "ipaddress"):
        return str(value)
    try:
        return simplify(value)
    except TypeError as error:
        raise ToolError(f"Its arguments are not JSON: {error}.") from None


class Expectation:
    """A call that a case wants. The arguments that it does not name are free."""

    def __init__(self, pipeline: Pipeline, arguments: Arguments) -> None:
        """Raise what the tool's parse raises, unless all that is wrong is a free argument."""
        self.name, self._pipeline = pipeline.definition.name, pipeline
        self._named: dict[str, Any] = {}
        self._whole: Parsed | None = None
        """The case's own arguments, if they are enough for a call."""
        if arguments is None:
            return
        if isinstance(arguments, Mapping):
            arguments = {key: _as_sent(value) for key, value in arguments.items()}
        try:
            self._whole = parse(pipeline, arguments)
        except InvalidArguments as error:
            problems = [each for each in error.problems if not self._is_left_free(*each)]
            if problems or not error.problems:
                raise InvalidArguments(str(error), problems) from None
        self._named = _written(pipeline, arguments)

    def _is_left_free(self, path: str, message: str) -> bool:
        """Tell whether a problem says only that a top-level argument is missing."""
        if not path:  # A given schema may require one in a union, or under a condition.
            return message.startswith("fits none of") or message.endswith("Add it.")
        keys = declared(self._pipeline.plan.contract.advertised)
        is_top_level = any(path == step(key).removeprefix(".") for key in keys)
        return is_top_level and message.startswith("is missing")

    def differences(self, sent: Parsed) -> list[str]:
        """Say how each argument that the case names differs from what was sent."""
        if not self._named:
            return []
        try:  # A case that leaves a required argument free takes it from the model.
            wanted = self._whole or parse(self._pipeline, sent.written | self._named)
        except Exception as error:
            return [f"The case's values do not go with the others sent. {why_refused(error)}"]
        found = []
        for key, value in self._named.items():
            if not self._is_equal(key, wanted, sent):
                got = quoted(sent.written[key]) if key in sent.written else "nothing"
                found.append(f"{key}: wanted {quoted(value)}, got {got}.")
        return found

    def _is_equal(self, key: str, wanted: Parsed, sent: Parsed) -> bool:
        """Compare as JSON, and then as Python, where a set has no order and 1.50 is 1.5."""
        data = [each.filled.get(key, UNSET) for each in (wanted, sent)]
        if identity(data[0]) == identity(data[1]):
            return True
        values = [self._value_of(key, each.input) for each in (wanted, sent)]
        try:
            is_plain_json = values == data  # Then it has been compared, and true is not 1.
            return not is_plain_json and UNSET not in values and bool(values[0] == values[1])
        except (TypeError, ValueError):  # As an array's `==` has no truth value.
            return False

    def _value_of(self, key: str, input: Any) -> Any:
        """Give what the function would get for an argument, or UNSET if that is not known."""
        plan = self._pipeline.plan
        name = plan.names.get(key, key)
        if self._pipeline.definition.parse is None and plan.by_name:
            return plan.values(input).get(name, UNSET)
        if isinstance(input, Mapping):
            return input.get(name, UNSET)
        return getattr(input, name, input if key == "input" else UNSET)
