from boltvoice.agent.history import Added, Cut, History, Item, Removed
from boltvoice.chat.history import steps
from boltvoice.chat.messages import Message, ToolCall

CALLS = (ToolCall("1", "stock", {"part": "lid"}), ToolCall("2", "stock", {"part": "pot"}))
PAST = (
    Message("user", "Lids and pots?"),
    Message("assistant", "One moment.", "Look.", CALLS),
    Message("tool", "2", tool_call_id="1"),
    Message("tool", "0", tool_call_id="2"),
    Message("assistant", "Two lids."),
    Message("user", "Thanks."),
)


def loaded():
    records = []
    history = History(records.append)
    history.load(PAST)
    records.clear()
    return history, records


def test_messages_come_back_as_they_were_loaded_with_a_turn_for_each_of_the_users():
    history, _ = loaded()
    assert (history.messages(), history.messages_of(1)) == (PAST, PAST[-1:])


def test_each_change_has_one_record():
    history, records = loaded()
    item = history.add(Item(Message("assistant", "You are welcome.")))
    history.cut(item, 3)
    history.cut(item, 30)
    history.remove(item)
    assert records == [Added(item), Cut(item), Removed(item)]


def test_no_insertion_or_removal_parts_a_call_from_its_result():
    for position in range(len(PAST)):
        history, _ = loaded()
        history.add(Item(Message("user", "Wait.")), before=history.items[position])
        assert [result for step in steps(history.messages()) for result in step.results] == ["2", "0"]
        history.remove(history.items[position + 1])
        assert all(len(step.results) == len(step.message.tool_calls) for step in steps(history.messages()))
