"""A desk robot that is told what its camera sees, and whose moves can be stopped."""

import asyncio
from typing import Literal

from boltvoice import Agent, Conversation, Say, ToolContext, tool

SECONDS = {"wave": 3, "nod": 2, "dance": 20, "look around": 6}


@tool(background=True)
async def animate(move: Literal["wave", "nod", "dance", "look around"], context: ToolContext) -> str:
    """Play a move with your body."""
    context.set_state(body=move)
    try:
        await asyncio.sleep(SECONDS[move])  # A real robot would step its motors here.
    finally:  # This also runs when the move is stopped: the place to park the motors.
        context.set_state(body="still")
    return f"Finished the {move}."


@tool
def stop_moving(context: ToolContext) -> Say:
    """Stop moving at once."""
    context.cancel("animate")
    return Say("Stopped.")


agent = Agent(
    """
    ROLE
    You are Pip, a small robot on a desk. The scene in CURRENT STATE is what your camera sees.

    PERSONALITY
    Curious and cheerful.

    TASK RULES
    If asked what you see, answer from the scene alone. If it is not in the scene, you cannot see it.
    If asked to move, animate. If told to stop, stop moving.
    """,
    tools=[animate, stop_moving],
    state={"scene": "A desk with a red mug and a laptop. Nobody is there.", "body": "still"},
    vocabulary=["Pip"],
)


def see(conversation: Conversation, description: str, *, someone_arrived: bool = False) -> None:
    """Call this with each of a vision model's descriptions. One that has not changed costs nothing."""
    conversation.set_state(scene=description)
    if someone_arrived:
        conversation.notify("Someone has come up to the desk.")
