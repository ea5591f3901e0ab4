"""What a case expects of a call, and whether the arguments that a model sent are those."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import UNSET, Struct

from fntools._parse.defaults import plain
from fntools._parse.input import as_text
from fntools._parse.repair.text import read_arguments, remove_wrapper
from fntools._parse.repair.values import MAX_VALUES, ValueRepairer
from fntools._records import Arguments
from fntools._schema.places import Place
from fntools._schema.shape import step
from fntools._schema.walk import declared
from fntools._support.json_data import identity
from fntools._tool.function_tool import FunctionTool
from fntools._tool.pipeline import Pipeline
from fntools._values.exceptions import error_name
from fntools.errors import DefinitionError, InvalidArguments, ToolError
from fntools.testing._python_values import as_sent
from fntools.testing._text import quoted

_OPENERS = frozenset(("additionalProperties", "patternProperties"))
"""With these, a schema itself says which other keys it takes."""


class Parsed(Struct, frozen=True):
    """Arguments that a tool has accepted."""

    written: dict[str, Any]
    """After repair, with no defaults."""
    filled: dict[str, Any]
    """With all defaults. It may hold secrets, so it is only compared."""
    input: Any
    repairs: tuple[str, ...]


def parse(pipeline: Pipeline, arguments: Arguments) -> Parsed:
    """Take `arguments` through the tool's parse stage alone. It raises what that raises."""
    input, repairs, validated = pipeline.parser.validate(arguments)
    filled = pipeline.parser.to_show(validated, with_secrets=True)
    given_schema = pipeline.plan.contract.user_schema
    if given_schema is not None:
        filled = _with_defaults(filled, Place.root_of(given_schema))
    return Parsed(_repaired(pipeline, arguments), filled, input, repairs)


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


def _repaired(pipeline: Pipeline, arguments: Arguments) -> dict[str, Any]:
    """Give arguments as the parser's repair leaves them, even if required ones are missing."""
    text = pipeline.parser.as_object(as_text(arguments))
    if pipeline.definition.parse is not None:
        return pipeline.parser.to_show(text)
    slow = pipeline.parser._slow_path
    data = remove_wrapper(read_arguments(text, [], repair=True), slow._declared, slow._names, [])
    outcome = ValueRepairer(repair=True, room=MAX_VALUES).attempt(data, slow._rules)
    repaired: dict[str, Any] = plain(outcome.value)
    for path, *_ in outcome.repairs:
        if path:  # A null that was taken as omitted still names its argument.
            repaired.setdefault(str(path[0]), None)
    return repaired


def _may_lack_a_key(path: str, message: str) -> bool:
    """Tell whether a problem may be only a key that a union or a condition requires."""
    return not path and (message.startswith("fits none of") or message.endswith("Add it."))


class Expectation:
    """A call that a case wants. The arguments that it does not name are free."""

    def __init__(self, tool: FunctionTool, arguments: Arguments) -> None:
        """Raise `DefinitionError` if the tool would refuse a key or value that the case names."""
        self.name, self._pipeline = tool.name, tool._pipeline
        self._secrets: list[str] = []
        self._named: dict[str, Any] = {}
        self._whole: Parsed | None = None
        """The case's own arguments, if they are enough for a call."""
        self._doubt = ""
        """A validator's refusal of the case, which may be due only to the free arguments."""
        try:
            if arguments is not None:
                self._read(tool, as_sent(arguments, self._secrets))
        except Exception as error:
            raise self._refusal(error) from None

    def _read(self, tool: FunctionTool, arguments: Arguments) -> None:
        schema = tool.parameters
        keys_by_path = {step(key).removeprefix("."): key for key in declared(schema)}
        free = []
        try:
            self._whole = parse(self._pipeline, arguments)
        except InvalidArguments as error:
            problems = []
            for path, message in error.problems:
                if path in keys_by_path and message.startswith("is missing"):
                    free.append(keys_by_path[path])
                elif not _may_lack_a_key(path, message):
                    problems.append((path, message))
            if problems or not error.problems:
                raise InvalidArguments(str(error), problems) from None
        self._named = _repaired(self._pipeline, arguments)
        is_open = "properties" not in schema or not _OPENERS.isdisjoint(schema)
        for key in self._named:
            if key not in keys_by_path.values() and not is_open:
                raise ToolError(f"{key}: is no argument.")
        if free:
            self._run_validators(tool, free)

    def _run_validators(self, tool: FunctionTool, free: list[str]) -> None:
        """Parse the named arguments alone, with a stand-in bound to each of the `free` ones."""
        try:
            bound = tool.replace(on_error="report").bind(**dict.fromkeys(free, object()))
            bound._pipeline.parser.validate(self._named)
        except InvalidArguments as error:
            starts = tuple(f"{key}{end}" for key in self._named for end in ":.[")
            problems = [each for each in error.problems if f"{each.path}:".startswith(starts)]
            if problems:
                raise InvalidArguments(str(error), problems) from None
            self._doubt = why_refused(error)
        except Exception:  # The stand-in cannot be bound, or is of no use to a validator.
            return

    def _refusal(self, error: Exception) -> DefinitionError:
        reason = "It holds a secret, so no more is said." if self._secrets else why_refused(error)
        return DefinitionError(f"{self.name} would refuse the expected call. {reason}")

    def differences(self, sent: Parsed) -> list[str]:
        """Say how each argument that the case names differs from what was sent."""
        if not self._named:
            return []
        try:  # A case that leaves a required argument free takes it from the model.
            wanted = self._whole or parse(self._pipeline, sent.written | self._named)
        except Exception as error:
            if why_refused(error) == self._doubt:  # So the free arguments make no difference.
                raise self._refusal(error) from None
            return [f"With the other arguments sent, {self._refusal(error)}"]
        found = []
        for key, value in self._named.items():
            if self._is_equal(key, wanted, sent):
                continue
            got = quoted(sent.written[key]) if key in sent.written else "nothing"
            how = "differs" if self._secrets else f"wanted {quoted(value)}, got {got}"
            found.append(f"{key}: {how}.")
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
