"""The litellm recipe on the real litellm. It needs an environment of its own: `make litellm`."""

from tests.loopback import add_then_answer, serving
from tests.test_docs import check_output, recipe

MORE = """
litellm.suppress_debug_info = True
shown = []
print(agent.run("Again.", on_text=shown.append).usage.output_tokens, "".join(shown))
# > 14 It is 5.
print(agent.run("Fail later.").results)
# > [<ToolResult 'add': '5'>]
agent = Agent("openai/anthropic/claude-sonnet-5-5", tools=[add], client=litellm.LiteLLM())
print(agent.run("Go.").text)
# > It is 5.
"""


def test_litellm_gets_whole_thinking_back_and_falls_back_in_the_middle_of_a_run(tmp_path):
    requests = []

    def next_turn(body):
        requests.append(body)
        turn = add_then_answer(body)
        is_down = "Fail later." in str(body) and "text" in turn
        return 500 if is_down and body["model"].startswith("claude") else turn

    with serving(next_turn) as environment:
        check_output(recipe("## Other clients") + MORE, tmp_path, environment)
    _, _, _, after_stream, _, failed, fallen_back, _, _ = requests[4:]
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2VhbA=="}
    assert after_stream["messages"][1]["content"][0] == thinking
    assert failed["model"] == "claude-sonnet-5-5"
    assert fallen_back["model"] == "gpt-5.5"
    assert fallen_back["messages"][-1]["content"] == "5"
