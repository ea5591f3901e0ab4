"""Choosing a definition's plan: arguments by name, or the whole input as one value."""

from typing import get_origin

from fntools._define.binding.input_definition import InputDefinition
from fntools._define.binding.named import named_plan
from fntools._define.binding.plan import Plan
from fntools._define.signature.docstrings import read_class_docstring
from fntools._define.signature.reader import Parameter
from fntools._define.types.annotations import split_metadata
from fntools._define.types.fields import object_record
from fntools._schema.walk import declared
from fntools._support.compat import NO_DEFAULT


def make_plan(definition: InputDefinition) -> Plan:
    """Compile the schema of a tool, and the way from its input to its function."""
    scope = definition.signature.scope()
    visible = [each for each in definition.signature.parameters if each.role == "argument"]
    # A wrapped schema has no keys of its own that could be matched to names.
    if definition.style != "named" or (definition.wrapped and visible) or _sole_record(definition):
        from fntools._define.binding.whole import whole_plan

        plan = whole_plan(definition, visible, scope)
    else:
        plan = named_plan(definition, [each for each in visible if each.kind != "*"], scope)
    if not definition.descriptions:
        return plan
    from fntools._define.binding.descriptions import with_descriptions

    return with_descriptions(plan, definition.descriptions)


def _sole_record(definition: InputDefinition) -> Parameter | None:
    """Find the lone record parameter whose fields are the tool's arguments, if any."""
    signature = definition.signature
    visible = [
        each for each in signature.parameters if each.role == "argument" and each.kind != "*"
    ]
    if len(visible) != 1:
        return None
    (sole,) = visible
    if sole.kind == "**" or sole.default is not NO_DEFAULT:
        return None
    if definition.user_schema and sole.name in declared(definition.user_schema):
        return None
    return sole if object_record(sole.annotation, signature.scope()) else None


def record_docstring(definition: InputDefinition) -> str:
    """Read the description of the lone record parameter, for a function that has none."""
    sole = _sole_record(definition)
    if sole is None:
        return ""
    record = split_metadata(sole.annotation, definition.signature.scope())[0]
    return read_class_docstring(get_origin(record) or record).description
