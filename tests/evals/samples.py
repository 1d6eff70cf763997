"""Small suites and records for the tests of the runner and its reports."""

from functools import partial

from boltvoice.chat.messages import Message, Prompt
from boltvoice.evals.candidates import Loading
from boltvoice.evals.plan import Sample, Settings
from boltvoice.evals.records import Record
from boltvoice.evals.runner import Evaluation
from boltvoice.evals.suite import Case, Outcome, Suite


async def _ask(question, trial):
    reply = await trial.ask(Prompt((Message("user", question),)))
    return [Outcome(1.0) if reply.text == "Fine." else Outcome(0.0, f"It said {reply.text}")]


def case(name, category="all", question=None):
    """Passed by "Fine.", which is what the chat server and the scripted twin say unless told otherwise."""
    return Case(name, category, partial(_ask, question or name), question or name)


def suite(*cases, name="quiz", group="scenarios"):
    return Suite(name, group, "A few questions", lambda sources: cases, max_tokens=16)


def evaluation(cases, candidates, *, slots=1, judge=None, **settings):
    sample = Sample(suite(*cases), tuple(cases), len(cases))
    return Evaluation([sample], candidates, Settings(**settings), Loading(slots=slots), judge)


def record(name, *scores, model="a", thinking=False, conversational=False, category="all", repeat=0, **more):
    outcomes = more.pop("outcomes", None) or tuple(map(Outcome, scores))
    return Record("key", "quiz", model, thinking, conversational, name, category, repeat, outcomes, **more)


class Watcher:
    def __init__(self):
        self.estimates, self.records = [], []

    def estimated(self, estimates):
        self.estimates = estimates

    def begun(self, trials):
        assert trials == sum(estimate.trials for estimate in self.estimates)

    def played(self, record):
        self.records.append(record)
