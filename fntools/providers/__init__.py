"""Each provider's wire format, as pure functions over plain data. No SDK is imported.

Every module has `definitions(tools, strict=False)`. All but `mcp` also have `read(response)`,
which gives a `Reply`, and `messages(results, reply=None)`. Given the reply,
it answers each call under the very name, and to the very caller, that it came with.
"""

from typing import Any

from fntools._support.text import did_you_mean
from fntools.errors import DefinitionError
from fntools.providers import anthropic, bedrock, gemini, mcp, ollama, openai, openai_responses
from fntools.providers._wire import Reply

__all__ = ["Reply", "anthropic", "bedrock", "gemini", "mcp", "ollama", "openai", "openai_responses"]

_MODULES = {
    "openai": openai,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "ollama": ollama,
    "mcp": mcp,
}


def _module(provider: str, *, conversing: bool = False) -> Any:
    if not isinstance(provider, str) or provider not in _MODULES:
        raise DefinitionError(
            f"There is no provider {provider!r:.60}{did_you_mean(str(provider), _MODULES)}. "
            f'The providers are {", ".join(_MODULES)}; "openai" serves every compatible server.'
        )
    if conversing and provider == "mcp":
        raise DefinitionError(
            '"mcp" has definitions only. To answer its calls, use fntools.mcp.serve.'
        )
    return _MODULES[provider]
