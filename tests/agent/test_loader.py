import pytest

from boltvoice import InputError
from boltvoice.agent.loader import example_names, load_agent

SOURCE = 'from boltvoice import Agent\r\n\r\nhelper = Agent("Café.")\r\n'


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_file_loads_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "mon café.PY"
    path.write_bytes(SOURCE.replace("\r\n", newline).encode(encoding))
    agent = load_agent(str(path))
    assert (agent.instructions, agent.name) == ("Café.", "mon café")


def test_file_in_a_legacy_encoding_must_declare_it(tmp_path):
    path = tmp_path / "old.py"
    path.write_bytes(SOURCE.encode("cp1252"))
    with pytest.raises(InputError, match=r"line 3: this is not UTF-8.*Save the file as UTF-8"):
        load_agent(str(path))
    path.write_bytes(f"#!/usr/bin/env python\n# coding: cp1252\n{SOURCE}".encode("cp1252"))
    assert load_agent(str(path)).instructions == "Café."


def test_one_of_several_agents_is_chosen_by_name(tmp_path):
    path = tmp_path / "two.py"
    path.write_text(SOURCE + 'guard = Agent("Halt.")', encoding="utf-8")
    with pytest.raises(InputError, match=r"two\.py:helper or .*two\.py:guard"):
        load_agent(str(path))
    assert load_agent(f"{path}:guard").name == "guard"


@pytest.mark.parametrize("name", example_names())
def test_example_loads_by_name_and_as_a_module(name):
    assert load_agent(name).name == load_agent(f"boltvoice.examples.{name}:agent").name == name


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1", "has no agent"),
        ("\n1 / 0", r"ZeroDivisionError.*line 2"),
        ("def", "SyntaxError"),
        ("exit(3)", "Exit"),
    ],
)
def test_faulty_file_is_explained(tmp_path, source, said):
    (tmp_path / "faulty.py").write_text(source, encoding="utf-8")
    with pytest.raises(InputError, match=said):
        load_agent(str(tmp_path / "faulty.py"))


def test_slip_in_the_name_is_corrected(tmp_path):
    for name in ("hotel.py", "hotel.yaml"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"Did you mean .*hotel\.py\?"):
        load_agent(str(tmp_path / "hotel"))
    with pytest.raises(InputError, match=r"boltvoice eval .*hotel\.yaml"):
        load_agent(str(tmp_path / "hotel.yaml"))


def test_unknown_name_lists_the_examples():
    with pytest.raises(InputError, match="shop"):
        load_agent("shoppe")
