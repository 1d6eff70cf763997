"""A café that remembers its regulars. The memory is the application's own table, reached through tools."""

import contextlib
import os
import sqlite3
from pathlib import Path

import platformdirs

from boltvoice import Agent, tool


def query(statement: str, *values: str) -> list[tuple[str]]:
    home = os.environ.get("BOLTVOICE_HOME") or platformdirs.user_data_dir("boltvoice", appauthor=False)
    file = Path(home).expanduser() / "regulars.sqlite3"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("CREATE TABLE IF NOT EXISTS regulars (name TEXT PRIMARY KEY, usual TEXT NOT NULL)")
        return database.execute(statement, values).fetchall()


def key(name: str) -> str:
    """A recogniser is free with capitals and full stops."""
    return " ".join(name.casefold().replace(".", " ").split())


@tool
def look_up_customer(name: str) -> dict[str, object]:
    """Find a customer's usual order.

    Args:
        name: The customer's name.
    """
    found = query("SELECT usual FROM regulars WHERE name = ?", key(name))
    return {"name": name, "usual": found[0][0]} if found else {"name": name, "new_customer": True}


@tool
def remember_usual(name: str, usual: str) -> str:
    """Remember a customer's usual order for their next visit.

    Args:
        name: The customer's name.
        usual: The order, such as "a flat white".
    """
    query("REPLACE INTO regulars VALUES (?, ?)", key(name), usual)
    return f"Remembered {usual} for {name}."


@tool(confirm=True, question="Shall I erase what I know about {name}?")
def forget_customer(name: str) -> str:
    """Erase what is remembered about a customer.

    Args:
        name: The customer's name.
    """
    query("DELETE FROM regulars WHERE name = ?", key(name))
    return f"Nothing is kept about {name}."


agent = Agent(
    """
    ROLE
    You work the counter of a café.

    PERSONALITY
    Warm and quick. One short sentence is enough.

    TASK RULES
    When a customer gives their name, look them up, and offer their usual if they have one. Never guess it.
    Remember an order only if the customer asks you to. If they ask to be forgotten, forget them.
    """,
    tools=[look_up_customer, remember_usual, forget_customer],
    reset_after=60,
)
