import json
import shutil
import subprocess
import sys

import pytest

from boltvoice.chat.wire import prompt_from_wire
from tests.cli.running import boltvoice
from tests.data import ROOT


def test_conversation_is_stored_continued_exported_and_deleted(empty_home, chat_server):
    for line in ("I am Zoé", "Who am I?"):
        chatted = boltvoice("chat", "--base-url", chat_server.url, "--conversation", "zoé", stdin=line)
        assert (chatted.returncode, chatted.stdout) == (0, "Fine.\n")
    assert chat_server.requests[-1]["messages"][1]["content"] == "I am Zoé"

    [listed] = json.loads(boltvoice("conversations", "list", "--json").stdout)["conversations"]
    assert (listed["name"], listed["agent"], listed["turns"]) == ("zoé", "shop", 2)
    [line] = boltvoice("conversations", "export").stdout.splitlines()
    prompt = prompt_from_wire(json.loads(line))
    assert [message.content for message in prompt.messages[1:]] == ["I am Zoé", "Fine.", "Who am I?", "Fine."]
    assert prompt.tools[0].name == "check_stock"

    assert boltvoice("conversations", "delete", "zoé").returncode == 0
    missing = boltvoice("conversations", "export", "zoé")
    assert missing.returncode == 2 and "No conversation called" in missing.stderr


def test_conversation_goes_on_where_no_file_can_grow(empty_home, chat_server):
    resource = pytest.importorskip("resource")
    (folder := empty_home / "conversations").mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "fixtures" / "conversations-v1.sqlite3", folder / "conversations.sqlite3")
    chatted = subprocess.run(
        [sys.executable, "-m", "boltvoice", "chat", "--base-url", chat_server.url, "--conversation", "ada"],
        input="Hello\nHello again",
        capture_output=True,
        encoding="utf-8",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert (chatted.returncode, chatted.stdout) == (0, "Fine.\nFine.\n")
    assert "disk may be full" in chatted.stderr and "outcome unknown" in chatted.stderr
    assert "Book Monday" in chat_server.requests[0]["messages"][1]["content"]
