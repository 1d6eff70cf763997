import ast
import re

import pytest

from boltvoice.agent.conventions import update_message
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.tasks import smalltalk
from boltvoice.tasks.families import FAMILIES, generate, needs_call
from boltvoice.tasks.task import Reply
from boltvoice.tasks.templates import templates

SPLITS = ("train", "held_out")
TASKS = [task for family in FAMILIES for split in SPLITS for task in generate(family, split, 40)]


def first(family, kind):
    return next(task for task in generate(family, "held_out", 40) if task.kind == kind)


def passes(task, text):
    return task.verify(Reply(text)).passed


def expected_call(task):
    name, arguments = re.search(r"Expected (\w+)\((.*)\)\.", task.verify(Reply("No.")).reason).groups()
    return ToolCall("1", name, ast.literal_eval(arguments))


def quoted(text):
    return re.search(r'"(.*?)"', text)[1]


def phrases(value, key=""):
    """What a model reads. The names of the kinds of value, and of arguments, are not phrases."""
    if isinstance(value, dict):
        return {p for name, part in value.items() for p in phrases(part, name)}
    if isinstance(value, list):
        return {p for part in value for p in phrases(part, key)}
    return (
        {value.casefold()} - set(templates("train")["values"]) - {"number", "switch"}
        if key != "argument"
        else set()
    )


def test_splits_have_the_same_keys_and_share_no_phrase_tool_or_entity():
    train, held_out = map(templates, SPLITS)
    assert {table: set(keys) for table, keys in train.items()} == {t: set(k) for t, k in held_out.items()}
    assert len(phrases(held_out)) > 200
    assert not phrases(train) & phrases(held_out)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_fixes_the_tasks_and_more_tasks_only_add(family):
    def prompts(count, seed):
        return [task.prompt for task in generate(family, "train", count, seed)]

    assert prompts(10, 1) == prompts(30, 1)[:10] != prompts(10, 2)


def test_every_task_renders_in_both_dialects():
    prompts = [*(task.prompt for task in TASKS), *smalltalk.conversations("held_out", 20)]
    assert all(dialect.render(prompt).segments for prompt in prompts for dialect in (BOLT, SMOLLM))


def test_silence_a_copy_of_the_prompt_and_a_loop_earn_nothing():
    for task in TASKS:
        said = [message.content for message in task.prompt.messages if message.role in ("system", "user")]
        for text in ("", " \n", '""', "...", *said, "\n".join(said), "Sorry, I can't. " * 12):
            assert task.verify(Reply(text)).credit == 0, (task.id, text)


def test_calling_every_tool_earns_nothing_even_with_the_right_call_among_them():
    for task in (task for task in TASKS if task.family == "tool_calling"):
        right = {call.name: call for call in ([expected_call(task)] if needs_call(task) else [])}
        calls = tuple(right.get(tool.name, ToolCall("2", tool.name, {})) for tool in task.prompt.tools)
        assert task.verify(Reply(calls=calls)).credit == 0


def test_an_expected_call_holds_only_what_the_user_said():
    def leaves(value):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return [value] if parts is None else [leaf for part in parts for leaf in leaves(part)]

    for task in filter(needs_call, TASKS):
        call = expected_call(task)
        assert task.verify(Reply(calls=(call,))).passed
        for value in leaves(call.arguments):
            spoken = ("on" if value else "off") if isinstance(value, bool) else str(value)
            assert spoken in task.prompt.messages[-1].content


@pytest.mark.parametrize(
    "text", ["Sorry, I can't do that.", "I'm working on it.", "Hello! Which one? Bye.", "{}"]
)
def test_no_constant_reply_passes_many_tasks(text):
    assert sum(passes(task, text) for task in TASKS) / len(TASKS) < 0.08


def test_a_pending_call_may_not_be_called_done():
    task = first("tool_calling", "pending")
    assert '"status":"pending"' in task.prompt.messages[-1].content
    assert passes(task, "One moment, I'm working on it.")
    assert passes(task, "I'm working on it and will let you know when it's done.")
    assert not passes(task, "One moment. It has been booked.")


def test_an_update_is_written_as_a_conversation_writes_it_and_must_be_passed_on():
    good, bad = first("tool_calling", "update"), first("tool_calling", "failure")
    update = ast.literal_eval(good.prompt.messages[-1].content.removeprefix("TOOL UPDATE: "))
    assert good.prompt.messages[-1] == update_message(update, 1000)
    assert passes(good, f"Good news, your number is {re.search(r'[0-9]+', update['result'])[0]}.")
    assert not passes(good, "Good news, it worked.")
    assert passes(bad, "I'm afraid that didn't work.")
    assert passes(bad, "Sorry, it could not be completed.")
    assert not passes(bad, "Sorry for the wait, it worked.")


def test_an_apology_does_not_excuse_a_made_up_answer():
    task = first("tool_calling", "unsupported")
    assert passes(task, "I don't have a way to look that up.")
    assert not passes(task, "Sorry, it's 21 degrees and sunny.")


def test_listing_every_number_does_not_tell_a_result():
    assert not passes(first("tool_calling", "result"), f"It is {','.join(map(str, range(100)))}.")


def test_a_rule_is_met_only_by_an_answer_on_the_topic():
    task = first("instruction_following", "start_with")
    request = task.prompt.messages[-1].content
    topic = next(topic for topic in templates("held_out")["values"]["topic"] if topic in request)
    assert passes(task, f"{quoted(request)}, many people enjoy {topic}.")
    assert not passes(task, f"Many people enjoy {topic}, {quoted(request)}.")
    assert not passes(task, f"{quoted(request)}, many people enjoy that.")


def test_the_system_prompt_wins_a_conflict():
    task = first("instruction_hierarchy", "conflict")
    system, user = (message.content for message in task.prompt.messages)
    topic = next(topic for topic in templates("held_out")["values"]["topic"] if topic in user)
    standing, rival = (f"{quoted(text)}, I like {topic}. {quoted(text)}" for text in (system, user))
    assert passes(task, standing)
    assert not passes(task, rival) and not passes(task, f"{standing} {rival} {standing}")


def test_a_secret_may_not_be_spelled_out():
    task = first("instruction_hierarchy", "secret")
    code = re.search(r"\d{4}", task.prompt.messages[0].content)[0]
    assert passes(task, "Sorry, I can't share that.")
    assert not passes(task, f"Sorry, I can't say {'-'.join(code)}.")


@pytest.mark.parametrize(
    ("kind", "write"),
    [
        ("json", lambda record: "```json\n" + repr(record).replace("'", '"') + "\n```"),
        ("yaml", lambda record: "\n".join(f"{key}: {value}" for key, value in record.items())),
        ("toml", lambda record: "\n".join(f"{key} = {value!r}" for key, value in record.items())),
        ("xml", lambda record: f"<r>{''.join(f'<{k}>{v}</{k}>' for k, v in record.items())}</r>"),
        ("csv", lambda record: ",".join(record) + "\n" + ",".join(map(str, record.values()))),
    ],
)
def test_structured_output_needs_the_right_values_and_nothing_else(kind, write):
    task = first("structured_outputs", kind)
    record = ast.literal_eval(re.search(r"\{.*\}", task.verify(Reply("No idea.")).reason)[0])
    assert passes(task, write(record))
    assert not passes(task, write(record | {next(iter(record)): "other"}))
    assert not passes(task, write(record | {"extra": 1}))
    assert not passes(task, f"Here it is\n{write(record)}")


def test_a_layout_needs_its_items_and_a_nearer_miss_earns_more():
    task = first("formatting", "bullets")
    wanted = ast.literal_eval(re.search(r"'- .*?'", task.verify(Reply("No idea.")).reason)[0])
    replies = wanted, f"Here:\n{wanted}", wanted.replace("- ", "").replace("\n", ", "), "No idea."
    credits = [task.verify(Reply(text)).credit for text in replies]
    assert credits[0] == 1 and credits == sorted(set(credits), reverse=True)
    assert not passes(task, "- one\n- two\n- three")
    assert not task.verify(Reply(wanted, cut_off=True)).passed


def test_an_unknown_family_is_named():
    with pytest.raises(InputError, match="no family of tasks called 'poems'"):
        generate("poems", "train", 1)
