import pytest

import boltvoice
from tests.chat_server import refused, streamed

BOLT = "nvidia-nemotron-3.5-bolt-e4b"


@pytest.mark.parametrize(
    ("answer", "field"),
    [
        (streamed({"content": "Hi"}), "thinking_token_budget"),
        (refused(400, "thinking_token_budget is set but reasoning_config is not configured."), None),
    ],
)
async def test_vllm_gets_a_budget_only_if_it_takes_one(chat_server, answer, field):
    chat_server.routes["/v1/models"] = {"data": [{"id": "m", "owned_by": "vllm"}]}
    chat_server.answers.append(answer)
    async with boltvoice.load(base_url=chat_server.url) as model:
        assert model.engine.served.kind.budget_field == field


@pytest.mark.parametrize(("loads", "context"), [(True, 6000), (False, 4096)])
async def test_lm_studio_loads_bolt_before_its_context_is_believed(chat_server, caplog, loads, context):
    class Routes(dict):
        def __getitem__(self, path):
            if path == f"/api/v0/models/{BOLT}" and loads and chat_server.requests:
                return {"state": "loaded", "loaded_context_length": 6000}
            return super().__getitem__(path)

    listing = [{"id": name, "owned_by": "organization_owner"} for name in ("embedder", BOLT)]
    unloaded = {"state": "not-loaded", "max_context_length": 131_072, "loaded_context_length": 131_072}
    chat_server.routes = Routes({"/v1/models": {"data": listing}, f"/api/v0/models/{BOLT}": unloaded})
    async with boltvoice.load("bolt", base_url=chat_server.url) as model:
        assert (model.name, model.engine.context) == (BOLT, context)
    assert ("has not loaded" in caplog.text) != loads
