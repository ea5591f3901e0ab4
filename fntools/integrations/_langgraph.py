"""Pausing a call for approval in LangGraph.

A resume replays the whole task that was interrupted, and hands out answers in the order of asking.
So a call may pause only if it is all that its task does. LangGraph has no public way to tell that,
or what a task asked before, so both are read from its runner. Where that fails, no call pauses.
"""

import weakref
from typing import Any, NamedTuple

from fntools._records import ConfirmationRequest
from fntools._registry.dispatch import Route
from fntools._run.confirm import not_asked
from fntools.integrations._hosted import as_data, request_to_pause_for

_CANNOT_PAUSE = "a call can wait for that only alone in its task, in a graph with a checkpointer"

_begun = weakref.WeakValueDictionary[int, Any]()
"""The tasks that have made their call, by id. A retry would be a second call to replay."""


class _Task(NamedTuple):
    """A task of a graph that can be resumed, and that makes only one call."""

    interrupts: list[Any]
    """The values that it was last interrupted with, if this is a replay."""


async def ask_by_interrupt(config: Any, is_within_call: bool, route: Route) -> None:
    """Bind `route` to a person's answer if it needs one. Until there is one, this raises."""
    call_id = route.invocation.call.id
    task = None if is_within_call else _lone_task(config, call_id)
    if task is None:
        if await request_to_pause_for(route) is not None:
            route.invocation.decision = not_asked(_CANNOT_PAUSE)
        return
    from langgraph.types import interrupt

    shown = _request_shown(task, call_id)
    request = shown or await request_to_pause_for(route)
    if request is not None:
        answer = interrupt(as_data(request))
        # If nothing was shown, the answer was meant for something else, and approves nothing.
        route.decide(answer if isinstance(answer, bool | str) else False, shown)


def _lone_task(config: Any, call_id: str | None) -> _Task | None:
    """Find the running task, if it is a `ToolNode` that was given only this call."""
    try:
        task, loop = _task_and_loop(config)
        if not loop.checkpointer or _call_ids(task) != [call_id] or id(task) in _begun:
            return None
        if _is_beside_outer_calls(loop):
            return None
        _begun[id(task)] = task
        interrupts = []
        for task_id, channel, written in list(loop.checkpoint_pending_writes):
            if task_id == task.id and channel == "__interrupt__":
                interrupts += [each.value for each in written]
    except (ImportError, LookupError, AttributeError):  # It is no graph, or none that we can read.
        return None
    return _Task(interrupts)


def _task_and_loop(config: Any) -> tuple[Any, Any]:
    """Find the task that `config` was made for, and the loop that runs its graph."""
    start_subtask = config["configurable"]["__pregel_call"]
    task_reference = start_subtask.args[0]
    return task_reference(), start_subtask.keywords["schedule_task"].__self__


def _call_ids(task: Any) -> list[str | None]:
    """List the calls that `task` makes, if it is a `ToolNode`."""
    from langgraph.prebuilt import ToolNode

    node = getattr(task.proc, "steps", [task.proc])[0]
    if not isinstance(node, ToolNode):
        return []
    calls, _ = node._parse_input(task.input)
    return [each["id"] for each in calls]


def _is_beside_outer_calls(loop: Any) -> bool:
    """Tell whether the graph runs in a tool whose task has other calls, which would be replayed."""
    while loop.is_nested:
        task, loop = _task_and_loop(loop.config)
        if len(_call_ids(task)) > 1:
            return True
    return False


def _request_shown(task: _Task, call_id: str | None) -> ConfirmationRequest | None:
    for value in task.interrupts:
        match value:
            case {"name": name, "arguments": arguments, "call_id": id_} if id_ == call_id:
                return ConfirmationRequest(name, arguments, call_id)
    return None
