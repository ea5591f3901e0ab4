# ruff: noqa: RUF001 (DeepSeek's tags have a full-width bar)
"""Each format, as a function from a list of (name, arguments) to what a model would write."""

import json


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def bare(value, scalar=dumps):
    if isinstance(value, str):
        return value
    return dumps(value) if isinstance(value, dict | list) else scalar(value)


def envelope(name, arguments):
    return {"name": name, "arguments": arguments}


def python(name, arguments):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


def qwen_coder(name, arguments):
    values = (f"<parameter={k}>\n{bare(v, str)}\n</parameter>\n" for k, v in arguments.items())
    return f"<function={name}>\n{''.join(values)}</function>"


def glm(name, arguments, gap):
    values = (
        f"<arg_key>{k}</arg_key>{gap}<arg_value>{bare(v)}</arg_value>{gap}"
        for k, v in arguments.items()
    )
    return f"<tool_call>{name}{gap}{''.join(values)}</tool_call>"


def invoke(name, arguments, prefix=""):
    def parameter(key, value):
        kind = f' string="{dumps(isinstance(value, str))}"' if prefix else ""
        return f'<{prefix}parameter name="{key}"{kind}>{bare(value)}</{prefix}parameter>\n'

    values = "".join(parameter(*each) for each in arguments.items())
    return f'<{prefix}invoke name="{name}">\n{values}</{prefix}invoke>\n'


def gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(gemma, value)) + "]"
    if isinstance(value, str):
        return f'<|"|>{value}<|"|>'
    return "None" if value is None else dumps(value)


def each(write, between="", before="", after=""):
    return lambda calls: before + between.join(write(*call) for call in calls) + after


def deepseek(write):
    return each(
        lambda n, a: f"<｜tool▁call▁begin｜>{write(n, dumps(a))}<｜tool▁call▁end｜>",
        before="<｜tool▁calls▁begin｜>",
        after="<｜tool▁calls▁end｜>",
    )


def as_json(name, arguments):
    return dumps(envelope(name, arguments))


MARKED = {
    "hermes": each(lambda n, a: f"<tool_call>\n{as_json(n, a)}\n</tool_call>", "\n"),
    "smollm": each(as_json, ", ", "<tool_call>[", "]</tool_call>"),
    "mistral-nemo": each(
        lambda n, a: dumps(envelope(n, a) | {"id": "abcdefgh0"}), ", ", "[TOOL_CALLS][", "]"
    ),
    "llama-tag": each(as_json, "; ", "<|python_tag|>"),
    "granite-20b": each(lambda n, a: f"<function_call> {as_json(n, a)}", " "),
    "ministral": each(lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{dumps(a)}"),
    "mistral-small": each(lambda n, a: f"[TOOL_CALLS]{n}[CALL_ID]abcdefgh0[ARGS]{dumps(a)}"),
    "deepseek-3.1": deepseek(lambda n, a: f"{n}<｜tool▁sep｜>{a}"),
    "deepseek-r1": deepseek(lambda n, a: f"function<｜tool▁sep｜>{n}\n```json\n{a}\n```"),
    "kimi": each(
        lambda n, a: (
            f"<|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{dumps(a)}"
            "<|tool_call_end|>"
        ),
        before="<|tool_calls_section_begin|>",
        after="<|tool_calls_section_end|>",
    ),
    "gpt-oss-template": each(
        lambda n, a: f" to=functions.{n}<|channel|>commentary json<|message|>{dumps(a)}<|call|>",
        "<|start|>assistant",
    ),
    "gpt-oss-model": each(
        lambda n, a: (
            f"<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{dumps(a)}<|call|>"
        ),
        "<|start|>assistant",
    ),
    "functionary": each(lambda n, a: f"<function={n}>{dumps(a)}</function>"),
    "qwen-coder": each(lambda n, a: f"<tool_call>\n{qwen_coder(n, a)}\n</tool_call>", "\n"),
    "qwen-coder-unwrapped": each(qwen_coder, "\n"),
    "glm-4.6": each(lambda n, a: glm(n, a, "\n"), "\n"),
    "glm-4.7": each(lambda n, a: glm(n, a, "")),
    "minimax": each(invoke, "", "<minimax:tool_call>\n", "</minimax:tool_call>"),
    "deepseek-3.2": each(
        lambda n, a: invoke(n, a, "｜DSML｜"),
        before="<｜DSML｜function_calls>\n",
        after="</｜DSML｜function_calls>",
    ),
    "deepseek-4.1": each(
        lambda n, a: invoke(n, a, "｜DSML｜ "), "", "<｜DSML｜ calls>\n", "</｜DSML｜ calls>"
    ),
    "gemma": each(lambda n, a: f"<|tool_call>call:{n}{gemma(a)}<tool_call|>"),
    "lfm": each(python, ", ", "<|tool_call_start|>[", "]<|tool_call_end|>"),
    "mistral-bare": each(lambda n, a: f"[TOOL_CALLS]{n}{dumps(a)}"),
    "llama-4": each(python, ", ", "<|python_start|>[", "]<|python_end|>"),
    "granite-3": each(as_json, ", ", "<|tool_call|>[", "]"),
    "phi-4": each(as_json, ", ", "functools[", "]"),
    "phi-4-tags": each(as_json, ", ", "<|tool_calls|>[", "]<|/tool_calls|>"),
    "qwen-2.5-tools": each(as_json, "\n", "<tools>\n", "\n</tools>"),
    "qwen-2.5-function": each(lambda n, a: f"<function>{as_json(n, a)}</function>", "\n"),
    "qwen-2.5-call": each(lambda n, a: f"<function-call>\n{as_json(n, a)}\n</function-call>"),
}
UNMARKED = {
    "llama-json": each(lambda n, a: dumps({"name": n, "parameters": a}), "\n"),
    "xlam": each(as_json, ", ", '{"tool_calls": [', "]}"),
    "fenced-json": each(as_json, ",\n", "```json\n[", "]\n```"),
    "python": each(python, ", ", "[", "]"),
    "fenced-python": each(python, "\n", "```python\n", "\n```"),
}
FORMATS = MARKED | UNMARKED
