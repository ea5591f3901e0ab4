"""Compiling each type once, and the `$defs` of those that are recursive, or large and shared."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import islice

import msgspec
from msgspec.structs import replace

from fntools._define.types.annotations import Unsendable
from fntools._schema.shape import UNBOUNDED, Shape
from fntools._schema.walk import Schema, descend, transform

_MAX_REPEATED = 200
"""How many subschemas a type may have and still be spelt out each time that it is used."""


class Definitions(msgspec.Struct):
    """The types of one tool that have been compiled, or are being compiled."""

    _schemas: dict[str, Schema] = {}
    _done: dict[Hashable, Shape] = {}
    _open: dict[Hashable, Callable[[], Shape]] = {}
    _unsendable: dict[Hashable, str] = {}
    _has_shared: bool = False

    def root(self, schema: Schema) -> Schema:
        """Spell `schema` out if it is a reference, and add the definitions that it needs."""
        schema = {**self._schemas.get(_name_in(schema), {}), **schema}
        schema.pop("$ref", None)
        if not self._schemas:
            return schema
        needed, unread = set(), [schema]
        while unread:
            for name in map(_name_in, descend(unread.pop())):
                if name in self._schemas and name not in needed:
                    needed.add(name)
                    unread.append(self._schemas[name])
        if needed:
            schema["$defs"] = {name: each for name, each in self._schemas.items() if name in needed}
        return schema

    def adopt(self, schema: Schema) -> Schema:
        """Take over the `$defs` of a schema that another library wrote, and give the rest of it."""
        theirs = schema.get("$defs", {})
        references = {name: self._define(name, {}) for name in theirs}
        rest = transform(schema, lambda node: node | references.get(_name_in(node), {}))
        for name, definition in rest.pop("$defs", {}).items():
            self._schemas[_name_in(references[name])] = definition
        return rest

    def unnamed(self, key: Hashable, compile_type: Callable[[], Shape]) -> Shape:
        """Compile a type once, whose only way to hold itself is through a named one."""
        if key in self._done:
            return self._reuse(key, "Shared")
        return self._compile(key, compile_type)

    def named(self, key: Hashable, name: str, compile_type: Callable[[], Shape]) -> Shape:
        """Compile a class or an alias once. Where it is met inside itself, it is a reference."""
        if key in self._open:
            return self._open[key]()
        if key in self._done:
            return self._reuse(key, name)
        reference: Schema = {}

        def refer() -> Shape:
            if not reference:
                reference.update(self._define(name, {}))
            return Shape(reference, msgspec.Raw, lambda raw: decode(raw), UNBOUNDED)

        self._open[key], done_before = refer, len(self._done)
        try:
            shape = self._compile(key, compile_type)
        except Unsendable:
            if reference:  # What was compiled inside it may refer to it.
                self._done = dict(islice(self._done.items(), done_before))
            raise
        finally:
            del self._open[key]
        if reference:
            decode = shape.decoder()  # For the references, which were made before there was one.
            self._schemas[_name_in(reference)] = shape.schema
            shape = self._done[key] = replace(shape, schema=reference)
        # Once types are shared, spelling out even the first use would grow with the depth squared.
        return self._reuse(key, name) if self._has_shared else shape

    def _compile(self, key: Hashable, compile_type: Callable[[], Shape]) -> Shape:
        if key in self._unsendable:
            raise Unsendable(self._unsendable[key])
        try:
            self._done[key] = compile_type()
        except Unsendable as error:
            self._unsendable[key] = str(error)
            raise
        return self._done[key]

    def _reuse(self, key: Hashable, name: str) -> Shape:
        """Give a compiled type again, as a reference if it is large.

        Types that each use the next one twice would otherwise double the schema with each level.
        """
        shape = self._done[key]
        size = len(list(islice(descend(shape.schema), _MAX_REPEATED + 1)))
        if size > _MAX_REPEATED:
            self._has_shared = True
            reference = self._define(name, shape.schema)
            if "type" in shape.schema:  # It decides which constraints apply.
                reference["type"] = shape.schema["type"]
            self._done[key] = Shape(reference, msgspec.Raw, shape.decoder(), UNBOUNDED)
        return self._done[key]

    def _define(self, name: str, schema: Schema) -> Schema:
        """Put `schema` in `$defs` under a name that is still free, and give a reference to it."""
        if name in self._schemas:
            name = f"{name}{len(self._schemas) + 1}"
        self._schemas[name] = schema
        return {"$ref": f"#/$defs/{name}"}


def _name_in(reference: Schema) -> str:
    return str(reference.get("$ref", "")).rpartition("/")[2]
