from boltvoice.examples.regulars import agent
from tests.scripted import call


async def test_regular_is_remembered_between_visits_until_they_ask_not_to_be(
    scripted, scripted_model, empty_home
):
    async def visit(output):
        scripted.say(output)
        conversation = scripted_model.conversation(agent)
        outcome = (await conversation.send("Hello")).calls[0]
        await conversation.send("Yes")
        return outcome.result

    await visit(call("remember_usual", name="Ada O'Neil", usual="a flat white"))
    assert (await visit(call("look_up_customer", name="ada o'neil.")))["usual"] == "a flat white"
    await visit(call("forget_customer", name="Ada O'Neil"))
    assert "usual" not in await visit(call("look_up_customer", name="Ada O'Neil"))
