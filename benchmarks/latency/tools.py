"""The tools of the benchmark's shop, as plain functions that both sides import."""

from typing import Literal

Day = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]


def check_stock(part: str):
    """Count how many of a spare part are on the shelf.

    Args:
        part: The phone and the part, such as "Nokia 3 speaker".
    """
    return {"in_stock": len(part) % 7 + 2}


def get_price(part: str):
    """Look up how much a part costs, fitted.

    Args:
        part: The phone and the part, such as "Nokia 3 speaker".
    """
    return {"price": f"${len(part) * 10 - 1}"}


def repair_status(ticket: int):
    """Find out whether a customer's repair is ready, by its ticket number."""
    return {"status": "ready to collect" if ticket % 2 else "waiting for a part"}


def book_repair(day: Day):
    """Book a repair appointment."""
    return {"booked": f"{day} at 10:00"}


LOOKUPS = (check_stock, get_price, repair_status)
ALL = (*LOOKUPS, book_repair)
