"""What servers and frameworks share: a context for each call, and the order of their calls.

A host has a context of its own for a call, which knows the user. A parameter may ask for that
object by its class, and the option `context` may make any hidden values from it.
"""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias

from fntools._concurrency.threads import new_future
from fntools._concurrency.turns import Overlap, Place, TurnQueue
from fntools._concurrency.waiting import call_user_function
from fntools._records import Context
from fntools._registry.dispatch import Dispatcher, Route
from fntools._run.failures import as_masked_error
from fntools._tool.pipeline import Pipeline
from fntools._tool.settings import Settings
from fntools.errors import DefinitionError

ContextOption: TypeAlias = Context | Callable[[Any], Context | Awaitable[Context]] | None
"""Hidden values, or a function that makes them from the host's context."""

HostObjects: TypeAlias = Mapping[type, Any]
"""What a host has for a call, by class. A `context` function gets the first."""

_queues = weakref.WeakValueDictionary[Hashable, TurnQueue]()
"""The queue of each turn that has a call under way."""
_finding_queue = threading.Lock()


@contextlib.asynccontextmanager
async def taking_turn(
    route: Route, turn: Hashable, context: ContextOption, objects: HostObjects
) -> AsyncIterator[None]:
    """Give a call its context, and then hold its turn among the calls with the same `turn`.

    The call has its place from its arrival, however long its context takes. A `per_call` in that
    context can change what it overlaps, so until then it holds a place of each kind it may need.
    """
    queue = TurnQueue()
    if turn is not None:
        with _finding_queue:
            queue = _queues.setdefault(turn, queue)
    ready = {overlap: new_future() for overlap in _possible_overlaps(route)}
    places = [Place(each, functools.partial(ready[each].set_result, None)) for each in ready]
    try:
        for place in places:
            queue.join(place)
        await _give_context(route, context, objects)
        route.read_hidden_values()
        overlap = route.overlap()
        if overlap not in ready:  # A sub-agent's tools have changed meanwhile.
            overlap = places[0].overlap
        for place in places:
            if place.overlap != overlap:
                queue.leave(place)
        if not ready[overlap].done():
            await route.invocation.waiter.wait(ready[overlap])
        yield
    finally:
        for place in places:
            queue.leave(place)


def _possible_overlaps(route: Route) -> list[Overlap]:
    """List, from the strictest, what a call may overlap once it has its context."""
    overlap, pipeline = route.overlap(), route.pipeline
    if overlap == "alone" or pipeline is None:
        return [overlap]
    depends_on_context = pipeline.options.sequential is None and (pipeline.hidden or pipeline.agent)
    if depends_on_context or pipeline.inner_tools:
        return ["in turn", "reader", "free"]
    return [overlap]


def check_context(
    dispatcher: Dispatcher, context: ContextOption, host_classes: Iterable[type]
) -> None:
    """Raise if it is known before any call that a hidden value will be missing."""
    if not isinstance(context, Mapping | None):
        if not callable(context):
            raise DefinitionError(
                "context must map the names of hidden parameters to values, or be a function "
                "that makes such a mapping from the host's own context."
            )
        return
    placeholders = dict.fromkeys(host_classes)
    for entry in dispatcher.index.entries():
        of_host = _asked_for(entry.pipeline, placeholders)
        entry.pipeline.hidden_values(_layered(entry.settings.context(), of_host, context))


async def _give_context(route: Route, context: ContextOption, objects: HostObjects) -> None:
    """Lay the host's objects over the registry's context, and `context` over both.

    If `context` raises, that is the call's result. No hook runs then, since it would take the
    registry's values for the user's.
    """
    invocation, pipeline = route.invocation, route.pipeline
    if not isinstance(context, Mapping | None):
        try:
            hosts_own = next(iter(objects.values()))
            made = await call_user_function(invocation.waiter, context, hosts_own, may_block=True)
        except Exception as error:
            _fail(route, error)
            return
        if not isinstance(made, Mapping):
            raise DefinitionError(
                f"The context function gave a {type(made).__name__}. It must give a mapping from "
                'the names of hidden parameters to values, such as {"user": ...}.'
            )
        context = made
    of_host = {} if pipeline is None else _asked_for(pipeline, objects)
    invocation.context = _layered(invocation.context, of_host or None, context)


def _fail(route: Route, error: Exception) -> None:
    """End the call as if its function had raised `error`."""
    call = route.invocation.call
    if route.pipeline is None:
        route.result = route.refusal(as_masked_error(error, call.name, "mask", outcome=""))
    else:
        route.result = route.pipeline.error_result(error, call.id, (), running=True)


def _asked_for(pipeline: Pipeline, objects: HostObjects) -> dict[str, Any]:
    """Find the hidden parameters that are annotated with the class of one of `objects`."""
    values = {}
    for parameter in pipeline.hidden:
        for kind, value in objects.items():
            if parameter.framework_class in kind.__mro__:  # A TypedDict refuses `issubclass`.
                values[parameter.name] = value
    return values


def _layered(*contexts: Context | None) -> Context | None:
    return Settings(tuple(each for each in contexts if each is not None)).context()
