"""Pausing a call for approval in LangGraph.

A resume replays the whole task that was interrupted, and hands out answers in the order of asking.
So a call may pause only if it is all that its task does, and a replay must know what the call has
done so far. That is kept in notes, among the pending writes of the task's checkpoint.

LangGraph's public way to keep a note is a subtask, and tasks that wait for theirs can take all its
threads. It has none to tell what a task holds. So its runner is used, and where that cannot be
read, no call pauses.
"""

import functools
import uuid
import weakref
from typing import Any, NamedTuple

from fntools._concurrency.waiting import Waiter
from fntools._records import ConfirmationRequest, ToolCall, ToolResult
from fntools._registry.dispatch import Route
from fntools._run.confirm import Decision, not_asked
from fntools._tool.settings import Attachment
from fntools.errors import ToolError
from fntools.integrations._hosted import as_data, request_to_pause_for

_CANNOT_PAUSE = "a call can wait for that only alone in its task, in a graph with a checkpointer"
_ONE_CALL = "a task that pauses for approval makes only one call, once"
_NOTES = "fntools_notes"

_claimed = weakref.WeakValueDictionary[int, Any]()
"""The tasks that have made a call, by id. A replay would repeat it, so no later one may pause."""
_asking = weakref.WeakValueDictionary[int, Any]()
"""Those whose call needs an answer. Only a replay can read the note that says so."""


class _Task(NamedTuple):
    """A task of a graph that can be resumed."""

    running: Any
    loops: list[Any]
    """The loop that runs its graph, and then those of the graphs around that."""
    is_alone: bool
    """Whether it was given only the call in hand."""

    def note(self, call_id: str | None, step: str, value: Any = True) -> None:
        """Keep a note for the replays. A checkpointer never replaces one, so each has its id."""
        loop, task_id = self.loops[0], self.running.id
        where = {"checkpoint_ns": "", **loop.config["configurable"]}
        where["checkpoint_id"] = loop.checkpoint["id"]
        writes = [(_NOTES, {"task": task_id, "call_id": call_id, step: value})]
        note_id = str(uuid.uuid5(uuid.UUID(task_id), step))
        # Not `loop.put_writes`, which can lose one of the writes that two threads make at once.
        loop.submit(loop.checkpointer_put_writes, {"configurable": where}, writes, note_id)

    async def read_notes(self, waiter: Waiter, call_id: str | None) -> dict[str, Any]:
        """Merge this task's notes with those on this call from before an `update_state`."""
        found = []
        for loop in self.loops:
            for writes in await _writes_before_updates(waiter, loop):
                # The update has voided their ids, so a bare answer could be meant for any of them.
                is_unclear = len(_interrupts(writes)) > 1
                earlier = _as_notes(writes, call_id, is_unclear)
                found += [note for note in earlier if note["call_id"] == call_id]
        current = _as_notes(self.loops[0].checkpoint_pending_writes, call_id, is_unclear=False)
        found += [note for note in current if note["task"] == self.running.id]
        return {step: value for note in found for step, value in note.items()}

    def claim(self) -> bool:
        """Tell whether this is the first call that the task makes."""
        is_first = id(self.running) not in _claimed
        _claimed[id(self.running)] = self.running
        return is_first


async def ask_by_interrupt(config: Any, is_within_call: bool, route: Route) -> None:
    """Bind `route` to a person's answer if it needs one. Until there is one, this raises."""
    invocation, call_id = route.invocation, route.invocation.call.id
    task = None if is_within_call else _resumable_task(config, call_id)
    notes = {} if task is None else await task.read_notes(invocation.waiter, call_id)
    is_for_other_call = notes.get("call_id", call_id) != call_id
    if task is None or is_for_other_call or not task.claim() or not task.is_alone:
        if task is not None and ("asked" in notes or id(task.running) in _asking):
            invocation.decision = Decision(True, None, _ONE_CALL)
        elif await request_to_pause_for(route) is not None:
            invocation.decision = not_asked(_CANNOT_PAUSE)
        return
    from langgraph.types import interrupt

    kept = notes.get("answered") or notes.get("pending")
    shown = ConfirmationRequest(kept[0], kept[1], call_id) if kept else None
    if shown is None and "asked" in notes:  # Its interrupt was swallowed or lost.
        request = route.parse_to_request()
    else:
        request = shown or await request_to_pause_for(route)
    if request is None:
        return
    _asking[id(task.running)] = task.running
    task.note(call_id, "asked")
    given = interrupt(as_data(request))
    if notes.get("is_unclear") and "answered" not in notes:
        shown = None
    # A denial is final: after an update, an answer to the task's later question would come here.
    answer = notes.get("denied", given if isinstance(given, bool | str) else False)
    route.decide(answer, shown)
    if shown is None:  # The answer may be meant for something else, so it approves nothing.
        return
    task.note(call_id, "answered", kept)  # The task's next interrupt replaces this one.
    if "begun" in notes:
        route.result = _earlier_result(route, shown, notes.get("text"))
    elif answer is True:
        task.note(call_id, "begun")
        route.observers += (Attachment(functools.partial(_note_text, task)),)
    else:
        task.note(call_id, "denied", answer)


def _note_text(task: _Task, call: ToolCall, result: ToolResult) -> None:
    """Keep a result that is all text, for a replay."""
    if not (result.is_error or result.images or is_hosts_own_output(result.value)):
        task.note(call.id, "text", result.text)


def _earlier_result(route: Route, shown: ConfirmationRequest, text: str | None) -> ToolResult:
    """Answer the replay of a call that has spent its approval."""
    if text is not None and route.parse_to_request() == shown:
        return ToolResult(text, text, shown.name, shown.call_id)
    message = f'"{shown.name}" was begun earlier, and may have taken effect. It is not repeated.'
    return route.refusal(ToolError(message))


def _as_notes(writes: list[Any], call_id: str | None, is_unclear: bool) -> list[dict[str, Any]]:
    """Find the notes among `writes`. An interrupt that shows this call counts as one."""
    notes = [value for _, channel, value in writes if channel == _NOTES]
    for task_id, value in _interrupts(writes):
        match value:
            case {"name": name, "arguments": arguments, "call_id": id_} if id_ == call_id:
                shown = {"pending": [name, arguments], "is_unclear": is_unclear}
                notes.append({"task": task_id, "call_id": call_id, **shown})
    return notes


def _interrupts(writes: list[Any]) -> list[tuple[str, Any]]:
    """List the values that tasks were last interrupted with, each with its task's id."""
    found = []
    for task_id, channel, written in writes:
        if channel == "__interrupt__":
            found += [(task_id, each.value) for each in written]
    return found


async def _writes_before_updates(waiter: Waiter, loop: Any) -> list[list[Any]]:
    """Fetch the writes of each checkpoint that an update or a fork has replaced, oldest first."""
    writes: list[list[Any]] = []
    metadata, parent = loop.checkpoint_metadata, loop.prev_checkpoint_config
    while parent and metadata.get("source") in ("update", "fork"):
        if waiter.blocks:
            saved = loop.checkpointer.get_tuple(parent)
        else:
            saved = await loop.checkpointer.aget_tuple(parent)
        if saved is None:  # It has been pruned.
            break
        writes.insert(0, saved.pending_writes)
        metadata, parent = saved.metadata, saved.parent_config
    return writes


def _resumable_task(config: Any, call_id: str | None) -> _Task | None:
    """Find the running task, if its graph has a checkpointer."""
    try:
        task, loop = _task_and_loop(config)
        loops, is_alone = [loop], _call_ids(task) == [call_id]
        while loops[-1].is_nested:
            outer_task, outer_loop = _task_and_loop(loops[-1].config)
            loops.append(outer_loop)
            if len(_call_ids(outer_task)) > 1:  # Its other calls would be replayed.
                is_alone = False
        return _Task(task, loops, is_alone) if loop.checkpointer else None
    except (ImportError, LookupError, AttributeError):  # It is no graph, or none that we can read.
        return None


def _task_and_loop(config: Any) -> tuple[Any, Any]:
    """Find the task that `config` was made for, and the loop that runs its graph."""
    start_subtask = config["configurable"]["__pregel_call"]
    task_reference = start_subtask.args[0]
    return task_reference(), start_subtask.keywords["schedule_task"].__self__


def _call_ids(task: Any) -> list[str | None]:
    """List the calls that `task` was given, if it is a `ToolNode` or was sent just one."""
    from langchain_core.runnables import RunnableBinding
    from langgraph.prebuilt import ToolNode

    node = getattr(task.proc, "steps", [task.proc])[0]
    while isinstance(node, RunnableBinding):
        node = node.bound
    if isinstance(node, ToolNode):
        calls, _ = node._parse_input(task.input)
        return [each["id"] for each in calls]
    match task.input:
        # The last is the one argument of a `langgraph.func.task`.
        case {"id": id_, "args": _} | [{"id": id_, "args": _}] | [[{"id": id_, "args": _}], {}]:
            return [id_]
    return []


def is_hosts_own_output(value: Any) -> bool:
    """Tell whether `value` is a `Command`, a `ToolMessage`, or a list of those."""
    from langchain_core.messages.tool import ToolOutputMixin

    if isinstance(value, list) and value:
        return all(isinstance(item, ToolOutputMixin) for item in value)
    return isinstance(value, ToolOutputMixin)
