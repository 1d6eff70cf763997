"""Writes a named conversation to the store as it happens, by following its events and records.

Each write holds what the next process should do if this one ends right then, so a crash needs no repair.
Writes block, because a call must not start, nor a turn be acknowledged, before it is on the disk.
"""

import asyncio
import contextlib
import logging
from dataclasses import asdict, replace

from pydantic import TypeAdapter

from boltvoice.agent.events import Event, Record, ToolResult, ToolStarted, TurnFinished, TurnStarted
from boltvoice.agent.history import Cut, ItemRecord, Trimming
from boltvoice.agent.recovery import Recovery
from boltvoice.agent.storage.database import StoreError
from boltvoice.agent.storage.store import Heading, Store, StoredVisit, checked_name
from boltvoice.agent.tools.runner import ToolRun, same_call
from boltvoice.agent.visit import Visit

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 0.25
_LAST_WAIT_SECONDS = 2.0
_RETRY_SECONDS = 2.0
_RECOVERY = "aftermath"  # Its key in format 1.


class Recorder:
    def __init__(self, name: str, heading: Heading, visit: Visit) -> None:
        """Claim the conversation, and fill the empty `visit` with what is stored of it."""
        self._name = checked_name(name)
        self.heading = heading
        self._visit = visit
        self._number = 1
        self._earlier_runs: list[ToolRun] = []
        self._ran: list[ToolResult] = []
        """Calls since the user last spoke. After a crash, the user may not have heard their results."""
        self._changed: set[int] = set()
        self._unwritten: dict[int, StoredVisit] = {}
        self._written: StoredVisit | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._closed = False
        self._store = Store()
        self._call_log = self._store.call_log(self._name)
        with contextlib.ExitStack() as held:
            held.callback(self._store.claim(self._name).release)
            held.callback(self._store.close)
            if stored := self._store.latest(self._name):
                with self._store.decoding():
                    visit.restore(stored.turns, stored.state)
                    visit.recovery = TypeAdapter(Recovery).validate_python(stored.state[_RECOVERY])
                self._number = stored.number
            with self._store.decoding(self._call_log.path):
                for call in self._call_log.read():
                    visit.recovery.add_logged(call)
            self._held = held.pop_all()
        self.unknown = [outcome for outcome in visit.recovery.recent if outcome.status == "unknown"]
        """The calls of unknown outcome, until the first new turn."""
        for outcome in self.unknown:
            logger.warning(
                "A call of %s was running when this conversation last ended: outcome unknown. "
                "It is not run again.",
                outcome.call.name,
            )

    def follow(self, event: Event) -> None:
        """Take each event, before anyone else sees it."""
        recovery = self._visit.recovery
        self.unknown = self.unknown if isinstance(event, Record) else []
        match event:
            case ItemRecord(item):
                self._changed.add(item.turn)
                if isinstance(event, Cut):
                    self.save()
            case Trimming():
                self._collect()
            case ToolStarted(call):
                recovery.doubtful = [other for other in recovery.doubtful if not same_call(other, call)]
                self.save()
                if self._retry:
                    self._call_log.add(call)
            case TurnFinished(interrupted=interrupted, error=error):
                if not (interrupted or error):
                    self._ran += recovery.recent
                    recovery.recent = []
                self.save()
            case TurnStarted() | ToolResult():
                if isinstance(event, TurnStarted) and event.cause == "user":
                    self._ran = []
                elif isinstance(event, ToolResult) and event.status in ("ok", "error", "timeout"):
                    self._ran.append(event)
                # The history is half-way through a change. This runs before any reader of the event does.
                asyncio.get_running_loop().call_soon(self.save)

    def begin_visit(self, visit: Visit, earlier_runs: list[ToolRun]) -> None:
        """Go on after a reset. `earlier_runs` are calls that still run for earlier visits."""
        self._collect()
        self._number += bool(self._visit.history.last_turn >= 0)
        self._visit, self._earlier_runs, self._ran = visit, earlier_runs, []
        self.save()

    def save(self) -> None:
        """Write what changed. A failure is reported once, and the store is caught up when it can be."""
        if self._closed:
            return
        self._collect()
        behind, self._retry = self._retry, None
        if behind:
            behind.cancel()
        try:
            self._write(0 if behind else _WAIT_SECONDS)
        except StoreError as error:
            self._retry = asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.save)
            if not behind:
                logger.warning("%s The conversation goes on, and is saved once that is mended.", error)
        else:
            if behind:
                logger.info("The conversation %r is saved again, with nothing missing.", self._name)

    def close(self) -> None:
        """Write the end. A running call's outcome is stored as unknown: stopping it may not undo it."""
        if self._closed:
            return
        self._closed, self._ran = True, []
        if self._retry:
            self._retry.cancel()
        with self._held:
            self._collect()
            try:
                self._write(_LAST_WAIT_SECONDS)
            except StoreError as error:
                logger.warning("%s The end of the conversation %r was not saved.", error, self._name)

    def _collect(self) -> None:
        """Copy the state and the changed turns, to be written."""
        history = self._visit.history
        if history.last_turn < 0 and self._number == 1:
            return
        turns = dict(self._unwritten[self._number].turns) if self._number in self._unwritten else {}
        turns |= {turn: history.messages_of(turn) for turn in self._changed if turn >= history.first_turn}
        self._changed.clear()
        state = self._visit.snapshot() | {_RECOVERY: asdict(self._recovery())}
        self._unwritten[self._number] = StoredVisit(self._number, state, turns)

    def _recovery(self) -> Recovery:
        inherited, tools = self._visit.recovery, self._visit.tools
        recovery = Recovery(
            [*inherited.updates, *(run.update for run in tools.untold)],
            [
                *inherited.recent,
                *self._ran,
                *(run.so_far for run in tools.untold if run.so_far.status == "ok"),
            ],
            list(inherited.doubtful),
        )
        for run in (*tools.unfinished, *self._earlier_runs):
            if not run.outcome.done():
                recovery.add_unfinished(run, tell=run in tools.unfinished)
        return recovery

    def _write(self, wait: float) -> None:
        visits = list(self._unwritten.values())
        if visits and visits != [self._written]:
            self._store.write(self._name, self.heading, visits, wait)
            self._written = replace(visits[-1], turns={})
            self._call_log.clear()
        self._unwritten.clear()
