"""The providers, by the names that users give."""

from typing import Any

from fntools._support.text import did_you_mean
from fntools._tool.decorator import Tools
from fntools.errors import DefinitionError
from fntools.providers import anthropic, bedrock, gemini, mcp, ollama, openai, openai_responses
from fntools.providers._gemini_stream import GeminiStreamFolder
from fntools.providers._openai_stream import ChatStreamFolder
from fntools.providers._protocol import Provider

PROVIDERS = {
    "openai": Provider(openai, openai.user_message, ChatStreamFolder, openai.SDK),
    "openai-responses": Provider(
        openai_responses,
        openai_responses.user_message,
        openai_responses.StreamFolder,
        openai_responses.SDK,
    ),
    "anthropic": Provider(anthropic, anthropic.user_message, anthropic.StreamFolder, anthropic.SDK),
    "gemini": Provider(gemini, gemini.user_message, GeminiStreamFolder, gemini.SDK),
    "bedrock": Provider(bedrock, bedrock.user_message, bedrock.StreamFolder, None),
    "ollama": Provider(ollama, ollama.user_message, ollama.StreamFolder, ollama.SDK),
}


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
        f'The providers are {", ".join(names)}; "openai" serves every compatible server.'
    )


def definitions_for(name: str, tools: Tools, strict: bool) -> Any:
    """Describe `tools` to the provider called `name`, which may be "mcp"."""
    if name == "mcp":
        return mcp.definitions(tools, strict)
    return provider_named(name).format.definitions(tools, strict)
