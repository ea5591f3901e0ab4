"""The guarantees hold for random nestings of all ways to wrap and merge, in each way to call."""

import itertools
import json
from dataclasses import dataclass, field

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from fntools import Agent, Hidden, Pending, ToolCall, ToolRegistry, tool
from fntools.testing import ScriptedModel
from tests.providers import wire


@dataclass
class Log:
    """What happened, by the number of the innermost set that each tool began in."""

    runs: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    reported: list = field(default_factory=list)
    serial: itertools.count = field(default_factory=itertools.count)


def passing(call, context):
    yield anyio.lowlevel.checkpoint()
    yield call


CHANGES = {
    "bind": lambda t, n: t.bind(extra=n) if "extra" in t.parameters["properties"] else t,
    "then": lambda t, n: t.then(str),
    "rename": lambda t, n: t.replace(name=f"{t.name}_{n}"),
    "policy": lambda t, n: t.replace(timeout=30, on_error="mask"),
    "around": lambda t, n: t.around(passing),
}
WRAPS = {
    "prefixed": lambda tools, n: tools.prefixed(f"p{n}"),
    "around": lambda tools, n: tools.around(passing),
    "select": lambda tools, n: tools.select(where=lambda t: True),
    "searchable": lambda tools, n: tools.searchable().prefixed(f"s{n}"),
    "again": lambda tools, n: ToolRegistry(tools),
    **{
        f"map {name}": lambda tools, n, change=change: tools.map(lambda t: change(t, n))
        for name, change in CHANGES.items()
    },
}
leaves = st.fixed_dictionaries(
    {
        "answer": st.sampled_from([True, False, None]),
        "has_context": st.booleans(),
        "is_async": st.booleans(),
    }
)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3) | st.tuples(st.sampled_from(list(WRAPS)), inner)
    ),
    max_leaves=6,
)


def build(tree, log, specs):
    if isinstance(tree, list):
        return ToolRegistry([build(each, log, specs) for each in tree])
    if isinstance(tree, tuple):
        return WRAPS[tree[0]](build(tree[1], log, specs), next(log.serial))
    number = len(specs)
    specs.append(tree)

    def act(extra: int = 0, secret: Hidden[str] = "none"):
        log.runs.append((number, secret))

    async def act_async(extra: int = 0, secret: Hidden[str] = "none"):
        act(extra, secret)

    def confirm(request):
        log.asked.append((number, request.name, request.arguments))
        return tree["answer"]

    function = act_async if tree["is_async"] else act
    return ToolRegistry(
        [
            tool(
                function, name=f"t{number}", description=f"leaf{number}", requires_confirmation=True
            )
        ],
        context={"secret": f"s3cret{number}"} if tree["has_context"] else None,
        confirm=None if tree["answer"] is None else confirm,
        on_result=lambda call, result: log.reported.append((number, call.name)),
    )


def as_response(calls):
    return wire.response("openai", [(c.name, c.arguments, f"c{n}") for n, c in enumerate(calls)])


def by_pausing_and_denying(tools, calls):
    turn = tools.respond(as_response(calls), "openai", pause=True)
    if turn.pending is None:
        return turn.results
    text = turn.pending.to_json()
    assert "s3cret" not in text
    return tools.resume(Pending.from_json(text), [False] * len(turn.pending.requests)).results


WAYS = {
    "call": lambda tools, calls: [tools.call(c.name, c.arguments) for c in calls],
    "acall": lambda tools, calls: [anyio.run(tools.acall, c.name, c.arguments) for c in calls],
    "call_many": lambda tools, calls: tools.call_many(calls),
    "trio": lambda tools, calls: anyio.run(tools.acall_many, calls, backend="trio"),
    "respond": lambda tools, calls: tools.respond(as_response(calls), "openai").results,
    "agent": lambda tools, calls: Agent(ScriptedModel([calls, "."]), tools=tools).run(".").results,
    "pause": by_pausing_and_denying,
}


def route_to(tools, name):
    """Go through a front where one finds the tool, as a model would."""
    for front in (each for each in tools.list() if each.endswith("search_tools")):
        if any(each["name"] == name for each in tools.call(front, {"query": name}).value):
            inner = {"name": name, "arguments": {}}
            return ToolCall(front.replace("search_tools", "call_tool"), inner)
    return ToolCall(name, {})


@settings(max_examples=300)
@given(trees, st.sampled_from(list(WAYS)))
def test_guards_hidden_values_and_reports_stay_with_their_own_set(tree, way):
    log, specs = Log(), []
    tools = build(tree, log, specs)
    names = [tools.search(f"leaf{number}")[0].name for number in range(len(specs))]
    calls = [route_to(tools, name) for name in names]
    log.reported.clear()
    results = WAYS[way](tools, calls)

    numbered = list(enumerate(specs))
    assert [each.name for each in results] == names
    assert sorted(log.runs) == [
        (n, f"s3cret{n}" if spec["has_context"] else "none")
        for n, spec in numbered
        if spec["answer"]
    ]
    asked = sorted((number, name) for number, name, _ in log.asked)
    assert asked == [(n, f"t{n}") for n, spec in numbered if spec["answer"] is not None]
    assert sorted(log.reported) == [(n, f"t{n}") for n, _ in numbered]
    told = [tools.definitions("openai"), [each.text for each in results], log.asked]
    assert "s3cret" not in json.dumps(told)
