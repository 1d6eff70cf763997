"""Scenarios: scripted conversations with an agent, and what is expected of each turn."""

from boltvoice.evals.scenarios.cases import SUITE, suite_of
from boltvoice.evals.scenarios.loader import BUNDLED, Scenario, read_scenarios
from boltvoice.evals.scenarios.training import tasks_of

__all__ = ["BUNDLED", "SUITE", "Scenario", "read_scenarios", "suite_of", "tasks_of"]
