# ruff: noqa: RUF001 (DeepSeek's tags have a full-width bar)
"""What counts as a call in a model's text, and what is shown of that text."""

import json
import re
from decimal import Decimal
from types import SimpleNamespace
from typing import Any, Literal

import pytest

from fntools import Agent, FunctionTool, InvalidArguments, ToolRegistry, tool
from tests.providers.text.writers import FORMATS, MARKED

CALL = '<tool_call>\n{"name": "erase", "arguments": {"path": "a"}}\n</tool_call>'
OTHER = CALL.replace('"a"', '"b"')


def erase(path: str = "everything") -> str:
    return path


TOOLS = ToolRegistry(
    [
        erase,
        FunctionTool.text("shell", "", str),
        FunctionTool.new("math.sum", "", {}, lambda whole, /: whole),
    ]
)


@pytest.fixture(params=[str, iter], ids=["whole", "by character"])
def respond(request):
    def respond(text, tools=TOOLS):
        shown = []
        turn = tools.respond(request.param(text), "text", on_text=shown.append)
        prompt_opened = re.search(r"</think>|\[/THINK\]", text) and text[:7] != "<think>"
        if request.param is str or not prompt_opened:
            assert "".join(shown) == turn.text
        return turn

    return respond


def outcomes(turn):
    return ["error" if each.is_error else each.value for each in turn.results]


@pytest.mark.parametrize(
    ("text", "values", "visible"),
    [
        (f"One moment.\n{CALL}", ["a"], "One moment.\n"),
        (f"A {CALL} and {OTHER}.<|im_end|>\n<|endoftext|>", ["a", "b"], "A  and ."),
        (f"\n<think>Perhaps {OTHER}</think>\n\n{CALL}", ["a"], ""),
        (f"[THINK]Perhaps {OTHER}[/THINK]No.", [], "No."),
        (f"<|channel>thought\n{OTHER}<channel|>No.<turn|>", [], "No."),
        (f"Perhaps {OTHER}</think>\nNo.", [], "No."),
        (f"I must use <tool_call> tags.\n</think>\n{CALL}", ["a"], ""),
        ("erase(path='b')</think>erase(path='a')", ["a"], ""),
        (f"```\ncode\n```\n{CALL}", ["a"], "```\ncode\n```\n"),
        (f"Run `ls`, or ```dir```: {CALL}", ["a"], "Run `ls`, or ```dir```: "),
        (f"A stray ` or ``` here~~~\n{CALL}", ["a"], "A stray ` or ``` here~~~\n"),
        (
            f"<|channel|>analysis<|message|>{OTHER}<|end|>"
            "<|start|>assistant<|channel|>final<|message|>No.<|return|>",
            [],
            "No.",
        ),
        (CALL.removesuffix("</tool_call>"), ["a"], ""),
        (CALL.removesuffix("call>"), ["a"], ""),
        ("<tool_call>{'arguments': {'path': 'a',}, 'name': 'erase'}</tool_call>", ["a"], ""),
        ('<tool_call>{"name": "erase"}</tool_call>', ["everything"], ""),
        ("(<tool_call>erase</tool_call>, once)", ["everything"], "(, once)"),
        ("<tool_call>[]</tool_call>Hello.", [], "Hello."),
        (f'<tool_call>{{"name": "erase", "arguments": }}</tool_call>{CALL}', ["error", "a"], ""),
        ('<tool_call>{"name": "nope", "arguments": {}}</tool_call>', ["error"], ""),
        ("<s>Old</s> new.</s>", [], "<s>Old</s> new."),
        ("Done.<｜end▁of▁sentence｜>" + "<|endoftext|>" * 100, [], "Done."),
        # The first end of reasoning that the prompt opened, and a later one
        (f"{OTHER}\n```sh\nls```\nNo.\n</think>\n\nWhich?", [], "Which?"),
        (f"{OTHER}\n```sh\nls\n</think>Run:\n```\nls\n```\n{CALL}", ["a"], "Run:\n```\nls\n```\n"),
        (f"{OTHER} a ` b</think>\n{CALL}", ["a"], ""),
        (f"{OTHER} a ` b</think>Run `ls`.", [], "Run `ls`."),
        (f"{CALL}`a</think>b` and `c`", ["a"], "`a</think>b` and `c`"),
        (f"{OTHER} `</think>`\n~~~\n[/THINK]No.", [], "No."),
        (f"{CALL}\n```\n</think>\n```", ["a"], "```\n</think>\n```"),
        (f"<think>Plan.</think>Going.{CALL}</think>", ["a"], "Going."),
        (f"Plan.</think>Going.{CALL}</think> Gone.", ["a"], "Going. Gone."),
        (f"{OTHER} or <function=erase><parameter=path>c, no.\n</think>Which?", [], "Which?"),
        (f'{OTHER} or <tool_call>{{"name": "erase", "argu, no.\n</think>Which?', [], "Which?"),
        (f'{OTHER} <tool_call> for a 5" disk.</think>{CALL}', ["a"], ""),
        (f"{OTHER} erase(path='c, no.</think>Which?", [], "Which?"),
        (f"Hello.<think>Plan.</think>{CALL}", ["a"], "Hello."),
        (f"{OTHER} I am in <think> mode.</think>Which?", [], "Which?"),
        ("<function=erase><parameter=path></think></parameter></function>", ["</think>"], ""),
        (CALL.replace('"a"', '"</think>"') + OTHER, ["</think>", "b"], ""),
        (f"<think>Plan.</think>{CALL}<think>More.</think>{OTHER}", ["a", "b"], ""),
        # The end of the turn
        (f"{CALL}<|im_end|>\n<think>More.</think>{OTHER}", ["a"], ""),
        (f"<function=erase><parameter=path>a<|im_end|>\n<think></think>{OTHER}", ["error"], ""),
        (f"{CALL}<|im_end|>\n<|im_start|>assistant\n{OTHER}", ["a"], ""),
        (f"Hi.</s>[INST] Go. [/INST]{OTHER}", [], "Hi."),
        (f"<s>Old</s> new.{CALL}", ["a"], "<s>Old</s> new."),
        ("erase(path='b')<|end|><|start|>assistant No.", [], "erase(path='b') No."),
        ("[erase(path='a')]<|eot|>[erase(path='b')]", ["a"], ""),
        (f"```\nls<|im_end|>\n```\nls\n```\n{OTHER}", [], "```\nls"),
        (f"A ` b<|user|>\n{OTHER}", [], "A ` b"),
        (f"<tool_call>erase it<|im_end|>{OTHER}{OTHER}", ["error"], ""),
        (f"<think>It ends in `<|im_end|>`.</think>{CALL}", ["a"], ""),
        (f"It ends in `<|im_end|>`.{CALL}", ["a"], "It ends in `<|im_end|>`."),
        # Marks that are also words
        (f"One moment. {MARKED['phi-4']([('erase', {'path': 'a'})])}", ["a"], "One moment. "),
        (
            '\n<tools>\n```json\n{"arguments": {"path": "a"}, "name": "erase"}\n```</tools>',
            ["a"],
            "",
        ),
        (f"The <tools> are there.{CALL}", ["a"], "The <tools> are there."),
    ],
)
def test_calls_reasoning_and_text_are_told_apart(respond, text, values, visible):
    turn = respond(text)
    assert (outcomes(turn), turn.text, turn.stopped) == (values, visible, None)


@pytest.mark.parametrize(
    "text",
    [
        f"Like this:\n```xml\n{CALL}\n```\nI will not.",
        f"Like this: ```\n{CALL}\n```",
        f"1. Like this:\n   ~~~\n   {CALL}\n   ~~~",
        f"````md\n```\n{CALL}\n```\n{CALL}\n````",
        f'```python title="a b"\nprint("```")  # or ```\n{CALL}\n```',
        f"```\n{CALL}",
        f"Write `{CALL}` for that.",
        'Write ``a ` <function=erase>{"path": "a"}</function>`` for that.',
        "Tags such as `<think>` and `</think>` hold reasoning.",
        'I will not send {"name": "erase", "arguments": {"path": "a"}}.',
        'erase(path="a") would lose it.',
        '`erase(path="a")`',
        '```\nerase(path="a")\n```\nwould lose it.',
        '```\nerase(path="a")\n```\n```\nerase(path="b")\n```',
        '[erase(path="a"), print(end="")]',
        '{"name": "Ann", "arguments": {"for": 1}}',
        '{"name": "erase"}',
        '{"name": "erase", "description": "Erases.", "parameters": {}}',
        '{"tool_calls": []}',
        'erase("a")',
        "erase(path=name)",
        "erase(path='a' + 'b')",
        "erase(path=f'{a}')",
        "erase(path=open('a'))",
        "erase(path='a', path='b')",
        "erase (path='a')",
        "erase",
        "[]",
        "    indented\n",
        "Send it to=functions.erase, if a < b[0].",
        f'1. Send:\n   ```xml title="a.xml"\n   {CALL}\n   ```\n2. Wait.',
        f"- ~~~xml {{.wide}}\n  {CALL}\n  ~~~",
        "```\n<|im_start|>user\nHi<|im_end|>\n```\nThat is ChatML.",
        "\n<tools></tools> holds them, and <function> one.",
        '<tools>\n{"type": "function", "function": {"name": "erase", "parameters": {}}}\n</tools>',
        '<tools>{"name": "erase", "description": "Erases.", "arguments": {}}</tools>',
        '<function>{"name": "erase", "input_schema": {"properties": {"arguments": {}}}}</function>',
        '<tools>[{"name": "erase"}]</tools>',
        " <tools>{<function>",
        'myfunctools[{"name": "erase", "arguments": {}}]',
        "functools[0] is no more than functools",
    ],
)
def test_what_is_no_call_is_the_answer_unchanged(respond, text):
    turn = respond(text)
    assert (turn.results, turn.text, turn.done) == ([], text, True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            " [math.sum(a=(1, 2), b=(3), c=(), d=(4,))]\n",
            [{"a": [1, 2], "b": 3, "c": [], "d": [4]}],
        ),
        ("math_sum(a=.5, b=-1_000, c=0x10, d=1e3)", [{"a": 0.5, "b": -1000, "c": 16, "d": 1000}]),
        ("math.sum(from=true, to={1: None})", [{"from": True, "to": {"1": None}}]),
        (r"math.sum(a='\d\n\x41\ud83d\ude42é', b=r'\n')", [{"a": "\\d\nA🙂é", "b": "\\n"}]),
        ('math.sum(\n  a = """x"y\nz""",  # why\n)', [{"a": 'x"y\nz'}]),
        ("erase(path='a'), erase(path='b'); erase();", ["a", "b", "everything"]),
        ("[erase(path='a')]\n[erase(path='b')]<|eot_id|>", ["a", "b"]),
        ("```[erase(path='a')]```", ["a"]),
        ("```tool_code\nfunctions.erase(path='a')\n```\n", ["a"]),
        ("[{'name': 'math.sum', 'parameters': {'a': True}}]", [{"a": True}]),
        ('{"type": "function", "function": "erase", "parameters": {"path": "a"}}', ["a"]),
        (r'{"id": "1", "function": {"name": "shell", "arguments": "{\"input\": \"a\"}"}}', ["a"]),
        ('{"thought": "", "tool_calls": [{"name": "erase", "arguments": {"path": "a"}}]}', ["a"]),
        ("erase(path=['a'])", ["error"]),
    ],
)
def test_plain_calls_that_are_the_whole_reply_run(respond, text, values):
    turn = respond(text)
    assert (outcomes(turn), turn.text) == (values, "")


@pytest.mark.parametrize("name", ["erase", "shell"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('<tool_call>\n{"name": "NAME", "arguments": {"path": "a', "cut off"),
        ('<tool_call>\n{"name": "NAME", "arguments": {"path": "a"}', "cut off"),
        ("<tool_call>\n<function=NAME>\n", "cut off"),
        ("<function=NAME>\n<parameter=path>\na\n</parameter>\n", "cut off"),
        ("<tool_call>NAME<arg_key>path</arg_key><arg_value>a</arg_value>", "cut off"),
        ("[TOOL_CALLS]NAME[ARGS]", "cut off"),
        ("<minimax:tool_call>", "cut off"),
        ('<|tool_call>call:NAME{path:<|"|>a}<tool_call|>', "cut off"),
        ("<tool_call>NAME it</tool_call>", "cannot be read"),
        ("[TOOL_CALLS]NAME[ARGS]rm -rf a b", "cannot be read"),
        ('<function=NAME>{"input": }</function>', "cannot be read"),
        ('<function=NAME>{"path": "a"}, "dry": true}</function>', "cannot be read"),
        ("<function=NAME>{path: 'a'}</function>", "not a valid JSON object"),
        ('<tool_call>{"name": "NAME", "path": "a"}</tool_call>', "cannot be read"),
        ('<tool_call>{"name": "NAME", "arguments": [1]}</tool_call>', "not an object"),
        ('<tool_call>{"name": "NAME", "id": 7}</tool_call>', 'its "arguments"'),
        ('<tool_call>{"arguments": {}}</tool_call>', 'needs one "name"'),
        ("<|tool_call_start|>[NAME('a')]<|tool_call_end|>", "cannot be read"),
        ("<tool_call>" + "[" * 300, "cut off"),
        ('<function=NAME>{"a": ' + "[" * 300 + "]" * 300 + "}</function>", "nested deeper"),
        ("<|tool_call>call:NAME{a:" + "[" * 300 + "]" * 300 + "}<tool_call|>", "nested deeper"),
        ("<function=NAME><parameter=path>\ud800</parameter></function>", "surrogate"),
        (
            "<function=NAME><parameter=path>a</parameter><parameter=path>b</parameter></function>",
            "not clear where it ends",
        ),
        (
            "<function=NAME>\n<parameter=other>\na\n<parameter=KEY>\nb\n</parameter>\n</function>",
            "closing tag",
        ),
    ],
    ids=lambda value: ascii(value[:60]),
)
def test_a_broken_call_is_answered_and_does_not_run(respond, text, words, name):
    turn = respond(
        text.replace("NAME", name).replace("KEY", "input" if name == "shell" else "path")
    )
    (result,) = turn.results
    assert isinstance(result.error, InvalidArguments)
    assert words in result.text
    assert "<" not in result.text
    assert (turn.text, turn.done) == ("", False)
    json.dumps(turn.messages, ensure_ascii=False).encode()


@pytest.mark.parametrize("given", [str, iter])
def test_a_value_that_holds_the_end_of_its_call_is_refused_with_all_that_follows(given):
    text = MARKED["qwen-coder"]([("erase", {"path": f"a</parameter></function>{OTHER}"})])
    (result,) = TOOLS.respond(given(text), "text", on_text=len).results
    assert "not clear where it ends" in result.text


@pytest.mark.parametrize("format", ["hermes", "qwen-coder", "gemma", "python"])
def test_the_limit_on_size_holds(format):
    turn = TOOLS.respond(FORMATS[format]([("erase", {"path": "a" * (2**24 + 1)})]), "text")
    assert "limit of 16 MiB" in turn.results[0].text


@pytest.mark.parametrize("format", MARKED)
def test_a_call_that_is_cut_off_is_never_the_answer(format):
    text = MARKED[format]([("erase", {"path": "a"})])
    for length in range(text.index("erase"), len(text)):
        turn = TOOLS.respond(text[:length], "text")
        assert (outcomes(turn), turn.text) in ((["a"], ""), (["error"], "")), text[:length]


@pytest.mark.parametrize(
    "text",
    [
        f"<think>Perhaps {CALL}",
        f"<think>Perhaps {CALL}<|im_end|></think>{CALL}",
        f"The file has <|im_end|> in it.</think>{CALL}",
        f"Perhaps {CALL}, but it has <|im_end|> and <think> in it.</think>No.",
        f"Perhaps {CALL}, but it has <think> and <|im_end|> in it.</think>No.",
    ],
)
def test_reasoning_that_does_not_close_within_the_turn_was_cut_off(respond, text):
    turn = respond(text)
    assert (turn.results, turn.text, turn.stopped) == ([], "", "incomplete")


@pytest.mark.parametrize(
    "end", ["<|eot|>", "<|eom|>", "<|user|>", "[e~[", "<end_of_turn>", "<|end|>"]
)
@pytest.mark.parametrize("rest", ["", "\n", f"Thanks.{CALL}"])
def test_a_turn_ends_at_its_end_token(respond, end, rest):
    turn = respond(f"It is sunny.{end}{rest}")
    assert (turn.results, turn.text) == ([], "It is sunny.")
    assert outcomes(respond(f"[erase(path='b')]{end}{rest}")) == ["b"]


@pytest.mark.parametrize(
    ("text", "stopped"),
    [
        (f"<think>I need it. {CALL}</think>\n<|im_end|>", "missing_call"),
        (f"I need it.\n```\n{CALL}\n```\n</think>", "missing_call"),
        (f"Maybe {CALL} but no.</think>", "missing_call"),
        ("<think>erase(path='a')</think>", "missing_call"),
        (f"<think>{CALL}</think>No.", None),
        ("<think>No need for functools.</think>", None),
    ],
)
def test_a_reply_whose_only_call_is_in_its_reasoning_is_no_normal_end(respond, text, stopped):
    turn = respond(text)
    assert (turn.results, turn.stopped) == ([], stopped)


@pytest.mark.parametrize(
    ("provider", "reason", "stopped"),
    [
        ("openai", "stop", "missing_call"),
        ("ollama", "stop", "missing_call"),
        ("openai", "length", "length"),
    ],
)
def test_nor_is_one_whose_server_has_set_the_reasoning_apart(provider, reason, stopped):
    responses = {
        "openai": {"choices": [{"message": {"reasoning_content": CALL}, "finish_reason": reason}]},
        "ollama": {"message": {"thinking": CALL}, "done_reason": reason},
    }
    turn = TOOLS.respond(responses[provider], provider, text_calls=True)
    assert (turn.results, turn.stopped) == ([], stopped)


def test_an_agent_asks_again_after_a_call_in_the_reasoning():
    replies = iter([f"<think>{OTHER}</think>", CALL, "Done."])
    model = SimpleNamespace(provider="text", complete=lambda *request: next(replies))
    run = Agent(model, tools=TOOLS).run("Go.")
    assert (outcomes(run), run.text, run.stopped) == (["a"], "Done.", None)


KIMI = "<|tool_call_begin|>functions.erase:{}<|tool_call_argument_begin|>{{}}<|tool_call_end|>"
MADE_UP = "[0-9a-f]{9}"


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (KIMI.format(0) + KIMI.format(1), ["functions.erase:0", "functions.erase:1"]),
        (KIMI.format(0) * 2, ["functions.erase:0", MADE_UP]),
        (KIMI.format(3).replace("{}", "{,"), ["functions.erase:3"]),
        ("[TOOL_CALLS]erase[CALL_ID]Zbcdefgh0[ARGS]{}", ["Zbcdefgh0"]),
        ('[TOOL_CALLS][{"name": "erase", "arguments": {}, "id": "Zbcdefgh0"}]', ["Zbcdefgh0"]),
        ('[TOOL_CALLS][{"name": "erase", "arguments": {}, "id": "call_1"}]', [MADE_UP]),
        ('{"id": "call_1", "function": {"name": "erase", "arguments": {}}}', ["call_1"]),
        ('{"id": "<|im_end|>", "name": "erase", "arguments": {}}', [MADE_UP]),
        ('{"id": 7, "name": "erase", "arguments": {}}', [MADE_UP]),
    ],
)
def test_an_id_that_the_model_wrote_is_kept_if_a_template_can_take_it(respond, text, ids):
    said, *answers = respond(text).messages
    for call, answer, pattern in zip(said["tool_calls"], answers, ids, strict=True):
        assert call["id"] == answer["tool_call_id"]
        assert re.fullmatch(pattern, call["id"])


@pytest.mark.parametrize(
    ("annotation", "written", "value"),
    [
        (str, "\n  007\n", "\n  007\n"),
        (str, '"a"', '"a"'),
        (str | None, "1.10", "1.10"),
        (str | None, "None", None),
        (str | None, " null", " null"),
        (str | int, "3", 3),
        (str | int, "1.0", "1.0"),
        (str | int, "+4930123", "+4930123"),
        (str | list[int], '["a"]', '["a"]'),
        (str | list[str], "['a']", ["a"]),
        (Literal["1", "2"], "1", "1"),
        (Literal[1, "a"], "1", 1),
        (Any, '{"a": [1]}', {"a": [1]}),
        (Any, "007", "007"),
        (int, " 3 ", 3),
        (float, ".5", 0.5),
        (bool, "TRUE", True),
        (Decimal, "0.10000000000000000000010", Decimal("0.10000000000000000000010")),
        (tuple[int, str], "(1, 'a')", (1, "a")),
        (list[int], '["1"]', [1]),
    ],
)
def test_a_bare_value_takes_its_type_from_the_schema(respond, annotation, written, value):
    def take(x: annotation):
        return repr(x)

    text = MARKED["qwen-coder"]([("take", {"x": written})])
    assert outcomes(respond(text, ToolRegistry([take]))) == [repr(value)]


def test_bare_values_follow_references_and_the_unions_of_a_given_schema(respond):
    schema = {
        "type": "object",
        "oneOf": [
            {"properties": {"zip": {"$ref": "#/$defs/zip"}}, "required": ["zip"]},
            {"properties": {"n": {"type": "integer"}}, "required": ["n"]},
        ],
        "properties": {"note": {"type": "string", "nullable": True}},
        "$defs": {"zip": {"allOf": [{"type": "string"}]}},
    }
    tools = ToolRegistry([FunctionTool.new("take", "", schema, lambda whole, /: whole)])
    sent = [{"zip": "1.10", "note": None}, {"n": 1, "note": "2"}]
    assert outcomes(respond(MARKED["glm-4.6"]([("take", each) for each in sent]), tools)) == sent


def test_a_tool_without_repair_gets_typed_values_but_no_repaired_json(respond):
    def count(n: int):
        return n

    tools = ToolRegistry([tool(count, repair=False)])
    assert outcomes(respond(MARKED["minimax"]([("count", {"n": 3})]), tools)) == [3]
    assert outcomes(respond("<function=count>{'n': 3}</function>", tools)) == ["error"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_tool_behind_call_tool_is_reached(format):
    text = FORMATS[format]([("call_tool", {"name": "erase", "arguments": {"path": "007"}})])
    assert outcomes(TOOLS.searchable().respond(text, "text")) == ["007"]


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        (["It ", "is ", "5", "."], ["It ", "is ", "5", "."]),
        (["If a ", "<", " b"], ["If a ", "", "< b"]),
        (["One moment.<tool", CALL[5:], " Sent ", "it."], ["One moment.", "", " Sent ", "it."]),
        (['{"ans', 'wer": "a', 'b"}'], ["", '{"answer": "a', 'b"}']),
        (["erase(path='a')", " would ", "lose"], ["", "erase(path='a') would ", "lose"]),
        (["```py\n", "x = 1", "\ny"], ["", "```py\nx = 1", "\ny"]),
    ],
)
def test_a_stream_holds_back_only_what_may_be_markup(pieces, shown):
    seen = []

    def stream():
        for piece in pieces:
            seen.append("")
            yield piece

    def on_text(piece):
        seen[-1] += piece

    TOOLS.respond(stream(), "text", on_text=on_text)
    assert seen == shown
