"""Gemini's generateContent. It reads both REST's camelCase and the SDK's snake_case."""

from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.errors import DefinitionError
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]

_MAX_DECLARATIONS = 512
_PICTURES = ("image/png", "image/jpeg", "image/webp")


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    declarations = [
        each.described(parametersJsonSchema=each.schema) for each in export(tools, _dialects.GEMINI)
    ]
    if len(declarations) > _MAX_DECLARATIONS:
        raise DefinitionError(
            f"Gemini takes {_MAX_DECLARATIONS} tools at most. Offer fewer, with select()."
        )
    return [{"functionDeclarations": declarations}] if declarations else []


@_wire.reader(
    "gemini", ["candidates", "promptFeedback", "prompt_feedback", "usageMetadata"], "exclude_none"
)
def read(response: Data) -> Reply:
    if not response.get("candidates"):
        feedback = response.get("promptFeedback") or response.get("prompt_feedback") or {}
        return Reply(
            [],
            [],
            "",
            _name(feedback.get("blockReason") or feedback.get("block_reason") or "NO_CANDIDATES"),
        )
    candidate = response["candidates"][0]
    content = candidate.get("content") or {}
    parts = content.get("parts") or []
    found = filter(None, (part.get("functionCall") or part.get("function_call") for part in parts))
    # No id is made up where there is none, as some endpoints refuse one. The order tells.
    calls = [ToolCall(call.get("name") or "", call.get("args"), call.get("id")) for call in found]
    reason = _name(candidate.get("finishReason") or candidate.get("finish_reason") or "STOP")
    stopped = None if reason in ("STOP", "FINISH_REASON_UNSPECIFIED") else reason
    return Reply(
        calls, [{"role": "model", **content}] if parts else [], _wire.texts(parts), stopped
    )


def _name(reason: object) -> str:
    return str(getattr(reason, "value", reason))


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """One user content with a response for each call, in order."""
    parts = []
    for result, name in zip(results, _wire.names(results, reply), strict=True):
        text, images = _wire.content(result, flagged=True, kinds=_PICTURES)
        # Always text: a "$ref" key in a structured value would be read as a pointer to a part.
        answer: Data = {"name": name, "response": {"error" if result.is_error else "output": text}}
        if result.call_id:
            answer["id"] = result.call_id
        if images:
            answer["parts"] = [
                {"inlineData": {"mimeType": i.media_type, "data": i._base64()}} for i in images
            ]
        parts.append({"functionResponse": answer})
    return [{"role": "user", "parts": parts}] if parts else []
