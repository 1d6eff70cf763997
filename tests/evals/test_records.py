import json
from dataclasses import replace

import pytest

from boltvoice.errors import InputError
from boltvoice.evals.records import Answer, Store
from boltvoice.evals.suite import Outcome
from tests.evals.samples import record

WHOLE = record(
    "a",
    outcomes=(Outcome(0.0, "Wrong.", {"loose": 1.0, "each": [1.0, 0.0]}),),
    replies=(
        Answer(
            "Ça va\u2028bien", "Hm.", ({"name": "f", "arguments": {"x": 1}},), ("f(",), True, 1, 2, 3, 4.5
        ),
    ),
    transcript=({"role": "user", "content": "Hi\r\n"},),
    tools=("f",),
)
# A line as version 1 wrote it.
VERSION_1 = (
    '{"version": 1, "key": "k", "suite": "quiz", "model": "tiny", "thinking": false, "conversational": true, '
    '"case": "a", "category": "all", "repeat": 0, "outcomes": [{"score": 1.0, "reason": "", "measures": '
    '{}}], "error": null, "replies": [{"text": "Fine.", "reasoning": "", "calls": [], "malformed": [], '
    '"cut_off": false, "cached": 0, "read": 9, "generated": 3, "first_token_ms": 20.5}], '
    '"transcript": [{"role": "user", "content": "a"}], "tools": [], "seconds": 0.1}'
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trials.jsonl"


def test_a_trial_comes_back_as_it_was_but_an_error_does_not(path):
    store = Store(path, resume=True)
    store.add(WHOLE)
    store.add(replace(WHOLE, key="failed", error="No."))
    assert (Store(path, resume=True).find("key"), Store(path, resume=True).find("failed")) == (WHOLE, None)


def test_a_line_that_a_crash_cut_short_costs_only_its_own_trial(path):
    torn = VERSION_1.replace('"k"', '"torn"')[:90]
    path.write_text(f"{VERSION_1}\n{torn}", encoding="utf-8")
    Store(path, resume=True).add(WHOLE)
    store = Store(path, resume=True)
    assert (store.find("k").replies[0].text, store.find("torn"), store.find("key")) == ("Fine.", None, WHOLE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_still_read(path, encoding):
    path.write_bytes(f"\r\n{VERSION_1}\r\n".encode(encoding))
    Store(path, resume=True).add(WHOLE)
    store = Store(path, resume=True)
    assert (store.find("k").passed, store.find("key")) == (True, WHOLE)


def test_a_later_format_is_refused_and_left_alone(path):
    path.write_text(text := json.dumps({"version": 2}), encoding="utf-8")
    with pytest.raises(InputError, match="line 1 is in version 2"):
        Store(path, resume=True)
    assert path.read_text(encoding="utf-8") == text


def test_starting_afresh_sets_the_old_trials_aside_only_once_there_is_a_new_one(path):
    path.write_text(VERSION_1, encoding="utf-8")
    store = Store(path, resume=False)
    assert (store.find("k"), path.exists()) == (None, True)
    store.add(WHOLE)
    assert Store(path, resume=True).find("k") is None
    assert Store(path.with_name("trials.previous.jsonl"), resume=True).find("k")
