"""Gemini's generateContent. It reads both REST's camelCase and the SDK's snake_case."""

import re
from collections.abc import Sequence
from typing import Any

from fntools._records import Image, ToolResult
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers import _dialects, _echo
from fntools.providers._content import Parts, PictureLimits, contents, prompt_blocks
from fntools.providers._export import export
from fntools.providers._gemini_stream import camel_cased, reason_in
from fntools.providers._protocol import Request, Sdk
from fntools.providers._reply import (
    INCOMPLETE,
    NORMAL_ENDS,
    Data,
    Reply,
    abnormal_end,
    as_data,
    new_reply,
    read_usage,
    reads,
    visible_text,
    without_none,
)

__all__ = ["definitions", "messages", "read"]

_MAX_DECLARATIONS = 512
_NAME = r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"
_PICTURES = PictureLimits(("image/png", "image/jpeg", "image/webp"), bytes=15 * 2**20)
_BEFORE_3 = re.compile(r"gemini-[12]\.")
_RUN_BY_THE_APPLICATION = {"functionDeclarations", "computerUse"}
_KEYS = ("candidates", "promptFeedback", "prompt_feedback", "usageMetadata")
_USAGE = {
    "input_tokens": ("promptTokenCount", "toolUsePromptTokenCount"),
    "output_tokens": ("candidatesTokenCount", "thoughtsTokenCount"),
    "cached_tokens": ("cachedContentTokenCount",),
}


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a request. Gemini has no strict mode for a tool, so `strict` is ignored.

    Raises:
        DefinitionError: If there are over 512, two have one name, or a schema cannot be expressed.
    """
    exported = export(tools, _dialects.GEMINI)
    if len(exported) > _MAX_DECLARATIONS:
        raise DefinitionError(
            f"Gemini takes {_MAX_DECLARATIONS} tools at most. Offer fewer, with select() or "
            "searchable()."
        )
    declarations = [each.described(parametersJsonSchema=each.schema) for each in exported]
    return [{"functionDeclarations": declarations}] if declarations else []


@reads("gemini", *_KEYS)
def read(response: Any) -> Reply:
    """Read `response`, which is a `GenerateContentResponse` or the same as a dict.

    Raises:
        DefinitionError: If it is something else.
    """
    response = camel_cased(response)
    candidates = response.get("candidates") or [{"finishReason": "NO_CANDIDATES"}]
    candidate = camel_cased(candidates[0])
    content = candidate.get("content") or {}
    parts = list(map(without_none, content.get("parts") or ()))
    sent = list(filter(None, map(_call_in, parts)))
    blocked = reason_in(response.get("promptFeedback"), "blockReason")
    reason = blocked or reason_in(candidate, "finishReason")
    if reason in NORMAL_ENDS and any(map(_is_unfinished, sent)):
        reason = INCOMPLETE
    # No id is made up where there is none, as some endpoints refuse one. The order tells.
    calls = [_echo.read_call(call, "args", call.get("id"), _NAME) for call in sent]
    echo = list(filter(None, map(_without_blank_text, parts)))
    return new_reply(
        calls,
        [{"role": "model", **content, "parts": echo}] if echo else [],
        visible_text(parts),
        abnormal_end(reason, calls),
        usage=read_usage(_USAGE, camel_cased(response.get("usageMetadata"))),
        refused=bool(blocked),
        reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
    )


def _call_in(part: Data) -> Data | None:
    return camel_cased(part).get("functionCall")


def _is_unfinished(call: Data) -> bool:
    return any(call.get(key) for key in _echo.STILL_TO_COME)


def _without_blank_text(part: Data) -> Data:
    """Give what is left of `part`. Blank text stays only where a signature has nothing else."""
    others = camel_cased(part).keys() - {"text", "thought"}
    if not _echo.is_blank(part) or others == {"thoughtSignature"}:
        return part
    if not others:
        return {}
    return {key: value for key, value in part.items() if key != "text"}


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write one user content for `results`. With `reply`, each has the name that was called."""
    names = _echo.names_to_answer(results, reply, _NAME)
    shown = contents(results, marks_errors=True, limits=_PICTURES)
    parts = []
    for name, (result, text, images) in zip(names, shown, strict=True):
        answer = {
            "name": name,
            # Always text: a "$ref" key in a structured value would be read as a pointer to a part.
            "response": {"error" if result.is_error else "output": text},
            "id": result.call_id or None,
            "parts": [_image_part(image) for image in images] or None,
        }
        parts.append({"functionResponse": without_none(answer)})
    return [{"role": "user", "parts": parts}] if parts else []


def _image_part(image: Image) -> Data:
    return {"inlineData": {"mimeType": image.media_type, "data": image._base64()}}


def user_message(text: str) -> Data:
    return {"role": "user", "parts": [{"text": text}]}


def parts_message(parts: Parts) -> Data:
    return {"role": "user", "parts": prompt_blocks(parts, _PICTURES, _image_part)}


def _send(client: Any, request: Request) -> Any:
    # It has a method for streams, and no keyword.
    plain = request._replace(settings=_as_config(request.settings), stream=False)
    config: Data = {"automatic_function_calling": {"disable": True}}
    config |= plain.keywords(system_instruction=request.system)
    models = client.models
    # Vertex and the models before Gemini 3 refuse the flag.
    takes_flag = not getattr(models, "vertexai", False) and not _BEFORE_3.search(request.model)
    if _mixes_tools(config.get("tools") or ()) and takes_flag:
        own = camel_cased(dict(config.get("tool_config") or {}))
        config["tool_config"] = {"includeServerSideToolInvocations": True} | own
    generate = models.generate_content_stream if request.stream else models.generate_content
    return generate(model=request.model, contents=request.messages, config=config)


def _as_config(settings: Data) -> Data:
    """Take the settings with or without the wrapper `config`, and spell their keys in one way."""
    bare = dict(settings)
    wrapped = without_none(dict(bare.pop("config", None) or {}))
    return {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in (bare | wrapped).items()}


def _mixes_tools(tools: Sequence[Any]) -> bool:
    """Tell whether tools that Gemini runs itself stand beside functions."""
    kinds: set[str] = set()
    for tool in map(as_data, tools):
        if isinstance(tool, dict):
            kinds.update(camel_cased(tool))
    return "functionDeclarations" in kinds and not kinds <= _RUN_BY_THE_APPLICATION


SDK = Sdk("google.genai", "google-genai", "Client", "models.generate_content", _send)
