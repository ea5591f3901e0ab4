"""Tools in class bodies: binding the instance, and giving each instance a cache of its own."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from fntools._define.binding.calling import as_method
from fntools._run.instance_caches import InstanceCaches
from fntools._tool.pipeline import Pipeline


class Method:
    """A tool that was written in a class body, as its instances see it."""

    def __init__(self, pipeline: Pipeline, receiver: str) -> None:
        self._pipeline = pipeline
        self._receiver = receiver
        self._caches = InstanceCaches(pipeline.recipe.options.cache_ttl)

    @classmethod
    def of(cls, pipeline: Pipeline, owner: type) -> Method | None:
        blueprint = pipeline.recipe.blueprint
        if blueprint.receiver() is None:  # Its first parameter may have another name than self.
            found = None if blueprint.bound else as_method(blueprint, owner)
            if found is None:
                return None
            blueprint, pipeline = found, Pipeline(replace(pipeline.recipe, blueprint=found))
        receiver = blueprint.receiver()
        return cls(pipeline, receiver) if receiver and receiver not in blueprint.bound else None

    def bound_to(self, instance: object) -> Pipeline:
        recipe = self._pipeline.recipe
        blueprint = replace(
            recipe.blueprint, bound={**recipe.blueprint.bound, self._receiver: instance}
        )
        cache = self._caches.of(instance) if recipe.options.cacheable else None
        pipeline = Pipeline(replace(recipe, blueprint=blueprint), self._pipeline.plan, cache)
        pipeline.identity = self, id(instance)  # As with methods, `a.tool == a.tool`.
        return pipeline


class OfClass:
    """`@tool` over `@classmethod`: the class is the instance that the tool is bound to."""

    def __init__(self, tool: Any) -> None:
        self._tool = tool

    def __get__(self, instance: object, owner: type) -> Any:
        return self._tool.__get__(owner)
