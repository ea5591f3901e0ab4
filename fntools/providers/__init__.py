"""Each provider's format, as pure functions over plain data. No SDK is imported.

Every module has `definitions(tools, strict=False)`. All but `mcp` also have `read(response)`, which
gives a `Reply`, and `messages(results, reply=None)`, which answers its calls.
"""

from fntools.providers import anthropic, bedrock, gemini, mcp, ollama, openai, openai_responses
from fntools.providers._reply import Reply

__all__ = ["Reply", "anthropic", "bedrock", "gemini", "mcp", "ollama", "openai", "openai_responses"]
