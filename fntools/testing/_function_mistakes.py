"""The mistakes in a tool's function: in its annotations and its docstring."""

from __future__ import annotations

import contextlib
import inspect
import re
from collections import abc
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from fntools._define.signature.docstrings import read_docstring
from fntools._define.signature.hidden import UNIONS, is_alias
from fntools._define.signature.reader import innermost, layers
from fntools._define.signature.scope import Scope
from fntools._define.types.annotations import alias_value, split_metadata
from fntools._define.types.fields import object_record
from fntools._schema.places import Place
from fntools._schema.walk import ANNOTATIONS, KEYWORDS, Schema, declared
from fntools._stringify.objects import has_no_text
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools._support.text import did_you_mean
from fntools._tool.derivation import last_function
from fntools._tool.pipeline import Pipeline
from fntools.errors import DefinitionError
from fntools.testing._findings import Mistakes
from fntools.testing._schema_mistakes import SIMPLE_RULES

_DEMANDS = (KEYWORDS - ANNOTATIONS - {"anyOf"}) | {"$ref", "$dynamicRef", "required", *SIMPLE_RULES}
_LABEL = re.compile(r"(?m)^[ *-]*([A-Z][a-z]+|[A-Z]{5,}|NOTE|TODO|TIP|NB):")
"""What starts a remark, as "Default: 5" or "IMPORTANT: …" do, and "URL: …" does not."""
_MAX_DEPTH = 6
"""How far a return annotation is followed, as an alias may hold itself."""


def function_mistakes(pipeline: Pipeline) -> Mistakes:
    yield from _untyped(pipeline)
    yield from _stale_entries(pipeline)
    yield from _without_text(pipeline)


def _untyped(pipeline: Pipeline) -> Mistakes:
    advice = 'Annotate it, with Any if that is meant. In a given schema, give it a "type".'
    for key, place in Place.root_of(pipeline.plan.contract.advertised).properties().items():
        if all(map(_takes_anything, place.schemas)) and not _is_annotated(pipeline, key):
            yield "untyped", place.path, f"It takes anything, so the model must guess. {advice}"


def _takes_anything(schema: Schema | bool) -> bool:
    if isinstance(schema, bool):
        return schema
    return _DEMANDS.isdisjoint(schema) and any(map(_takes_anything, schema.get("anyOf", [True])))


def _is_annotated(pipeline: Pipeline, key: str) -> bool:
    """Tell whether Python gives this argument a type. If it takes anything, that is then meant."""
    plan, signature = pipeline.plan, pipeline.definition.signature
    if key not in plan.contract.shape.schema.get("properties", ()):
        return False  # Only a given schema has it.
    if plan.by_name:
        written = signature_of(signature.function).parameters.get(plan.names.get(key, key))
        if written is not None:
            annotation = split_metadata(written.annotation, signature.scope())[0]
            is_object = annotation is object or object in get_args(annotation)
            return annotation is not NO_DEFAULT and not is_object
    return True


def _stale_entries(pipeline: Pipeline) -> Mistakes:
    signature = pipeline.definition.signature
    wrappers = list(layers(signature.function))
    takes_any_keyword = any(each.kind == "**" for each in signature.parameters)
    if takes_any_keyword or any(map(inspect.isclass, wrappers)):
        return
    functions = list(filter(inspect.isfunction, wrappers))
    known = _names_of(pipeline, functions)
    entries: dict[str, str] = {}
    labels = []
    for function in functions:  # Not a docstring that is inherited, or is an object's class's.
        entries |= read_docstring(function.__doc__, known).parameters
        labels += _LABEL.findall(function.__doc__ or "")
    for name in entries:
        is_remark = name in labels and name.lower() not in known
        # "options.depth" is a part of a parameter.
        if name.isidentifier() and name not in known and not is_remark:
            hint = did_you_mean(name, known)
            problem = f"The docstring describes it, and there is no such parameter{hint}."
            yield "stale-doc", name, f"{problem} Rename or remove that entry."


def _names_of(pipeline: Pipeline, functions: list[Any]) -> list[str]:
    """List all that a docstring may rightly describe, whoever gives its value."""
    signature = pipeline.definition.signature
    names = [*declared(pipeline.plan.contract.advertised), *signature.already_filled]
    names += pipeline.definition.bindings.bound_arguments
    for function in functions:
        names += signature_of(function, follow_wrapped=False).parameters
    for parameter in signature.parameters:
        names.append(parameter.name)
        record = object_record(parameter.annotation, signature.scope())
        if record is not None and not pipeline.plan.by_name:
            names += [field.name for field in record.fields]
    return names


def _without_text(pipeline: Pipeline) -> Mistakes:
    if pipeline.definition.stringify is not None:
        return
    function = last_function(pipeline.definition)
    classes: list[type] = []
    with contextlib.suppress(ValueError, TypeError, DefinitionError):  # It cannot be read.
        returned = (
            function if inspect.isclass(function) else signature_of(function).return_annotation
        )
        if returned is not NO_DEFAULT:
            classes += _classes_in(returned, Scope(innermost(function), {}), _MAX_DEPTH)
    for cls in dict.fromkeys(classes):
        if not _stands_for_others(cls) and has_no_text(cls):
            problem = (
                f"It returns {cls.__name__}, which has no text, so the model gets only a note."
            )
            advice = "Return a record such as a dataclass, or give the class a __str__."
            yield "no-text", "", f"{problem} {advice}"


def _classes_in(annotation: Any, scope: Scope, depth: int) -> Iterator[type]:
    """Yield the classes of the objects that are written for a value with this annotation."""
    if depth == 0:
        return
    annotation = split_metadata(annotation, scope)[0]
    origin, members = get_origin(annotation) or annotation, get_args(annotation)
    if is_alias(origin):
        yield from _classes_in(*alias_value(annotation, scope), depth - 1)
        return
    if origin not in UNIONS:
        if not isinstance(origin, type):
            return
        if issubclass(origin, abc.Awaitable | abc.Mapping):
            members = members[-1:]
        elif issubclass(origin, abc.Generator | abc.AsyncGenerator):
            members = members[:1]
        elif origin is type or not _is_standard_container(origin):
            yield origin
            return
    for member in members:
        yield from _classes_in(member, scope, depth - 1)


def _is_standard_container(cls: type) -> bool:
    is_standard = cls.__module__ in ("builtins", "collections", "collections.abc")
    return is_standard and issubclass(cls, abc.Iterable | abc.AsyncIterable)


def _stands_for_others(cls: type) -> bool:
    """Tell whether `cls` says nothing of the class that the object will have."""
    is_protocol = getattr(cls, "_is_protocol", False)
    return is_protocol or cls is object or cls.__module__ in ("typing", "numbers")
