import json

import pytest

from boltvoice import Agent, escalation_tool
from tests.chat_server import refused, streamed
from tests.scripted import call


@pytest.fixture
def escalate(scripted, scripted_model, chat_server):
    async def escalate(**options):
        expert = escalation_tool("large", base_url=chat_server.url, **options)
        conversation = scripted_model.conversation(Agent("A private brief.", tools=[expert]))
        scripted.say(call("ask_expert", question="Is 91 prime?"), "Let me ask.", "It is not.")
        assert (await conversation.send("A private remark.")).calls[0].status == "pending"
        await conversation.settled()
        return conversation.messages[-2].content

    return escalate


async def test_only_the_question_leaves_and_the_answer_comes_as_an_update(escalate, chat_server):
    chat_server.answers.append(streamed({"reasoning": "Hmm."}, {"content": "No: 7 times 13."}))
    assert '"result":"No: 7 times 13."' in await escalate()
    [sent] = chat_server.requests
    assert sent["messages"][-1]["content"] == "Is 91 prime?" and "private" not in json.dumps(sent)


@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("EXPERT_KEY", "Bearer its-own")])
async def test_key_of_the_agents_own_server_is_not_sent(escalate, chat_server, monkeypatch, variable, sent):
    monkeypatch.setenv("BOLTVOICE_REMOTE_API_KEY", "another-server's")
    monkeypatch.setenv("EXPERT_KEY", "its-own")
    await escalate(key_variable=variable)
    assert chat_server.keys == {sent}


async def test_failure_comes_as_an_update_too(escalate, chat_server):
    chat_server.answers.append(refused(401))
    assert "unauthorised" in await escalate()
