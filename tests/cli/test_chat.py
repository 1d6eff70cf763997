import json
import shutil

from boltvoice.agent.loader import load_agent
from tests.cli.running import assert_refused, boltvoice


def test_each_piped_line_gets_a_line(tmp_path):
    (tmp_path / "plain.py").write_text('import boltvoice\nagent = boltvoice.Agent("Chat.")', encoding="utf-8")
    piped = "\ufeffHello\r\n\r\n/Reset\r\nGood morning"
    result = boltvoice("chat", "plain.py", "--model", "tiny", "--max-tokens", 4, stdin=piped, cwd=tmp_path)
    assert result.returncode == 0 and len(result.stdout.splitlines()) == 2 and "afresh" in result.stderr


def test_state_and_notices_can_be_typed(tmp_path, quick_twin):
    source = 'import boltvoice\nagent = boltvoice.Agent("Drive.", state={"fuel": "low"})'
    (tmp_path / "car.py").write_text(source, encoding="utf-8")
    piped = "/state\troute = A7 to Lyon\n/STATE\u00a0fuel=\n/state oops\n/notice Exit ahead.\nWhere to?"
    options = ["--model", quick_twin, "--max-tokens", 2, "--conversation", "trip"]
    result = boltvoice("chat", "car.py", *options, stdin=piped, cwd=tmp_path, BOLTVOICE_HOME=str(tmp_path))
    [visit] = boltvoice("conversations", "export", BOLTVOICE_HOME=str(tmp_path)).stdout.splitlines()
    told, asked = (
        message["content"] for message in json.loads(visit)["messages"] if message["role"] == "user"
    )
    assert told.startswith("CURRENT STATE\nroute: A7 to Lyon\n") and told.endswith("Exit ahead.")
    assert asked == "Where to?" and "/state NAME=VALUE" in result.stderr


def test_home_and_files_may_have_spaces_accents_and_brackets(tmp_path, quick_twin):
    folder = tmp_path / "Zoë's café [100%] #1"
    folder.mkdir()
    model = shutil.copy(quick_twin, folder / "mon modèle.GGUF")
    options = ["--model", model, "--max-tokens", 2, "--conversation", "Zoë"]
    result = boltvoice("chat", "shop", *options, stdin="Ça va ?\r", BOLTVOICE_HOME=str(folder))
    assert result.returncode == 0, result.stderr
    assert list((folder / "prefixes").glob("*.bin"))
    assert "Ça va ?" in boltvoice("conversations", "export", BOLTVOICE_HOME=f'"{folder}" ').stdout


def test_what_an_agent_prints_stays_out_of_the_json(tmp_path, quick_twin):
    source = 'import boltvoice\nprint("Opening up.")\nagent = boltvoice.Agent("Chat.")'
    (tmp_path / "loud.py").write_text(source, encoding="utf-8")
    options = ["--text", "Hi", "--model", quick_twin, "--max-tokens", 2, "--json"]
    result = boltvoice("ask", "loud.py", *options, cwd=tmp_path)
    assert json.loads(result.stdout)["transcript"] == "Hi" and "Opening up." in result.stderr


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "shop.py").write_text("mine", encoding="utf-8")
    assert_refused(boltvoice("init", cwd=tmp_path), 2, "already exists")
    assert (tmp_path / "shop.py").read_text(encoding="utf-8") == "mine"


def test_copied_example_is_an_agent(tmp_path):
    assert boltvoice("init", "robot", cwd=tmp_path).returncode == 0
    assert load_agent(str(tmp_path / "robot.py")).instructions.startswith("ROLE")
