"""Tools in class bodies: compiled once for the class, and bound to an instance on each access."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from fntools._define.signature.reader import as_method
from fntools._run.cache.instances import InstanceCaches
from fntools._tool.compiling import compile_pipeline
from fntools._tool.pipeline import Pipeline
from fntools._tool.plain_calls import python_attributes


class Method:
    """A tool that was written in a class body, as its instances see it."""

    def __init__(self, pipeline: Pipeline, receiver: str) -> None:
        self._pipeline = pipeline
        self._receiver = receiver
        self._caches = InstanceCaches(pipeline.options.cache_ttl)
        self.attributes = python_attributes(self._bind(None).definition, pipeline.plan)
        """The `python_attributes` of the bound tool, which are the same for every instance."""

    @classmethod
    def of(cls, pipeline: Pipeline, owner: type) -> Method | None:
        """Make the method, or give None if the tool is a mere attribute of `owner`."""
        definition = pipeline.definition
        bound = definition.bindings.bound_hidden
        if definition.signature.receiver() is None:  # Its first parameter may not be named self.
            signature = None if bound else as_method(definition.signature, owner)
            if signature is None:
                return None
            pipeline = compile_pipeline(replace(definition, signature=signature))
        receiver = pipeline.definition.signature.receiver()
        if receiver is None or receiver in bound:
            return None
        return cls(pipeline, receiver)

    def bound_to(self, instance: object) -> Pipeline:
        """Give the pipeline for `instance`, with the cache that belongs to it."""
        pipeline = self._bind(instance)
        if pipeline.cache is None:
            return pipeline
        return replace(pipeline, cache=self._caches.of(instance))

    def _bind(self, instance: object) -> Pipeline:
        identity = self, id(instance)  # As with Python's methods, `a.tool == a.tool`.
        return self._pipeline.with_hidden(self._receiver, instance, identity)


class ClassMethod:
    """`@tool` over `@classmethod`: the class is the instance that the tool is bound to."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def __get__(self, instance: object, owner: type) -> Any:
        return self._tool.__get__(owner)
