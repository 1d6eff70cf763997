"""A recogniser or a voice as a user names it: a name, a file or a URL, and then `?option=value`."""

import math
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from boltvoice.errors import InputError


@dataclass(frozen=True, slots=True)
class Choice:
    place: str
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        place, mark, query = text.rpartition("?")
        if not mark or "=" not in query:
            return cls(text, {})
        # Kokoro mixes voices with a plus sign.
        return cls(place, dict(parse_qsl(query.replace("+", "%2B"), keep_blank_values=True)))

    @property
    def is_url(self) -> bool:
        return "://" in self.place

    def address(self) -> tuple[str, str, int | None]:
        """Return the URL's scheme, host and port. Raises `InputError`."""
        try:
            url = urlsplit(self.place)
            if url.username is not None:
                raise InputError("A speech server's URL cannot hold a password. Give a key in its variable.")
            if url.hostname and (url.scheme in ("http", "https") or (url.scheme == "tcp" and url.port)):
                return url.scheme, url.hostname, url.port
        except ValueError as error:
            if isinstance(error, InputError):
                raise
        raise InputError(
            f"{self.place!r} is no speech server's address. Give http://HOST:PORT/v1 for OpenAI's audio API, "
            "or tcp://HOST:PORT for Wyoming."
        )

    def allow(self, *names: str) -> dict[str, str]:
        """Return the options. Raises `InputError` for one that is not among these."""
        if unknown := self.options.keys() - names:
            raise InputError(f"{self.place} has no option {min(unknown)!r}. It takes {', '.join(names)}.")
        return self.options

    def speed(self) -> float:
        try:
            speed = float(self.options.get("speed", 1))
        except ValueError:
            speed = math.nan
        if not 0.25 <= speed <= 4:
            raise InputError(f"The speed is {self.options['speed']!r}. Give a number from 0.25 to 4.")
        return speed
