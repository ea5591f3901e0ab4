"""Which calls may be under way together. Batches, hosts and servers all go by this rule."""

from __future__ import annotations

from collections.abc import Iterable
from typing import get_args

from fntools._concurrency.turns import Overlap
from fntools._records import Context
from fntools._tool.delegation import AgentFunction
from fntools._tool.pipeline import Pipeline

_STRICTEST_FIRST = get_args(Overlap)


def overlap_of(
    pipeline: Pipeline, context: Context | None, seen: set[AgentFunction] | None = None
) -> Overlap:
    """Decide for a call with this `context`. The agents that were `seen` are counted already."""
    if seen is None:
        seen = set()
    own = _own_overlap(pipeline, context, seen)
    if not pipeline.inner_tools:
        return own
    of_inner_tools = [overlap_of(each, context, seen) for each in pipeline.inner_tools]
    return _strictest([own, *of_inner_tools])


def _own_overlap(pipeline: Pipeline, context: Context | None, seen: set[AgentFunction]) -> Overlap:
    """Let a function overlap only if it says so, or was written to share a loop with others."""
    options = pipeline.options
    if options.sequential is not None:
        return "alone" if options.sequential else "free"
    if pipeline.needs_resource(context):
        return "in turn"
    if options.executor not in (None, "inline"):
        return "free"
    if pipeline.agent is not None:
        overlap = _agents_overlap(pipeline.agent, context, seen)
    elif pipeline.is_async and not pipeline.is_remote:
        overlap = "free"
    else:
        overlap = "in turn"
    if overlap == "in turn" and options.annotations.get("readOnlyHint"):
        return "reader"
    return overlap


def _agents_overlap(
    agent: AgentFunction, context: Context | None, seen: set[AgentFunction]
) -> Overlap:
    """An agent takes its turn as the strictest of its tools would."""
    if agent in seen:  # Agents may be each other's tools.
        return "free"
    seen.add(agent)
    overlaps: list[Overlap] = ["free"]
    for pipeline, its_context in agent.tools(context):
        overlaps.append(overlap_of(pipeline, its_context, seen))
        if pipeline.options.executor == "inline":  # To overlap, the agent would leave the thread.
            overlaps.append("in turn")
    return _strictest(overlaps)


def _strictest(overlaps: Iterable[Overlap]) -> Overlap:
    return min(overlaps, key=_STRICTEST_FIRST.index)
