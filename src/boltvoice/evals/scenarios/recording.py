"""Writes a stored conversation as a scenario file that expects what happened, for its author to correct."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any

import yaml

from boltvoice.agent.conventions import EXPLANATION
from boltvoice.agent.loader import example_names, load_agent
from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE
from boltvoice.chat.notation import compact
from boltvoice.errors import InputError
from boltvoice.evals.scenarios.format import VERSION
from boltvoice.yaml_fields import read_scalar

Fields = dict[str, Any]

_HEADER = """\
# A draft. Each turn expects the calls that were made, whether or not they were right.
# Correct them, and add what a reply must say (says) and must not (never_says, never_claims).
"""
_COPIED = "# The agent is a copy. To test the real one, name its file instead: 'agent: my_agent.py'.\n"
_NOTICE, _REMINDER = "this just happened, so speak first", "pending tasks"
_NOT_RUN = ('{"error":"Not done. The arguments', '{"error":"There is no tool', '{"note":"Not run again')
_CANCELLED, _DENIED = "It was cancelled.", "It was not approved"


def scenario_yaml(visits: Sequence[Mapping[str, Any]]) -> str:
    """Return the file for what `Store.export` gave for one conversation: a scenario for each visit."""
    tools = {
        tool["function"]["name"]: tool["function"] for visit in visits for tool in visit.get("tools", ())
    }
    scenarios = []
    for visit in visits:
        about = visit["metadata"]
        name = about["conversation"] + (f" {about['visit']}" if len(visits) > 1 else "")
        if turns := _Turns(tools).of(visit["messages"][1:]):
            scenarios.append({"name": name, "turns": turns})
    if not scenarios:
        raise InputError("That conversation has no turn to make a scenario of.")
    agent = _agent(visits[-1], tools)
    file = {"version": VERSION, "agent": agent, "scenarios": scenarios}
    text = yaml.dump(file, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return _HEADER + ("" if isinstance(agent, str) else _COPIED) + text


def _agent(visit: Mapping[str, Any], tools: Mapping[str, Fields]) -> str | Fields:
    name = visit["metadata"]["agent"]
    instructions = visit["messages"][0]["content"].removesuffix(EXPLANATION).strip()
    if name in example_names():
        example = load_agent(name)
        if (example.instructions, {tool.name for tool in example.tools}) == (instructions, set(tools)):
            return str(name)
    return {"instructions": instructions} | ({"tools": list(tools.values())} if tools else {})


class _Turns:
    """Reads one visit's messages. It marks in `tools` those that turn out to be slow or to need approval."""

    def __init__(self, tools: Mapping[str, Fields]) -> None:
        self._tools = tools
        self._turns: list[Fields] = []
        self._calls: dict[str, Fields] = {}
        self._canned: Fields | None = None
        """The result of the turn's latest call."""
        self._known: Fields = {}
        self._state: Fields = {}
        self._updates: list[Fields] = []
        self._notice = ""
        self._answered = True

    def of(self, messages: Iterable[Mapping[str, Any]]) -> list[Fields]:
        for message in messages:
            text = message["content"] or ""
            if message["role"] == "assistant":
                self._speak(text, message.get("tool_calls", ()))
            elif message["role"] == "tool":
                self._note_result(self._calls[message["tool_call_id"]], text)
            elif text.startswith(CURRENT_STATE):
                self._note_state(text)
            elif text.startswith(TOOL_UPDATE):
                update = _data(text.removeprefix(TOOL_UPDATE).strip())
                if isinstance(update, dict) and update.get("tool") in self._tools:
                    self._updates.append(update)
            elif text.strip():
                self._updates = []
                self._begin({"user": text})
        return list(map(_tidied, self._turns))

    def _begin(self, start: Fields) -> None:
        self._turns.append(start | {"state": self._state, "tools": {}, "calls": [], "example": ""})
        self._state, self._notice, self._canned, self._answered = {}, "", None, False

    def _speak(self, text: str, calls: Sequence[Mapping[str, Any]]) -> None:
        cancelled = [update["tool"] for update in self._updates if update.get("error") == _CANCELLED]
        ended = [u for u in self._updates if not str(u.get("error")).startswith((_CANCELLED, _DENIED))]
        self._updates = []
        if self._notice:
            self._begin({"notice": self._notice})
        elif self._answered and ended and self._turns:
            self._begin({"update": [update["tool"] for update in ended]})
        elif self._canned is not None:
            self._canned |= {"state": self._state, "cancels": cancelled}
            self._state = {}
        if not self._turns:
            return
        turn = self._turns[-1]
        for update in ended:
            canned = {"fails": update["error"]} if "error" in update else {"returns": update.get("result")}
            turn["tools"].setdefault(update["tool"], []).append(canned)
        turn["example"] = f"{turn['example']} {text.strip()}".strip()
        self._calls |= {call["id"]: call["function"] for call in calls}
        self._answered = not calls

    def _note_result(self, function: Mapping[str, Any], text: str) -> None:
        name, arguments = function["name"], json.loads(function["arguments"])
        if text.startswith(_NOT_RUN) or name not in self._tools or not self._turns:
            return
        self._turns[-1]["calls"].append({name: arguments} if arguments else name)
        if text.startswith('{"status":"pending","task_id"'):
            self._tools[name]["background"] = True
        elif text.startswith('{"status":"not done yet","task_id"'):
            self._tools[name]["confirm"] = True if "Ask the user" in text else "application"
        else:
            self._canned = {"when": arguments, "returns": _data(text)}
            self._turns[-1]["tools"].setdefault(name, []).append(self._canned)

    def _note_state(self, text: str) -> None:
        pairs = (line.partition(": ") for line in text.split("\n")[1:])
        facts = {key: _data(value) for key, colon, value in pairs if colon and key != _REMINDER}
        self._notice = str(facts.pop(_NOTICE, ""))
        keys = self._known | facts
        self._state |= {key: facts.get(key) for key in keys if facts.get(key) != self._known.get(key)}
        self._known = facts


def _data(text: str) -> Any:
    """Return the value that was written as `text`."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if compact(value) == text and value is not None else text


def _tidied(turn: Fields) -> Fields:
    """In the order of the docs, and without what says nothing."""
    calls, example = turn.pop("calls"), turn.pop("example")
    counts = Counter(name for call in calls for name in ([call] if isinstance(call, str) else call))
    for name, results in turn["tools"].items():
        for canned in results:
            for key in ("when", "state", "cancels"):
                if not canned.get(key) or (key == "when" and counts[name] < 2):
                    canned.pop(key, None)
    turn["tools"] = {name: _lone(results) for name, results in turn["tools"].items()}
    turn |= {"update": _lone(turn["update"])} if "update" in turn else {}
    turn |= {"expect": {"call": _lone(calls)} if calls else {"no_call": True}, "example": example}
    return {key: value for key, value in turn.items() if value}


def _lone(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        text = text.encode(errors="replace").decode()
        if all(line.isprintable() for line in text.split("\n")):
            # PyYAML would leave `1e5` and `tRue` bare, which it reads as text and `read_yaml` does not.
            style = (
                "|" if "\n" in text else "'" if read_scalar(text, (bool, float, NoneType)) != text else None
            )
        else:
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
