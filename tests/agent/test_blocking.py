import pydantic

from boltvoice import Agent


class Answer(pydantic.BaseModel):
    yes: bool


def test_script_asks_without_an_event_loop_of_its_own():
    agent = Agent("Answer briefly.")
    assert agent.ask("Say hello.", model="tiny", max_tokens=16).strip()
    assert isinstance(agent.ask("Is snow cold?", as_type=Answer, model="tiny", max_tokens=16), Answer)
