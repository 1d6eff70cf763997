"""Questions that Piper's voices put. They were written by a model, and nothing was tuned on them."""

from typing import NamedTuple

VOICES = ("en_US-john-medium", "en_GB-cori-high", "en_US-ljspeech-medium")


class Question(NamedTuple):
    text: str
    tool: str = ""
    value: str | int = ""
    """Of the call's one argument."""
    answer: str = ""
    """What the twin is made to say."""


TO_THE_SHOP = [
    Question(
        "Have you got a screen for an iPhone 17?",
        "check_stock",
        "iPhone 17 screen",
        "Yes, we have four in stock.",
    ),
    Question("How much is a Pixel 9 battery?", "get_price", "Pixel 9 battery", "It costs $149, fitted."),
    Question(
        "Is my repair ready? The ticket is 43.", "repair_status", 43, "Your repair is ready to collect."
    ),
    Question(
        "Can I book a repair for Tuesday?", "book_repair", "Tuesday", "You are booked for Tuesday at ten."
    ),
    Question(
        "What does a camera for the Galaxy 24 cost?", "get_price", "Galaxy 24 camera", "That would be $159."
    ),
    Question("Do you have any Pixel 8 screens left?", "check_stock", "Pixel 8 screen", "We have two left."),
    Question("I'd like to come in on Friday.", "book_repair", "Friday", "Done. See you on Friday at ten."),
    Question("What's happening with ticket 18?", "repair_status", 18, "It is still waiting for a part."),
    Question("Is there an iPhone 15 battery in stock?", "check_stock", "iPhone 15 battery"),
    Question("Tell me the price of an iPad screen.", "get_price", "iPad screen"),
    Question("Please book me in for Monday.", "book_repair", "Monday"),
    Question("Could you check on ticket number 27?", "repair_status", 27),
    Question("How many Galaxy 22 batteries do you have?", "check_stock", "Galaxy 22 battery"),
    Question("What would a new iPhone 12 screen cost me?", "get_price", "iPhone 12 screen"),
    Question("My ticket is 65. Is it done yet?", "repair_status", 65),
    Question("Make me an appointment on Saturday, please.", "book_repair", "Saturday"),
    Question("How much do you charge for a Pixel 7 camera?", "get_price", "Pixel 7 camera"),
    Question("I need an iPhone 14 speaker. Have you got one?", "check_stock", "iPhone 14 speaker"),
    Question("Can you fit me in on Wednesday?", "book_repair", "Wednesday"),
    Question("Any news on repair 92?", "repair_status", 92),
    Question("Do you keep Motorola chargers in stock?", "check_stock", "Motorola charger"),
    Question("What's the price of a MacBook keyboard?", "get_price", "MacBook keyboard"),
    Question("Has ticket 31 been fixed?", "repair_status", 31),
    Question("Book a repair on Thursday.", "book_repair", "Thursday"),
]

LONG_ANSWERS = [
    Question("Can you list all of the tracks for me?"),
    Question("Tell me everything about lunch and coffee."),
    Question("How does the hallway track work, and what has been suggested?"),
    Question("Describe what happens on each of the three days."),
    Question("Where can I find the cloakroom, the quiet room and first aid?"),
    Question("What should I know about the closing party?"),
]
