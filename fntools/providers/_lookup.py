"""The providers, by the names that users give."""

import contextlib
import inspect
import re
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from fntools._records import Image, ToolCall
from fntools._support.text import did_you_mean
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers import (
    anthropic,
    bedrock,
    gemini,
    mcp,
    ollama,
    openai,
    openai_responses,
    text,
)
from fntools.providers._content import Parts, text_of
from fntools.providers._export import PROVIDER_NAMES
from fntools.providers._gemini_stream import GeminiStreamFolder
from fntools.providers._openai_stream import ChatStreamFolder
from fntools.providers._protocol import Folder, Sdk
from fntools.providers._reply import Data, Reply


class Format(SimpleNamespace):
    """A wire format, for `register`. Give its functions as keywords, or define them in a subclass.

    A module or any other object with these functions does as well.

    Attributes:
        definitions: `definitions(tools, strict)` gives what a request takes as its tools.
        read: `read(response)` gives the `Reply` in a whole response.
        messages: `messages(results, reply)` gives the list of messages that answer its calls.
        user_message: `user_message(text)` writes a prompt as a message. Only an `Agent` needs it.
    """


class Provider(NamedTuple):
    format: Format | ModuleType
    user_message: Callable[[str], Data]
    """Writes a prompt as a message."""
    parts_message: Callable[[Parts], Data] | None = None
    """Writes a prompt of texts and pictures as a message. With None, it takes no pictures."""
    new_folder: Callable[[], Folder] | None = None
    """With None, the format has no streams."""
    sdk: Sdk | None = None
    """How an agent reaches the provider. With None, the user has to give a `Model`."""
    written_arguments: Callable[[Data], Any] | None = None
    """Gives the arguments of a call that was written as text the form that the echo has.

    With None, the provider serves no open models, and its text is never read for calls.
    """


def _built_in(module: ModuleType, new_folder: Callable[[], Folder], **more: Any) -> Provider:
    return Provider(module, module.user_message, module.parts_message, new_folder, **more)


PROVIDERS = {
    "openai": _built_in(
        openai, ChatStreamFolder, sdk=openai.SDK, written_arguments=openai.written_arguments
    ),
    "openai-responses": _built_in(
        openai_responses, openai_responses.StreamFolder, sdk=openai_responses.SDK
    ),
    "anthropic": _built_in(anthropic, anthropic.StreamFolder, sdk=anthropic.SDK),
    "gemini": _built_in(gemini, GeminiStreamFolder, sdk=gemini.SDK),
    "bedrock": _built_in(bedrock, bedrock.StreamFolder),
    "ollama": _built_in(ollama, ollama.StreamFolder, sdk=ollama.SDK, written_arguments=dict),
    "text": Provider(
        Format(definitions=text.definitions, read=text.as_written, messages=text.messages),
        openai.user_message,
        new_folder=text.StreamFolder,
        written_arguments=dict,
    ),
}
PROVIDER_NAMES.update(PROVIDERS)

_PARAMETERS = {
    "definitions": ("tools", "strict"),
    "read": ("response",),
    "messages": ("results", "reply"),
    "user_message": ("text",),
}


def register(name: str, format: Format | object) -> None:
    """Add a wire format under `name`, for `definitions`, `respond`, pausing and a `Model`.

    Raises:
        DefinitionError: If the name is taken, or a function is missing or takes other arguments.
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]+", name):
        raise DefinitionError(f'A provider\'s name is a word such as "acme", not {name!r:.60}.')
    if name in PROVIDER_NAMES:
        raise DefinitionError(f'The provider "{name}" exists already. Choose another name.')

    def refuse_prompt(text: str) -> None:
        raise DefinitionError(f'The format "{name}" needs user_message(text) to write a prompt.')

    required = ("definitions", "read", "messages")
    functions = {key: _function_of(format, key, name) for key in required}
    if getattr(format, "user_message", None) is None:
        functions["user_message"] = refuse_prompt
    else:
        functions["user_message"] = _function_of(format, "user_message", name)

    def read(response: Any) -> Reply:
        reply = functions["read"](response)
        if isinstance(reply, Reply) and all(isinstance(call, ToolCall) for call in reply.calls):
            return reply
        raise DefinitionError(
            f'read of "{name}" must give a Reply whose calls are ToolCalls, not {reply!r:.100}.'
        )

    PROVIDERS[name] = Provider(Format(**functions | {"read": read}), functions["user_message"])
    PROVIDER_NAMES.add(name)


def _function_of(format: object, key: str, name: str) -> Any:
    """Give the format's function `key`. It is checked now, so that no tool runs for nothing."""
    function: Any = getattr(format, key, None)
    with contextlib.suppress(TypeError):
        inspect.signature(function).bind(*_PARAMETERS[key])
        if not inspect.iscoroutinefunction(function):
            return function
    wanted = f"{key}({', '.join(_PARAMETERS[key])})"
    raise DefinitionError(
        f'The format "{name}" needs a sync function {wanted}, not {function!r:.80}.'
    )


def provider_named(name: str) -> Provider:
    """Find a provider that a model speaks through, or raise `DefinitionError`."""
    if isinstance(name, str) and name in PROVIDERS:
        return PROVIDERS[name]
    if name == "mcp":
        raise DefinitionError(
            '"mcp" has definitions only. To answer its calls, use fntools.mcp.serve.'
        )
    names = [*PROVIDERS, "mcp"]
    raise DefinitionError(
        f"There is no provider {name!r:.60}{did_you_mean(str(name), names)}. "
        f'The providers are {", ".join(names)}; "openai" serves every compatible server. '
        "Add your own with fntools.providers.register."
    )


def prompt_message(name: str, prompt: str | Parts) -> Data:
    """Write `prompt` as the user's message to the provider called `name`.

    Raises:
        DefinitionError: If the prompt is neither a string nor a list of strings and pictures, or
            the provider would refuse it.
    """
    provider = provider_named(name)
    if isinstance(prompt, str):
        return provider.user_message(prompt)
    parts = _parts_of(prompt)
    if provider.parts_message is not None:
        return provider.parts_message(parts)
    if any(isinstance(part, Image) for part in parts):
        raise DefinitionError(
            f'The format "{name}" takes no pictures in a prompt. If your model does, write the '
            "message yourself, and give it in history=."
        )
    return provider.user_message(text_of(parts))


def _parts_of(prompt: object) -> Parts:
    """Check a prompt that is no string, and leave out its blank texts, which would be refused."""
    if isinstance(prompt, list | tuple) and all(isinstance(part, str | Image) for part in prompt):
        parts = [part for part in prompt if isinstance(part, Image) or part.strip()]
        if parts:
            return parts
    raise DefinitionError(
        f"A prompt is a string, or a list of strings and Images, not {prompt!r:.60}. Write "
        'run("a prompt") or run(["a prompt", Image(data)]), or for messages of your own '
        "run(history=[...]), or for a paused run resume(pending, answers)."
    )


def definitions_for(name: str, tools: Tools, strict: bool) -> Any:
    """Describe `tools` to the provider called `name`, which may be "mcp"."""
    if name == "mcp":
        return mcp.definitions(tools, strict)
    return provider_named(name).format.definitions(tools, strict)
