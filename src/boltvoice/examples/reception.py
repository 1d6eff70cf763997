"""A dental practice's telephone: it greets, books, takes a number, passes a caller on, and hangs up."""

from typing import Literal

from boltvoice import Agent, Idle, Say, ToolContext, tool

Day = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]

APPOINTMENTS: list[dict[str, str | None]] = []  # A real practice would use its calendar and its ledger.
CALLBACKS: list[str] = []
BALANCES = {"ada": 120, "tom": 0}


@tool(confirm=True, question="Shall I book {name} in for {day}?")
def book_appointment(name: str, day: Day, context: ToolContext) -> Say:
    """Book an appointment with the dentist."""
    APPOINTMENTS.append({"name": name, "day": day, "phone": context.caller})
    return Say(f"You are booked for {day} at ten.", result={"booked": f"{day} 10:00"})


@tool
def request_callback(phone_number: str) -> Say:
    """Take down a phone number, so that the dentist calls back."""
    digits = "".join(filter(str.isdecimal, phone_number))
    if len(digits) < 7:
        raise ValueError("That number is too short. Ask for it again.")
    CALLBACKS.append(digits)
    return Say(f"The dentist will call {digits}.", result={"noted": digits})


@tool
def transfer_to_billing() -> Agent:
    """Pass the caller to the accounts team, for any question about a bill or a payment."""
    return accounts


@tool(read_only=True)
def get_balance(first_name: str) -> dict[str, object]:
    """Look up how much a patient owes."""
    owed = BALANCES.get(first_name.strip().lower())
    return {"error": "There is no such patient."} if owed is None else {"owes": f"${owed}"}


@tool
def say_goodbye(context: ToolContext) -> Say:
    """End the call, when the caller says goodbye or needs nothing else."""
    context.end()
    return Say("Thank you for calling. Goodbye.")


accounts = Agent(
    """
    ROLE
    You work in the accounts team of Riverside Dental.

    TASK RULES
    If asked what a patient owes, get the balance. Never guess an amount.
    If the caller says goodbye, end the call.
    """,
    name="accounts",
    tools=[get_balance, say_goodbye],
    greeting="This is accounts. What would you like to know?",
)

agent = Agent(
    """
    ROLE
    You answer the telephone at Riverside Dental, which is open Monday to Friday.

    PERSONALITY
    Warm and brief.

    TASK RULES
    If asked for an appointment, get the name and the day, and book it.
    If the caller gives a phone number, request a callback.
    If asked about a bill or a payment, transfer to billing.
    If the caller says goodbye, end the call.
    """,
    tools=[book_appointment, request_callback, transfer_to_billing, say_goodbye],
    greeting="Riverside Dental, how can I help?",
    idle=Idle(after=15, say="Are you still there?", goodbye="I can't hear you, so I'll hang up. Goodbye."),
)
