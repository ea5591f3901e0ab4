"""OpenAI's Responses API."""

from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    # `strict` is always sent: without it, the server would make the schema strict by itself.
    return [
        {"type": "function", **each.described(parameters=each.schema), "strict": each.strict}
        for each in export(tools, _dialects.OPENAI, _dialects.OPENAI_STRICT, strict)
    ]


@_wire.reader("openai-responses", ["output"], "exclude_unset")
def read(response: Data) -> Reply:
    items = [_wire.tidy(item) for item in response["output"]]
    # A call with a namespace belongs to a group of tools that is not ours.
    own = [item for item in items if item["type"] == "function_call" and not item.get("namespace")]
    _wire.mend_ids(own, "call_id", response)
    calls = [
        ToolCall(item.get("name") or "", item.get("arguments"), item["call_id"]) for item in own
    ]
    parts = [
        _wire.tidy(p)
        for item in items
        if item["type"] == "message"
        for p in item.get("content") or ()
    ]
    refusal = "".join(part.get("refusal") or "" for part in parts)
    statuses = [each.get("status") for each in (response, *own)]
    stopped = next((status for status in statuses if status not in (None, "completed")), None)
    stopped = stopped and ((response.get("incomplete_details") or {}).get("reason") or stopped)
    return Reply(
        calls,
        items,
        _wire.texts(parts) or refusal or (response.get("error") or {}).get("message", ""),
        stopped or ("refusal" if refusal else None),
    )


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    callers = {
        i.get("call_id"): i["caller"] for i in (reply.turn if reply else ()) if i.get("caller")
    }
    answers: list[Data] = []
    for result in results:
        text, images = _wire.content(result, flagged=False)
        pictures = [{"type": "input_image", "image_url": each._url()} for each in images]
        output = [{"type": "input_text", "text": text}, *pictures] if pictures else text
        answers.append(
            {"type": "function_call_output", "call_id": result.call_id, "output": output}
        )
        if result.call_id in callers:  # Code that the model wrote made the call.
            answers[-1]["caller"] = callers[result.call_id]
    return answers
