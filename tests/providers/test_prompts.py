"""A prompt of texts and pictures, as each real SDK sends it."""

import base64

import botocore.session
import botocore.stub
import pytest

from fntools import Agent, DefinitionError, Image, Pending, tool
from fntools.providers._lookup import PROVIDERS, prompt_message
from tests.providers import wire
from tests.providers.test_limits import picture

DOT = picture()
DATA = base64.b64encode(DOT.data).decode()
URL = f"data:image/png;base64,{DATA}"
PROMPT = ["Look:", DOT, "What is it?"]
SENT = {
    "openai": {
        "content": [
            {"type": "text", "text": "Look:"},
            {"type": "image_url", "image_url": {"url": URL}},
            {"type": "text", "text": "What is it?"},
        ]
    },
    "openai-responses": {
        "content": [
            {"type": "input_text", "text": "Look:"},
            {"type": "input_image", "image_url": URL, "detail": "auto"},
            {"type": "input_text", "text": "What is it?"},
        ]
    },
    "anthropic": {
        "content": [
            {"type": "text", "text": "Look:"},
            {
                "type": "image",
                "source": {"type": "base64", "media_type": "image/png", "data": DATA},
            },
            {"type": "text", "text": "What is it?"},
        ]
    },
    "gemini": {
        "parts": [
            {"text": "Look:"},
            {
                "inlineData": {
                    "mime_type": "image/png",
                    "data": base64.urlsafe_b64encode(DOT.data).decode(),
                }
            },
            {"text": "What is it?"},
        ]
    },
    "ollama": {"content": "Look:\n\nWhat is it?", "images": [DATA]},
}


@tool(requires_confirmation=True)
def pay() -> str:
    return "Paid."


def first_message(body):
    return (body.get("messages") or body.get("input") or body["contents"])[0]


def pause_store_and_resume(agent):
    paused = agent.run(PROMPT, pause=True)
    return agent.resume(Pending.from_json(paused.pending.to_json()), [True])


@pytest.mark.parametrize("provider", SENT)
def test_a_picture_is_sent_in_its_place_and_again_after_a_stored_pause(provider):
    turns = [wire.response(provider, [("pay", {}, "c1")]), wire.response(provider, text="A dot.")]
    client, sent = wire.client(provider, turns)
    run = pause_store_and_resume(Agent(f"{provider}/m", tools=[pay], client=client))
    assert run.text == "A dot."
    assert list(map(first_message, sent)) == [{"role": "user", **SENT[provider]}] * 2


def test_botocore_takes_a_picture_also_after_a_stored_pause():
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = botocore.session.get_session().create_client(
        "bedrock-runtime", region_name="us-east-1", endpoint_url=wire.URL, **keys
    )
    firsts = []

    class Converse:
        provider = "bedrock"

        def complete(self, system, messages, tools):
            firsts.append(messages[0]["content"])
            return client.converse(modelId="m", messages=messages, toolConfig=tools)

    with botocore.stub.Stubber(client) as stubs:
        stubs.add_response("converse", wire.response("bedrock", [("pay", {}, "c1")]))
        stubs.add_response("converse", wire.response("bedrock", text="A dot."))
        assert pause_store_and_resume(Agent(Converse(), tools=[pay])).text == "A dot."
    image = {"image": {"format": "png", "source": {"bytes": DOT.data}}}
    assert firsts == [[{"text": "Look:"}, image, {"text": "What is it?"}]] * 2


@pytest.mark.parametrize("provider", PROVIDERS)
def test_blank_texts_are_left_out_and_a_tuple_is_a_list(provider):
    assert prompt_message(provider, ("", "One.", " \n")) == prompt_message(provider, ["One."])


def test_a_format_without_pictures_takes_a_list_of_texts():
    assert prompt_message("text", ["One.", "Two."]) == {"role": "user", "content": "One.\n\nTwo."}


@pytest.mark.parametrize(
    ("provider", "prompt", "message"),
    [
        ("openai", [], "A prompt is a string, or a list of strings and Images"),
        ("openai", [" "], "A prompt is"),
        ("openai", DOT, "A prompt is"),
        ("openai", ["Look:", DOT.data], "A prompt is"),
        ("openai", [["Look:"]], "A prompt is"),
        ("openai", [{"role": "user", "content": "Hi."}], "history="),
        ("text", PROMPT, '"text" takes no pictures'),
        ("gemini", [DOT, picture(kind="gif")], "picture 2.*image/gif"),
        ("ollama", [Image(b"<svg/>", "image/svg+xml")], "image/svg"),
        ("openai-responses", [Image(b"broken", "image/png")], "its data is not image/png"),
        ("anthropic", [picture(8001)], "8000 pixels"),
        ("anthropic", [picture(2001)] * 21, "2000 pixels"),
        ("anthropic", [DOT] * 101, "too many"),
        ("bedrock", [DOT] * 21, "too many"),
        ("bedrock", [Image(DOT.data.ljust(4 * 2**20))], "the limit is 3,932,160 bytes"),
    ],
)
def test_a_prompt_that_cannot_be_sent_is_refused(provider, prompt, message):
    with pytest.raises(DefinitionError, match=message):
        prompt_message(provider, prompt)
