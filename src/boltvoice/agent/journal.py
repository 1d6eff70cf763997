"""Keeping a named conversation in the store as it happens.

Each write holds what the next process should do if this one ends right then, so a crash needs no repair.
Writes block, because a call must not start, nor a turn be acknowledged, before it is on the disk.
"""

import asyncio
import contextlib
import logging

from boltvoice.agent.aftermath import Aftermath
from boltvoice.agent.database import StoreError
from boltvoice.agent.events import Event, ToolResult, ToolStarted, TurnFinished, TurnStarted
from boltvoice.agent.store import Heading, Store, StoredVisit, checked_name
from boltvoice.agent.tasks import Task, same_call
from boltvoice.agent.visit import Visit

logger = logging.getLogger(__name__)

_WAIT_SECONDS = 0.25
_LAST_WAIT_SECONDS = 2.0
_RETRY_SECONDS = 2.0


class Journal:
    def __init__(self, name: str, heading: Heading, visit: Visit) -> None:
        """Claim the conversation, and fill the empty `visit` with what is stored of it."""
        self._name = checked_name(name)
        self._heading = heading
        self._visit = visit
        self._number = 1
        self._leftovers: list[Task] = []
        self._ran: list[ToolResult] = []
        """Since the user last spoke. A crash may keep even a stored reply about these from the user."""
        self._unwritten: dict[int, StoredVisit] = {}
        self._written: StoredVisit | None = None
        self._retry: asyncio.TimerHandle | None = None
        self._closed = False
        self._store = Store()
        self._unsaved = self._store.unsaved_calls(self._name)
        with contextlib.ExitStack() as held:
            held.callback(self._store.claim(self._name).release)
            held.callback(self._store.close)
            if stored := self._store.latest(self._name):
                with self._store.decoding():
                    visit.restore(list(stored.turns.values()), stored.state)
                    visit.aftermath = Aftermath.from_json(stored.state["aftermath"])
                self._number = stored.number
            with self._store.decoding(self._unsaved.path):
                for call in self._unsaved.read():
                    visit.aftermath.add_unsaved(call)
            self._held = held.pop_all()

    def note(self, event: Event) -> None:
        """Called with each event, before anyone else sees it."""
        aftermath = self._visit.aftermath
        match event:
            case ToolStarted(call):
                aftermath.doubtful = [other for other in aftermath.doubtful if not same_call(other, call)]
                self.save()
                if self._retry:
                    self._unsaved.add(call)
            case TurnFinished(interrupted=interrupted, error=error):
                if not (interrupted or error):
                    self._ran += aftermath.recent
                    aftermath.recent = []
                self.save()
            case TurnStarted() | ToolResult():
                if isinstance(event, TurnStarted) and event.cause == "user":
                    self._ran = []
                elif isinstance(event, ToolResult) and event.status in ("ok", "error", "timeout"):
                    self._ran.append(event)
                # The history is half-way through a change. This runs before any reader of the event does.
                asyncio.get_running_loop().call_soon(self.save)

    def begin_visit(self, visit: Visit, leftovers: list[Task]) -> None:
        """After a reset. `leftovers` are calls that still run for earlier visits."""
        self._collect()
        self._number += bool(self._visit.history.turns)
        self._visit, self._leftovers, self._ran = visit, leftovers, []
        self.save()

    def save(self) -> None:
        """If the store fails, that is reported once, and it is caught up as soon as it can be."""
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
        """Calls that still run are stored as of unknown outcome, since stopping one may not undo it."""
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
        """Only a history's latest turn ever changes, so the turns before it need no second look."""
        history = self._visit.history
        if not history.turns and self._number == 1:
            return
        turns = dict(self._unwritten[self._number].turns) if self._number in self._unwritten else {}
        if history.turns:
            turns[history.dropped + len(history.turns) - 1] = tuple(history.turns[-1])
        state = self._visit.snapshot() | {"aftermath": self._aftermath().to_json()}
        self._unwritten[self._number] = StoredVisit(self._number, state, turns)

    def _aftermath(self) -> Aftermath:
        inherited, tasks = self._visit.aftermath, self._visit.tasks
        aftermath = Aftermath(
            [*inherited.updates, *(task.update for task in tasks.untold)],
            [*inherited.recent, *self._ran],
            list(inherited.doubtful),
        )
        aftermath.recent += [task.so_far for task in tasks.untold if task.so_far.status == "ok"]
        for task in (*tasks.unfinished, *self._leftovers):
            if not task.outcome.done():
                aftermath.add_unfinished(task, tell=task.owner is tasks)
        return aftermath

    def _write(self, wait: float) -> None:
        visits = list(self._unwritten.values())
        if visits and visits != [self._written]:
            self._store.write(self._name, self._heading, visits, wait)
            self._written = visits[-1]
            self._unsaved.clear()
        self._unwritten.clear()
