"""The JSON Schema of what a function returns."""

from __future__ import annotations

from typing import Any

from fntools._define.signature.reader import innermost
from fntools._define.signature.scope import Scope
from fntools._define.types.compiler import Compiler
from fntools._schema.walk import Schema
from fntools._support.compat import NO_DEFAULT, signature_of
from fntools.errors import DefinitionError


def output_schema_of(annotation: Any, function: Any) -> Schema:
    """Describe the JSON text of a value of `function`. True stands for its return annotation."""
    if annotation is True:
        annotation = signature_of(function).return_annotation
        if annotation is NO_DEFAULT:
            raise DefinitionError("output_schema=True needs a return annotation. Or give a type.")
    compiler = Compiler({})
    return compiler.root(compiler.shape(annotation, Scope(innermost(function), {}))).schema
