import asyncio
import random

import pytest

from boltvoice.engine.protocol import Priority, Ticket
from boltvoice.engine.scheduler import Scheduler


class Job:
    """Holds a slot until it is cancelled."""

    def __init__(self, scheduler, priority=Priority.TURN, owner=None):
        self.slot = None
        self.task = asyncio.create_task(self._hold(scheduler, owner))
        self.ticket = Ticket(priority, self.task.cancel)

    async def _hold(self, scheduler, owner):
        async with scheduler.lease(owner, self.ticket) as self.slot:
            await asyncio.Event().wait()

    @property
    def running(self):
        return self.slot is not None and not self.task.done()


@pytest.fixture
async def start():
    jobs = []

    async def started(*arguments, **options):
        jobs.append(Job(*arguments, **options))
        await settle()
        return jobs[-1]

    yield started
    for job in jobs:
        job.task.cancel()
    await settle()


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


async def test_turn_preempts_the_least_urgent_work_and_no_more(start):
    scheduler = Scheduler(2)
    speculation = await start(scheduler, Priority.SPECULATION)
    background = await start(scheduler, Priority.BACKGROUND)
    turn = await start(scheduler)
    assert (turn.running, speculation.running, background.task.cancelled()) == (True, True, True)


async def test_turns_go_first_and_in_order_of_arrival(start):
    scheduler = Scheduler(1)
    priorities = (Priority.TURN, Priority.BACKGROUND, Priority.SPECULATION, Priority.TURN, Priority.TURN)
    jobs = [await start(scheduler, priority) for priority in priorities]
    order = []
    for _ in jobs:
        [running] = [job for job in jobs if job.running]
        order.append(jobs.index(running))
        running.task.cancel()
        await settle()
    assert order == [0, 3, 4, 2, 1]


async def test_promoted_speculation_preempts_and_cannot_be_preempted(start):
    scheduler = Scheduler(1)
    first, second = [await start(scheduler, Priority.SPECULATION) for _ in range(2)]
    second.ticket.promote()
    turn = await start(scheduler)
    assert (first.task.cancelled(), second.running, turn.running) == (True, True, False)


async def test_owner_returns_to_its_slot(start):
    scheduler = Scheduler(3)
    jobs = [await start(scheduler, owner=owner) for owner in "abc"]
    for job in jobs:
        job.task.cancel()
    assert (await start(scheduler, owner="b")).slot == jobs[1].slot


@pytest.mark.parametrize("seed", range(20))
async def test_no_turn_ever_waits_behind_lesser_work_and_no_slot_is_lost(start, seed):
    chance, scheduler, jobs = random.Random(seed), Scheduler(2), []
    for _ in range(60):
        if jobs and chance.random() < 0.6:
            job = chance.choice(jobs)
            chance.choice([job.task.cancel, job.task.cancel, job.ticket.promote])()
        jobs.append(await start(scheduler, chance.choice(list(Priority))))
        jobs = [job for job in jobs if not job.task.done()]
        running = [job for job in jobs if job.running]
        assert len({job.slot for job in running}) == len(running) == min(2, len(jobs))
        least_urgent = max(job.ticket.priority for job in running)
        assert all(job.ticket.priority >= least_urgent for job in jobs if not job.running)
