import numpy as np
import pytest

from boltvoice import Audio, ToolResult, ToolStarted
from boltvoice.examples import home, npc, robot, shop
from tests.scripted import call, until


@pytest.mark.parametrize(
    ("heard", "count"),
    [
        ("iPhone 17 screen", 2),
        ("iphone seventeen screens", 2),
        ("screen for an I-phone17", 2),
        ("Pixel nine batteries", 7),
    ],
)
def test_shop_finds_a_part_as_a_recogniser_spells_it(heard, count):
    assert shop.check_stock(heard)["in_stock"] == count


@pytest.mark.parametrize("heard", ["iPhone 7 screen", "Pixel 19 battery", "screen", ""])
def test_shop_does_not_guess(heard):
    assert "in_stock" not in shop.check_stock(heard)


async def test_game_loop_drives_the_innkeeper(scripted, scripted_model, speech, capsys):
    scripted.say(call("sell", item="ale"), "Two gold.", "Shut that door!")
    await npc.play(scripted_model, (mixed := []).append)
    assert capsys.readouterr().out == "Two gold. Shut that door! "
    sound = Audio(np.concatenate([block.samples for block in mixed]), npc.RATE)
    assert "door" in speech.recogniser.transcribe(sound)
    assert "time: midnight\ntraveller_gold: 10" in scripted.requests[-1].prompt.messages[-1].content


async def test_timer_speaks_up(scripted, scripted_model):
    conversation = scripted_model.conversation(home.agent)
    scripted.say(call("set_timer", minutes=0.001, label="tea"), "Started.", "Your tea is ready.")
    await conversation.send("Tea timer")
    await conversation.settled()
    update, announcement = conversation.messages[-2:]
    assert "tea timer is ringing" in update.content and announcement.content == "Your tea is ready."


async def test_robot_stops_dancing_when_told(scripted, scripted_model):
    conversation = scripted_model.conversation(robot.agent)
    events = conversation.events()
    scripted.say(call("animate", move="dance"), "Wheee.", call("stop_moving"))
    conversation.send("Dance")
    await until(events, ToolStarted)
    assert (await conversation.send("Stop")).reply == "Stopped."
    await until(events, ToolResult, status="cancelled")
    robot.see(conversation, "A cat.", someone_arrived=True)
    await conversation.settled()
    assert "scene: A cat.\nbody: still" in conversation.messages[-2].content
