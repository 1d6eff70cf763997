import pytest

from boltvoice.engine.planning import Demands, Planner, prepare
from boltvoice.errors import ModelUnavailableError
from boltvoice.models.builds import find_build, find_drafter, local_build
from boltvoice.models.catalog import COMPARED
from boltvoice.models.memory.machine import Machine


@pytest.mark.parametrize("name", COMPARED)
def test_a_compared_model_is_planned_from_its_own_header_and_then_fetched(hub, quick_twin, name):
    file = COMPARED[name].gguf
    hub.files[file.repo, file.filename] = quick_twin.read_bytes()
    build = find_build(name)
    assert (build.path, build.footprint) == (None, local_build(name, quick_twin).footprint)
    assert find_drafter(build, "auto") is None

    fetched = prepare(name, Planner(Machine(2**36, 2**36), Demands())).file
    assert (fetched.name, fetched.path.name) == (name, file.filename)
    hub.requests.clear()
    assert (find_build(name).path, hub.requests) == (fetched.path, [])


def test_a_compared_model_that_is_refused_never_falls_back(hub):
    hub.refused.add(COMPARED["gemma-4-e4b"].gguf.repo)
    with pytest.raises(ModelUnavailableError, match="gemma-4-E4B"):
        prepare("gemma-4-e4b", Planner(Machine(2**36, 2**36), Demands()))
