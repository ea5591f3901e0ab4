"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

from fntools._records import Event, Image, ToolCall, ToolResult
from fntools._tool.function_tool import FunctionTool
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers import _dialects, _echo, openai
from fntools.providers._content import Parts, contents, prompt_blocks
from fntools.providers._content import user_message as user_message
from fntools.providers._deltas import BaseFolder, append_text, text_events
from fntools.providers._export import Exported, export
from fntools.providers._protocol import FindTool, Request, Sdk, StreamError
from fntools.providers._reply import (
    INCOMPLETE,
    Data,
    Reply,
    as_data,
    field,
    new_reply,
    reads,
    visible_text,
    without_none,
)

__all__ = ["definitions", "messages", "read"]

_WAITING = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "apply_patch_call",
    "shell_call",
    "local_shell_call",
    "mcp_approval_request",
)
"""The items that the application must answer, unless the server has."""
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_TEXTS = ("response.output_text.delta", "response.refusal.delta")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_ARGUMENTS = {
    "response.function_call_arguments.delta": "arguments",
    "response.custom_tool_call_input.delta": "input",
}


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a request. `strict` asks for strict mode.

    Raises:
        DefinitionError: If two tools have one name, a schema cannot be expressed, or a tool's
            `provider_options` cannot be used.
    """
    exported = export(tools, _dialects.OPENAI_RESPONSES, _dialects.OPENAI_STRICT, strict)
    return list(map(_definition, exported))


def _definition(each: Exported) -> Data:
    if _is_free_form(each.tool):
        return each.described()
    if each.options.get("type", "function") != "function":
        raise DefinitionError(
            f"Tool {each.tool.name!r} cannot have the type {each.options['type']!r} for "
            '"openai-responses". A free-form tool is a FunctionTool.text with the type "custom".'
        )
    # `strict` is always sent: without it, the server would make the schema strict by itself.
    return {"type": "function", **each.described(parameters=each.schema, strict=each.strict)}


def _is_free_form(tool: FunctionTool | None) -> bool:
    if tool is None or not tool._pipeline.plan.contract.takes_text:
        return False
    return tool.provider_options.get("openai-responses", {}).get("type") == "custom"


def read(response: Any) -> Reply:
    """Read `response`, which is a `Response` or the same as a dict.

    Free-form calls are among the `unanswered`, as only a registry can tell which are its own.

    Raises:
        DefinitionError: If it is something else.
    """
    return read_with_tools(response, find_tool=lambda _: None)


@reads("openai-responses", "output")
def read_with_tools(response: Any, find_tool: FindTool) -> Reply:
    items = response["output"]
    waiting = _waiting(items)
    own = [item for item in waiting if _is_own_call(item, find_tool)]
    unanswered = [item for item in waiting if not _is_own_call(item, find_tool)]
    _echo.assign_unique_ids(own, "call_id")
    calls = list(map(_read_call, own))
    parts = _parts(items, "message", "content")
    refusal = "".join(part.get("refusal") or "" for part in parts)
    thoughts = _parts(items, "reasoning", "summary", "content")
    error = response.get("error") or {}
    stopped = _abnormal_end(response, own)
    if refusal and not stopped:
        stopped = "refusal"
    return new_reply(
        calls,
        _echoed(items),
        visible_text(parts) or refusal or error.get("message", ""),
        stopped,
        paused=not waiting and _is_silent_about_a_program(items),
        usage=openai.usage_in(response, "input_tokens", "output_tokens"),
        unanswered=unanswered,
        reasoning="".join(part.get("text") or "" for part in thoughts),
    )


def _is_silent_about_a_program(items: list[Data]) -> bool:
    """Tell whether the model has yet to say what came of the last program that it ran."""
    for item in reversed(items):
        if item["type"].startswith(("message", "program")):
            return bool(item["type"] != "message")
    return False


def _parts(items: list[Data], kind: str, *keys: str) -> list[Data]:
    """Give the parts that the items of this `kind` have under `keys`."""
    parts: list[Data] = []
    for item in items:
        if item["type"] == kind:
            for key in keys:
                parts += item.get(key) or ()
    return parts


def _waiting(items: list[Data]) -> list[Data]:
    """Give the items that wait for the application, which include our calls."""
    answered = {item.get("call_id") for item in items if item["type"].endswith("_output")}
    answered.discard(None)
    waiting = []
    for item in items:
        is_for_us = item["type"] in _WAITING or item.get("execution") == "client"
        if is_for_us and item.get("call_id") not in answered:
            waiting.append(item)
    return waiting


def _is_own_call(item: Data, find_tool: FindTool) -> bool:
    """Leave out another group's tools. A deferred tool of ours is its own namespace."""
    name = item.get("name")
    if item.get("namespace") not in (None, "", name, _echo.legal_name(name)):
        return False
    if item["type"] == "custom_tool_call":
        return _is_free_form(find_tool(name or ""))
    return bool(item["type"] == "function_call")


def _read_call(item: Data) -> ToolCall:
    if item["type"] == "function_call":
        return _echo.read_call(item, "arguments", item["call_id"], takes_text=True)
    name = item["name"]
    item["name"] = _echo.legal_name(name)
    # Bare, a free-form text that looks like JSON would be unwrapped.
    return ToolCall(name, {"input": item.get("input")}, item["call_id"])


def _abnormal_end(response: Data, calls: list[Data]) -> str | None:
    for each in (response, *calls):
        if each.get("status") not in (None, "completed"):
            details = response.get("incomplete_details") or {}
            return str(details.get("reason") or each["status"])
    return None


def _echoed(items: list[Data]) -> list[Data]:
    echo = []
    for item in map(_echo.drop_output_keys, items):
        if "async_" in item:  # The SDK's name for the key, which a plain `model_dump()` keeps.
            item["async"] = item.pop("async_")
        if item["type"] == "message":
            parts = map(_echo.drop_output_keys, item.get("content") or ())
            item["content"] = [part for part in parts if not _echo.is_blank(part)]
        if item["type"] != "message" or item["content"]:
            echo.append(without_none(item))
    _echo.drop_last_reasoning(echo)
    return echo


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write an output item for each of `results`. With `reply`, each fits its kind of call."""
    calls = {item.get("call_id"): item for item in reply.turn} if reply else {}
    answers: list[Data] = []
    for result, text, images in contents(results, marks_errors=False, limits=openai.PICTURES):
        pictures = [{"type": "input_image", "image_url": each._url()} for each in images]
        output = [{"type": "input_text", "text": text}, *pictures] if pictures else text
        call = calls.get(result.call_id, {})
        kind = "custom_tool_call" if call.get("type") == "custom_tool_call" else "function_call"
        answer = {
            "type": f"{kind}_output",
            "call_id": result.call_id,
            "output": output,
            "caller": call.get("caller"),  # The model's own code, if that made the call.
        }
        answers.append(without_none(answer))
    return answers


def parts_message(parts: Parts) -> Data:
    content = prompt_blocks(parts, openai.PICTURES, _prompt_image, type="input_text")
    return {"role": "user", "content": content}


def _prompt_image(image: Image) -> Data:
    """Here `detail` is required, as it is not in a tool's output."""
    return {"type": "input_image", "image_url": image._url(), "detail": "auto"}


class StreamFolder(BaseFolder):
    """The last event holds the whole response. The others matter if that one lacks something."""

    find_tool: FindTool = lambda _: None

    def add(self, chunk: Any) -> list[Event] | None:
        kind, index = field(chunk, "type") or "", field(chunk, "output_index") or 0
        if kind.endswith(".delta") and kind.startswith("response."):
            return self._add_delta(kind, index, field(chunk, "delta") or "")
        if kind in _ENDS and self.reason in (None, "completed"):
            self.message = as_data(field(chunk, "response"))
            self.reason = kind.removeprefix("response.")
            if self.reason == "completed":  # Its status may yet say otherwise.
                self.reason = self.message.get("status") or "completed"
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._add_item(index, as_data(field(chunk, "item")), is_done=kind.endswith("done"))
        elif kind == "error":
            raise StreamError(field(chunk, "message") or field(chunk, "error"))
        return [] if kind.startswith("response.") else None

    def _add_item(self, index: int, item: Data, *, is_done: bool) -> None:
        """Keep what can be echoed of an item that may never end. Half a reasoning item cannot."""
        if _is_own_call(item, self.find_tool):
            self.places.setdefault(index, len(self.places))
        if is_done:
            # Some servers give the arguments only in pieces.
            self.blocks[index] = item | _arguments(self._open_item(index)) | _arguments(item)
        elif item["type"] == "message":
            part = {"type": "output_text", "text": "", "annotations": []}
            self.blocks[index] = item | {"status": INCOMPLETE, "content": [part]}
        elif index in self.places:
            self.blocks[index] = item | {"status": INCOMPLETE}

    def _add_delta(self, kind: str, index: int, piece: str) -> list[Event]:
        item = self._open_item(index)
        if kind in _ARGUMENTS and item and index in self.places:
            append_text(item, _ARGUMENTS[kind], piece)
            return [self.arguments_event(index, piece, item, item.get("call_id"))]
        if kind in _TEXTS and item.get("type") == "message":
            append_text(item["content"][0], "text", piece)
        if kind in _TEXTS:
            return text_events(None, piece)
        if kind in _REASONING:
            return text_events(piece, None)
        return []

    def _open_item(self, index: int) -> Data:
        """Give the item that has begun at `index` and has not ended, or else an empty one."""
        item = self.blocks.get(index, {})
        return item if item.get("status") == INCOMPLETE else {}

    def response(self) -> Data:
        output, streamed = self.message.get("output") or [], self.whole_blocks()
        # Items are not matched by id: some proxies change it, and a call would then run twice.
        if not output or _amount_asked(streamed) > _amount_asked(output):
            kinds = {item["type"] for item in streamed}
            output = [*(item for item in output if item["type"] not in kinds), *streamed]
        return self.message | {"status": self.reason or INCOMPLETE, "output": output}


def _arguments(item: Data) -> Data:
    """Give the key that holds the arguments of `item`, if it has any."""
    return {key: item[key] for key in _ARGUMENTS.values() if item.get(key) not in (None, "", "{}")}


def _amount_asked(items: list[Data]) -> tuple[int, int]:
    """Count the items that wait, and those of them that have arguments."""
    waiting = _waiting(items)
    return len(waiting), sum(bool(_arguments(item)) for item in waiting)


def _send(client: Any, request: Request) -> Any:
    keywords = request.keywords(instructions=request.system)
    is_repeated = request.tools or any(field(item, "id") for item in request.messages)
    if keywords.get("conversation") and is_repeated:
        raise DefinitionError(
            "An agent sends the whole history with each request, so the server's conversation "
            "would hold it twice. Remove conversation from the settings and give run history=, or "
            "write the loop with respond and send only the results."
        )
    return client.responses.create(model=request.model, input=request.messages, **keywords)


SDK = Sdk("openai", "openai", "OpenAI", "responses.create", _send)
