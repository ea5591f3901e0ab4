"""The recipes for other clients, beyond what they print: what each of them sends."""

from tests.loopback import add_then_answer, serving
from tests.test_docs import check_output, recipe

# litellm cannot be installed beside the search recipe's tokenizers. See `litellm_recipe.py`.
CHAT_AS_LITELLM = """
import sys, types, openai

def completion(fallbacks, **keywords):
    return openai.OpenAI().chat.completions.create(**keywords)

sys.modules["litellm"] = types.SimpleNamespace(completion=completion)
"""
MORE = """
print(agent.run("Again.", on_text=len).usage.output_tokens)
# > 14
print(Agent(converse).run("With no tools.").text)
# > It is 5.
"""


def test_each_client_gets_its_settings_and_no_empty_part(tmp_path):
    requests = []

    def next_turn(body):
        requests.append(body)
        return {"text": "It is 5."} if "no tools" in str(body) else add_then_answer(body)

    with serving(next_turn) as environment:
        check_output(CHAT_AS_LITELLM + recipe("## Other clients") + MORE, tmp_path, environment)
    azure, _, converse, _, whole, _, streamed, _, bare = requests
    assert azure["model"] == "my-deployment"
    assert converse["system"] == [{"text": "Be brief."}]
    assert converse["inferenceConfig"] == {"maxTokens": 8000}
    assert "stream" not in whole
    assert streamed["stream"] is True
    assert bare.keys() == {"messages"}
