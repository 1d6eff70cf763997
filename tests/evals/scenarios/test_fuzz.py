"""Damaged scenario files."""

import json
import re

import yaml

from boltvoice.agent.loader import load_agent
from boltvoice.errors import InputError
from boltvoice.evals.scenarios import BUNDLED, read_scenarios, tasks_of
from tests.fuzzing import fuzz, mutated_json, mutated_text, pytestmark  # noqa: F401

KEYS = ("user", "update", "notice", "state", "tools", "expect", "call", "says", "when", "returns", "example")
FRAGMENTS = ("&a ", "*a", "<<: ", "!!set ", "---\n", "? ", "- ", ": ", " | ", "\t", "  ", *"{}[]\"'#*>\\\n")


def test_a_damaged_file_gives_scenarios_or_names_its_line(tmp_path):
    path, shop = tmp_path / "shop.yaml", load_agent("shop")
    whole = yaml.load((BUNDLED / "shop.yaml").read_text(encoding="utf-8"), yaml.BaseLoader)

    def make(rng):
        file = whole | {"scenarios": [rng.choice(whole["scenarios"])]}
        if rng.random() < 0.6:
            return json.dumps(mutated_json(rng, file, KEYS), indent=1, ensure_ascii=False)
        return mutated_text(rng, yaml.safe_dump(file, sort_keys=False).replace("'", ""), FRAGMENTS)

    def check(text):
        path.write_text(text, encoding="utf-8")
        try:
            scenarios = read_scenarios(path, shop)
        except InputError as error:
            assert re.search(r"shop\.yaml, line \d+: ", str(error))
            raise
        for scenario in scenarios:
            tasks_of(scenario)

    fuzz(100, make, check)
