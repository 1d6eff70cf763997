"""Where the tests find their cases, and the public data that is kept outside the repository."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = Path(os.environ.get("BOLTVOICE_TEST_DATA", ROOT.parent / "shared" / "data"))


def cases(name):
    """Each line of a file in `tests/cases`, as a parameter named after it."""
    lines = (ROOT / "tests" / "cases" / name).read_text(encoding="utf-8").splitlines()
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)]


def public_data(relative):
    """A file or folder of public data. The test is skipped where it is absent."""
    path = PUBLIC_DATA / relative
    if not path.exists():
        pytest.skip(f"needs {relative} in the folder that BOLTVOICE_TEST_DATA names")
    return path
