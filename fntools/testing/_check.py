"""`check`: the mistakes that can be found in tools with no model and no call."""

from __future__ import annotations

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fntools._records import Tool
from fntools._registry.registry import as_registry
from fntools._support.text import did_you_mean
from fntools._tool.function_tool import FunctionTool
from fntools._tool.options import DEFAULTS
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers._lookup import definitions_for, provider_named
from fntools.testing._findings import CheckReport, Finding, Mistakes
from fntools.testing._function_mistakes import function_mistakes
from fntools.testing._schema_mistakes import schema_mistakes

CODES = (
    "no-description",
    "same-description",
    "untyped",
    "stale-doc",
    "bad-default",
    "bad-choices",
    "undeclared-required",
    "no-text",
    "unconfirmed",
    "unused-ttl",
    "provider",
)


def check(
    tools: Tools | Tool | Callable[..., Any],
    *,
    provider: str | None = None,
    strict: bool = False,
    ignore: Iterable[str] = (),
) -> CheckReport:
    """Find the mistakes in tools, with no model and no call. A sound tool has no finding.

    >>> def add(a: int, b):
    ...     "Add two numbers."
    >>> [(each.code, each.path) for each in check([add]).findings]
    [('untyped', 'b')]

    Args:
        tools: A tool, a list of tools or a registry. Those behind a search are checked too.
        provider: Also find the definitions that this provider would refuse.
        strict: Also find those that `provider` would take only as non-strict.
        ignore: The codes to leave out.

    Raises:
        DefinitionError: If a code or the provider is unknown, `strict` has no provider, or
            something cannot be a tool.
    """
    ignored = _known_codes(ignore)
    if provider is None and strict:
        raise DefinitionError('strict needs a provider, such as "openai": their rules differ.')
    if provider is not None and provider != "mcp":
        provider_named(provider)
    is_lone = callable(tools) or isinstance(tools, Tool)
    index = as_registry([tools] if is_lone else tools)._dispatcher().index  # type: ignore[arg-type]
    own = [entry.tool for entry in index.entries() if entry.front is None]

    names_by_description = defaultdict(list)
    for tool in own:
        names_by_description[tool.description.strip()].append(tool.name)
    findings = []
    for tool in own:
        mistakes = (
            *_description_mistakes(tool, names_by_description[tool.description.strip()]),
            *function_mistakes(tool._pipeline),
            *schema_mistakes(tool._pipeline.plan.contract.advertised),
            *_option_mistakes(tool),
        )
        findings += [Finding(tool.name, *mistake) for mistake in mistakes]
    if provider is not None:
        findings += _provider_findings(own, index.advertised(), provider, strict)

    sizes = Counter({tool.name: _size(tool) for tool in own})
    kept = [each for each in findings if each.code not in ignored]
    return CheckReport(kept, dict(sizes.most_common()))


def _known_codes(ignore: Iterable[str]) -> list[str]:
    codes = [ignore] if isinstance(ignore, str) else list(ignore)
    for code in codes:
        if code not in CODES:
            raise DefinitionError(
                f"There is no code {code!r} to ignore{did_you_mean(str(code), CODES)}. "
                f"The codes are {', '.join(CODES)}."
            )
    return codes


def _size(tool: FunctionTool) -> int:
    definition = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return len(json.dumps(definition, ensure_ascii=False, separators=(",", ":")))


def _description_mistakes(tool: FunctionTool, alike: list[str]) -> Mistakes:
    """`alike` names the tools that have this description, the tool itself too."""
    if not tool.description.strip():
        advice = "Say what it does and when to use it, in a docstring or in description=."
        yield "no-description", "", f"It has no description. {advice}"
    elif len(alike) > 1:
        other = alike[1] if alike[0] == tool.name else alike[0]
        advice = "Say what tells them apart."
        yield "same-description", "", f"It has the same description as {other}. {advice}"


def _option_mistakes(tool: FunctionTool) -> Mistakes:
    options = tool._pipeline.options
    if options.annotations.get("destructiveHint") and options.requires_confirmation is False:
        advice = "Give it requires_confirmation=True."
        yield "unconfirmed", "", f"It has destructiveHint, and runs without approval. {advice}"
    if options.cache_ttl != DEFAULTS.cache_ttl and not options.cacheable:
        advice = "Give it cacheable=True, or drop cache_ttl."
        yield "unused-ttl", "", f"It has a cache_ttl, and is never cached. {advice}"


def _provider_findings(
    tools: list[FunctionTool], advertised: list[FunctionTool], provider: str, strict: bool
) -> Iterator[Finding]:
    """Export each tool alone, and then a request. What is new then is the request's."""
    told, refused = set(), set()
    for tool in tools:
        for complaint in _complaints([tool], provider, strict):
            told.add(str(complaint))
            if isinstance(complaint, DefinitionError):
                refused.add(tool.name)
            yield Finding(tool.name, "provider", "", str(complaint))
    accepted = [tool for tool in advertised if tool.name not in refused]
    for complaint in _complaints(accepted, provider, strict):
        if accepted and str(complaint) not in told:
            yield Finding("", "provider", "", str(complaint))
            return


def _complaints(tools: list[FunctionTool], provider: str, strict: bool) -> list[object]:
    """Give the error of an export, or its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            definitions_for(provider, tools, strict)
        except DefinitionError as error:
            return [error]
    return [each.message for each in caught if each.category is UserWarning]
