from dataclasses import replace

import pytest

from tests.agent.counter import COUNTER, World


@pytest.fixture
def world():
    return World()


@pytest.fixture
def counter(scripted_model, world):
    """Begins a conversation with a variant of the counter agent."""
    return lambda **options: scripted_model.conversation(replace(COUNTER, **options), data=world)
