"""With `pause=True` a host asks in its own way, and only what was approved runs, once."""

import asyncio
import contextlib
import json

import pytest

from fntools import Hidden, ToolCall, ToolError, ToolRegistry, per_call, tool
from tests.integrations.hosts import HOSTS, LangChain, OpenAiAgents, PydanticAi, asking_for

PAY = [("pay", {"amount": 500})]
NOT_RUN = '"pay" was not run'
BEGUN = '"pay" was begun earlier, and may have taken effect'


@pytest.fixture(params=HOSTS)
def host(request):
    return HOSTS[request.param]


@pytest.fixture(params=["langchain", "langchain async", "pydantic-ai"])
def host_that_shows_requests(request):
    """OpenAI Agents shows only the model's own call."""
    return HOSTS[request.param]


@pytest.fixture
def paid():
    return []


def payer(paid, requirement=lambda input: input.amount > 100, recipient="ann"):
    def pay(amount: int, to: str = recipient, user: Hidden[str] = ""):
        paid.append(amount)
        return f"Paid {amount} to {to}{user}."

    return tool(pay, requires_confirmation=requirement)


def test_a_stored_run_is_resumed_for_its_user(host, paid):
    def tools():
        context = lambda own: {"user": f" for {host.user_of(own)}"}  # noqa: E731
        return host.convert([payer(paid)], context=context, pause=True)

    paused = host.run(tools(), PAY, "bob")
    assert paused.waiting["c0"]["name"] == "pay"
    assert paid == []
    ended = host.resume(tools(), paused, {"c0": True}, "bob")
    assert ended.texts == {"c0": "Paid 500 to ann for bob."}
    assert paid == [500]


def test_the_request_is_repaired_and_has_its_defaults(host_that_shows_requests, paid):
    host = host_that_shows_requests
    tools = host.convert([payer(paid)], pause=True)
    paused = host.run(tools, [("pay", {"Amount": "500"})])
    arguments = {"amount": 500, "to": "ann"}
    assert paused.waiting == {"c0": {"name": "pay", "arguments": arguments, "call_id": "c0"}}
    host.resume(tools, paused, {"c0": True})
    assert paid == [500]


@pytest.mark.parametrize("answer", [False, "Too much."])
def test_a_denied_call_never_runs(host, paid, answer):
    tools = host.convert([payer(paid)], pause=True)
    ended = host.resume(tools, host.run(tools, PAY), {"c0": answer})
    assert (answer or "") in ended.texts["c0"]
    assert paid == []


def test_of_one_turns_calls_each_gets_its_own_answer_and_none_runs_twice(host, paid):
    tools = host.convert([payer(paid).replace(sequential=False)], pause=True)
    calls = [("pay", {"amount": amount}) for amount in (500, 600, 5)]
    for approved, denied, amount in [("c0", "c1", 500), ("c1", "c0", 600)] * 10:
        paid.clear()
        paused = host.run(tools, calls)
        assert sorted(paused.waiting) == ["c0", "c1"]
        ended = host.resume(tools, paused, {approved: True, denied: False})
        assert ended.waiting == {}
        assert paid == [5, amount]


def test_nobody_is_asked_about_what_needs_no_answer(host, paid):
    tools = host.convert([payer(paid), payer(paid, True).replace(name="always")], pause=True)
    ended = host.run(tools, [("pay", {"amount": 5}), ("always", {"amount": "lots"})])
    assert ended.waiting == {}
    assert "Invalid arguments" in ended.texts["c1"]
    assert paid == [5]


@pytest.mark.parametrize("answer", [False, True])
def test_a_confirm_is_asked_in_place_of_the_host(host, paid, answer):
    tools = host.convert(ToolRegistry([payer(paid)], confirm=lambda _: answer), pause=True)
    assert host.run(tools, PAY).waiting == {}
    assert paid == [500] * answer


def test_without_the_option_the_call_is_refused(host, paid):
    assert NOT_RUN in host.run(host.convert([payer(paid)]), PAY).texts["c0"]


def test_a_predicate_that_raises_denies(host, paid):
    ended = host.run(host.convert([payer(paid, lambda _: 1 / 0)], pause=True), PAY)
    assert NOT_RUN in ended.texts["c0"]


def test_a_call_whose_context_fails_does_not_run_when_approved(host, paid):
    def context(_):
        raise ToolError("Sign in first.")

    paused = host.run(host.convert([payer(paid)], pause=True), PAY)
    tools = host.convert([payer(paid)], context=context, pause=True)
    assert "Sign in first." in host.resume(tools, paused, {"c0": True}).texts["c0"]
    assert paid == []


@pytest.mark.parametrize("later", [False, lambda _: False, lambda _: 1 / 0])
@pytest.mark.parametrize("answer", [False, True])
def test_an_answer_binds_whatever_the_predicate_says_later(host, paid, later, answer):
    paused = host.run(host.convert([payer(paid)], pause=True), PAY)
    host.resume(host.convert([payer(paid, later)], pause=True), paused, {"c0": answer})
    assert paid == [500] * answer


def test_an_approval_does_not_cover_a_default_that_has_changed(host_that_shows_requests, paid):
    host = host_that_shows_requests
    paused = host.run(host.convert([payer(paid)], pause=True), PAY)
    tools = host.convert([payer(paid, recipient="eve")], pause=True)
    assert NOT_RUN in host.resume(tools, paused, {"c0": True}).texts["c0"]
    assert paid == []


def changing(call, context):
    yield ToolCall(call.name, {"amount": 7})


def retrying(call, context):
    yield call
    yield call


@pytest.mark.parametrize(("hook", "amounts"), [(changing, []), (retrying, [500])])
def test_an_approval_covers_no_change_or_retry_by_a_hook(host, paid, hook, amounts):
    tools = host.convert([payer(paid).around(hook)], pause=True)
    ended = host.resume(tools, host.run(tools, PAY), {"c0": True})
    assert NOT_RUN in ended.texts["c0"]
    assert paid == amounts


def test_a_hook_cannot_turn_a_call_into_one_that_needs_approval(host, paid):
    def raising_the_amount(call, context):
        yield ToolCall(call.name, {"amount": 500})

    tools = host.convert([payer(paid).around(raising_the_amount)], pause=True)
    assert NOT_RUN in host.run(tools, [("pay", {"amount": 5})]).texts["c0"]


THROUGH_CALL_TOOL = [("call_tool", {"name": "pay", "arguments": {"amount": 500}})]


def test_a_call_through_call_tool_is_shown_as_the_inner_one(host_that_shows_requests, paid):
    host = host_that_shows_requests
    tools = host.convert(ToolRegistry([payer(paid)]).searchable(), pause=True)
    paused = host.run(tools, THROUGH_CALL_TOOL)
    assert paused.waiting["c0"]["name"] == "pay"
    host.resume(tools, paused, {"c0": True})
    assert paid == [500]


def test_openai_agents_refuses_a_call_through_call_tool(paid):
    host = OpenAiAgents()
    tools = host.convert(ToolRegistry([payer(paid)]).searchable(), pause=True)
    assert NOT_RUN in host.run(tools, THROUGH_CALL_TOOL).texts["c0"]
    tools[1].needs_approval = True
    ended = host.resume(tools, host.run(tools, THROUGH_CALL_TOOL), {"c0": True})
    assert NOT_RUN in ended.texts["c0"]


@pytest.mark.parametrize("namespace", [None, "bank"])
def test_openai_agents_always_approves_for_each_agent(paid, namespace):
    from agents import Agent, Runner, tool_namespace
    from agents.testing import ScriptedModel, assistant_message, function_call

    tools = OpenAiAgents.convert([payer(paid)], pause=True)
    if namespace:
        tools = tool_namespace(name=namespace, description="Money.", tools=tools)

    def paying(*amounts):
        for amount in amounts:
            arguments = json.dumps({"amount": amount})
            yield [function_call("pay", arguments, call_id=f"c{amount}", namespace=namespace)]

    turns = [*paying(700, 800), [assistant_message("Done.")]]
    second = Agent("b", model=ScriptedModel(turns), tools=tools)
    turns = [*paying(500, 600), [function_call("transfer_to_b", "{}", call_id="h")]]
    first = Agent("a", model=ScriptedModel(turns), tools=tools, handoffs=[second])

    async def main():
        run = await Runner.run(first, "Go.")
        while run.interruptions:
            yield run.interruptions[0].call_id
            state = run.to_state()
            state.approve(run.interruptions[0], always_approve=True)
            run = await Runner.run(first, state)

    async def asked():
        return [each async for each in main()]

    assert asyncio.run(asked()) == ["c500", "c700"]
    assert paid == [500, 600, 700, 800]


@pytest.mark.parametrize(("edit", "amounts"), [({"amount": "200"}, [200]), ({"amount": "x"}, [])])
def test_pydantic_ai_runs_a_persons_edit_if_it_is_valid(paid, edit, amounts):
    from pydantic_ai import ToolApproved

    host = PydanticAi()
    tools = host.convert([payer(paid)], pause=True)
    host.resume(tools, host.run(tools, PAY), {"c0": ToolApproved(override_args=edit)})
    assert paid == amounts


def test_pydantic_ai_resumes_a_history_that_has_lost_its_metadata(paid):
    host = PydanticAi()
    tools = host.convert([payer(paid).around(retrying)], pause=True)
    paused = host.run(tools, PAY)
    history = [message | {"metadata": None} for message in json.loads(paused.stored)]
    host.resume(tools, paused._replace(stored=json.dumps(history)), {"c0": True})
    assert paid == [500]


class Graph(LangChain):
    """A graph of one node, which `make_node` makes from the tools. `route` leads to it."""

    def __init__(self, is_awaited, make_node, route=lambda _: "tools"):
        super().__init__(is_awaited)
        self.make_node, self.route = make_node, route

    def graph(self, tools, calls, saver):
        from langgraph.graph import START, MessagesState, StateGraph

        builder = StateGraph(MessagesState).add_edge(START, "model")
        builder.add_node("model", lambda _: {"messages": [asking_for(calls)]})
        builder.add_node("tools", self.make_node(tools))
        return builder.add_conditional_edges("model", self.route).compile(saver)


def tool_node(tools, **options):
    from langgraph.prebuilt import ToolNode

    return ToolNode(tools, **options)


def own_node(tools):
    return lambda state: {"messages": list(map(tools[0].invoke, state["messages"][-1].tool_calls))}


def sending_all(state):
    from langgraph.types import Send

    return [Send("tools", state)]


@pytest.fixture(params=[False, True], ids=["invoke", "ainvoke"])
def is_awaited(request):
    return request.param


@pytest.mark.parametrize("make_node", [tool_node, own_node])
@pytest.mark.parametrize("route", [lambda _: "tools", sending_all], ids=["edge", "send"])
def test_langgraph_refuses_a_call_that_shares_its_task(is_awaited, make_node, route, paid):
    host = Graph(is_awaited, make_node, route)
    ended = host.run(host.convert([payer(paid)], pause=True), [("pay", {"amount": 5}), *PAY])
    assert ended.waiting == {}
    assert "alone in its task" in ended.texts["c1"]
    assert paid == [5]


def test_langgraph_pauses_the_only_call_of_a_tool_node(is_awaited, paid):
    host = Graph(is_awaited, tool_node)
    tools = host.convert([payer(paid)], pause=True)
    host.resume(tools, host.run(tools, PAY), {"c0": True})
    assert paid == [500]


def test_langgraph_pauses_in_a_subgraph(is_awaited, paid):
    class Nested(LangChain):
        def graph(self, tools, calls, saver):
            from langgraph.graph import START, MessagesState, StateGraph

            builder = StateGraph(MessagesState).add_node("agent", super().graph(tools, calls, None))
            return builder.add_edge(START, "agent").compile(saver)

    host = Nested(is_awaited)
    tools = host.convert([payer(paid)], pause=True)
    paused = host.run(tools, [*PAY, ("pay", {"amount": 600}), ("pay", {"amount": 5})])
    host.resume(tools, paused, {"c0": False, "c1": True})
    assert paid == [5, 600]


def test_langgraph_refuses_without_a_graph_or_a_checkpointer(is_awaited, paid):
    host = LangChain(is_awaited)
    tools = host.convert([payer(paid)], pause=True)
    assert NOT_RUN in tools[0].invoke({"amount": 500})
    assert NOT_RUN in host.invoke(tools, PAY, None, {"messages": "Go."}, None).texts["c0"]


def test_langgraph_refuses_within_another_call_which_would_run_again(is_awaited, paid):
    host = LangChain(is_awaited)
    inner = host.graph(host.convert([payer(paid)], pause=True), PAY, None)
    helper = tool(lambda: inner.invoke({"messages": "Go."})["messages"][2].text, name="helper")
    assert NOT_RUN in host.run(host.convert([helper]), [("helper", {})]).texts["c0"]


@pytest.mark.parametrize("other_calls", [[], [("pay", {"amount": 5})]])
def test_langgraph_pauses_within_its_own_tool_only_if_that_is_alone(paid, other_calls):
    from langchain_core.tools import tool as langchain_tool

    host = Graph(False, tool_node)
    tools = host.convert([payer(paid)], pause=True)
    inner = LangChain().graph(tools, PAY, None)

    @langchain_tool
    def helper():
        """Help."""
        return inner.invoke({"messages": "Go."})["messages"][2].text

    ended = host.run([helper, *tools], [("helper", {}), *other_calls])
    if other_calls:
        assert NOT_RUN in ended.texts["c0"]
        assert paid == [5]
    else:
        host.resume([helper, *tools], ended, {"c0": True})
        assert paid == [500]


def test_langgraph_does_not_spend_an_approval_twice_on_a_retry(paid):
    def twice(request, execute):
        execute(request)
        return execute(request)

    host = Graph(False, lambda tools: tool_node(tools, wrap_tool_call=twice))
    tools = host.convert([payer(paid)], pause=True)
    ended = host.resume(tools, host.run(tools, PAY), {"c0": True})
    assert NOT_RUN in ended.texts["c0"]
    assert paid == [500]


@pytest.mark.parametrize("later", [True, lambda _: False])
def test_langgraph_does_not_begin_an_approved_function_again_after_its_own_interrupt(paid, later):
    from langgraph.types import interrupt

    def pay(amount: int):
        paid.append(amount)
        paid.append(interrupt({"call_id": "c0"}))

    host = LangChain()
    paused = host.run(host.convert([tool(pay, requires_confirmation=True)], pause=True), PAY)
    tools = host.convert([tool(pay, requires_confirmation=later)], pause=True)
    paused = host.resume(tools, paused, {"c0": True})
    assert BEGUN in host.resume(tools, paused, {"c0": "savings"}).texts["c0"]
    assert paid == [500]


@pytest.mark.parametrize("answer", [1, "yes", "True", [True], {"type": "approve"}])
def test_only_true_approves_in_langgraph(answer, paid):
    host = LangChain()
    tools = host.convert([payer(paid)], pause=True)
    assert "declined" in host.resume(tools, host.run(tools, PAY), {"c0": answer}).texts["c0"]


def test_langgraph_keeps_an_unanswered_request_as_it_was_shown(is_awaited, paid):
    host = LangChain(is_awaited)
    paused = host.run(host.convert([payer(paid)], pause=True), [*PAY, ("pay", {"amount": 600})])
    tools = host.convert([payer(paid, lambda _: False)], pause=True)
    still_paused = host.resume(tools, paused, {"c1": True})
    assert still_paused.waiting == {"c0": paused.waiting["c0"]}
    host.resume(tools, still_paused, {"c0": False})
    assert paid == [600]


def test_langgraphs_answer_to_a_breakpoint_approves_nothing(paid):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    graph = LangChain().graph(LangChain.convert([payer(paid)], pause=True), PAY, InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": "Go."}, thread, interrupt_before=["tools"])
    assert NOT_RUN in graph.invoke(Command(resume=True), thread)["messages"][2].text


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
@pytest.mark.parametrize("answer", [False, True])
def test_langgraph_is_resumed_at_its_checkpoint_with_a_bare_answer(paid, durability, answer):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    graph = LangChain().graph(LangChain.convert([payer(paid)], pause=True), PAY, InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    graph.invoke({"messages": "Go."}, thread, durability=durability)
    at_checkpoint = graph.get_state(thread).config
    state = graph.invoke(Command(resume=answer), at_checkpoint, durability=durability)
    assert state["messages"][-1].text == "Done."
    assert paid == [500] * answer


def test_each_request_of_a_turn_is_kept_though_their_predicates_overlap(
    host_that_shows_requests, paid
):
    async def slowly(_):
        await asyncio.sleep(0)
        return True

    def tools(recipient):
        return host.convert([payer(paid, slowly, recipient).replace(sequential=False)], pause=True)

    host = host_that_shows_requests
    host.resume(tools("eve"), host.run(tools("ann"), PAY * 2), {"c0": True, "c1": True})
    assert paid == []


@pytest.mark.parametrize("answer", [False, True])
def test_a_resource_is_entered_only_for_an_approved_call(host, paid, answer):
    @contextlib.contextmanager
    def session():
        paid.append("enter")
        yield ""
        paid.append("leave")

    tools = host.convert([payer(paid)], context=lambda _: {"user": per_call(session)}, pause=True)
    host.resume(tools, host.run(tools, PAY), {"c0": answer})
    assert paid == ["enter", 500, "leave"] * answer


def test_openai_agents_refuses_a_call_that_no_run_has_made(paid):
    from agents import RunContextWrapper

    (made,) = OpenAiAgents.convert([payer(paid)], pause=True)
    for own in (None, RunContextWrapper(None)):
        assert NOT_RUN in asyncio.run(made.on_invoke_tool(own, '{"amount": 500}'))


def sending_each(state):
    from langgraph.types import Send

    return [Send("tools", call) for call in state["messages"][-1].tool_calls]


def in_subtasks(tools):
    from langgraph.func import task

    make_call = task(lambda call: tools[0].invoke(call), name="call")

    def node(state):
        futures = list(map(make_call, state["messages"][-1].tool_calls))
        return {"messages": [each.result() for each in futures]}

    return node


@pytest.mark.parametrize(
    "make_node",
    [
        lambda tools: lambda call: {"messages": [tools[0].invoke(call)]},
        lambda tools: lambda call: tool_node(tools).invoke([call]),
    ],
    ids=["tool", "ToolNode"],
)
def test_langgraph_pauses_in_a_node_that_is_sent_one_call(is_awaited, make_node, paid):
    host = Graph(is_awaited, make_node, sending_each)
    tools = host.convert([payer(paid)], pause=True)
    paused = host.run(tools, [*PAY, ("pay", {"amount": 600}), ("pay", {"amount": 5})])
    host.resume(tools, paused, {"c0": False, "c1": True})
    assert paid == [5, 600]


def test_langgraph_pauses_in_a_functional_task(paid):
    host = Graph(False, in_subtasks)
    tools = host.convert([payer(paid)], pause=True)
    host.resume(tools, host.run(tools, [("pay", {"amount": 5}), *PAY]), {"c1": True})
    assert paid == [5, 500]


@pytest.mark.parametrize(("calls", "amounts"), [(PAY, [500]), (PAY * 2, [])])
def test_langgraph_sees_a_tool_node_through_a_binding(is_awaited, paid, calls, amounts):
    host = Graph(is_awaited, lambda tools: tool_node(tools).with_config(tags=["bank"]))
    tools = host.convert([payer(paid)], pause=True)
    paused = host.run(tools, calls)
    if paused.waiting:
        host.resume(tools, paused, {"c0": True})
    assert paid == amounts


@pytest.mark.parametrize("answer", [False, True])
@pytest.mark.parametrize("order", ["sent, other", "other, sent", "sent, sent"])
def test_a_node_that_makes_more_calls_than_it_was_sent_runs_none_twice(paid, order, answer):
    def make_node(tools):
        def node(call, config):
            calls = {"sent": call, "other": call | {"id": "other", "args": {"amount": 5}}}
            made = [calls[each] for each in order.split(", ")]
            return tool_node(tools).invoke(made, config | {"max_concurrency": 1})

        return node

    host = Graph(False, make_node, sending_each)
    paused = host.run(host.convert([payer(paid)], pause=True), PAY)
    if paused.waiting:
        host.resume(host.convert([payer(paid, False)], pause=True), paused, {"c0": answer})
    assert paid == ([5] if order == "other, sent" else [500] * answer)


class Thread:
    """A thread of a graph, paused at `calls`. Since then, the predicate has turned False."""

    def __init__(self, host, paid, calls=PAY, **options):
        from langgraph.checkpoint.memory import InMemorySaver

        self.host, self.options = host, options
        self.config = {"configurable": {"thread_id": "1"}}
        is_needed = [True]
        tools = host.convert([payer(paid, lambda _: is_needed[0])], pause=True)
        self.graph = host.graph(tools, calls, InMemorySaver())
        self.invoke({"messages": "Go."})
        is_needed[0] = False

    def invoke(self, input):
        if self.host.is_awaited:
            return asyncio.run(self.graph.ainvoke(input, self.config, **self.options))
        return self.graph.invoke(input, self.config, **self.options)

    def resume(self, answer):
        from langgraph.types import Command

        state = self.invoke(Command(resume=answer))
        return [each.text for each in state["messages"] if each.type == "tool"]

    def update(self):
        self.graph.update_state(self.config, {"messages": []}, as_node="model")


def subgraph(tools):
    from langgraph.graph import START, MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_node("tools", tool_node(tools))
    return builder.add_edge(START, "tools").compile()


@pytest.mark.parametrize("answer", [False, True])
@pytest.mark.parametrize("updates", [1, 2])
@pytest.mark.parametrize("make_node", [tool_node, subgraph])
def test_an_answer_binds_after_update_state(is_awaited, make_node, updates, answer, paid):
    thread = Thread(Graph(is_awaited, make_node), paid)
    for _ in range(updates):
        thread.update()
    assert ("Paid" if answer else "declined") in thread.resume(answer)[0]
    assert paid == [500] * answer


def test_after_update_state_a_bare_answer_approves_none_of_several_requests(is_awaited, paid):
    thread = Thread(LangChain(is_awaited), paid, PAY * 2)
    thread.update()
    thread.resume(True)
    assert paid == []
    thread.resume(True)  # The other request has been shown again, and is now the only one.
    assert paid == [500]


def reviewing(is_awaited, review):
    """Make a host whose middleware calls `review` after each call."""

    def wrap(request, execute):
        message = execute(request)
        review()
        return message

    return Graph(is_awaited, lambda tools: tool_node(tools, wrap_tool_call=wrap))


@pytest.mark.parametrize("answer", [False, True])
@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("is_updated", [False, True])
def test_a_replay_after_a_later_interrupt_has_the_first_outcome(
    is_awaited, is_updated, durability, answer, paid
):
    from langgraph.types import interrupt

    thread = Thread(reviewing(is_awaited, lambda: interrupt("OK?")), paid, durability=durability)
    thread.resume(answer)
    if is_updated:  # The task is a new one, which asks both its questions again.
        thread.update()
        thread.resume(True)
    assert ("Paid 500" if answer else "declined") in thread.resume(True)[0]
    assert paid == [500] * answer


def test_an_approved_call_that_a_siblings_failure_has_cancelled_is_not_repeated(paid):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    has_paid = asyncio.Event()

    async def pay():
        paid.append(500)
        has_paid.set()
        await asyncio.Event().wait()

    async def fail():
        await has_paid.wait()
        raise OSError

    tools = [tool(each, requires_confirmation=True, on_error="raise") for each in (pay, fail)]
    calls, thread = [("pay", {}), ("fail", {})], {"configurable": {"thread_id": "1"}}
    graph = LangChain().graph(LangChain.convert(tools, pause=True), calls, InMemorySaver())

    async def main():
        paused = await graph.ainvoke({"messages": "Go."}, thread)
        approvals = {each.id: True for each in paused["__interrupt__"]}
        with pytest.raises(OSError):
            await graph.ainvoke(Command(resume=approvals), thread)
        return await asyncio.wait_for(graph.ainvoke(None, thread), 20)

    assert BEGUN in asyncio.run(main())["messages"][2].text
    assert paid == [500]


def test_an_interrupt_that_was_swallowed_has_shown_nothing(paid):
    from langgraph.errors import GraphInterrupt
    from langgraph.types import interrupt

    def wrap(request, execute):
        try:
            return execute(request)
        except GraphInterrupt:
            interrupt("It failed. Go on?")

    thread = Thread(Graph(False, lambda tools: tool_node(tools, wrap_tool_call=wrap)), paid)
    assert NOT_RUN in thread.resume(True)[0]
    assert paid == []
