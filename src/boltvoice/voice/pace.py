"""How fast the model writes and the voice synthesises, as measured over the last few replies."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Rate:
    """Seconds for a character. It starts from a guess, which measurements soon outweigh."""

    seconds: float
    characters: float

    def add(self, characters: int, seconds: float) -> None:
        kept = 0.99**characters
        self.seconds, self.characters = kept * self.seconds + seconds, kept * self.characters + characters

    def of(self, characters: float) -> float:
        return characters * self.seconds / self.characters


@dataclass(slots=True)
class Pace:
    writing: Rate = field(default_factory=lambda: Rate(0.25, 12))
    synthesis: Rate = field(default_factory=lambda: Rate(0.15, 30))
    speech: Rate = field(default_factory=lambda: Rate(2.6, 40))

    @property
    def load(self) -> float:
        """The seconds of work in a second of speech. Model and voice may share their cores, so they add."""
        return (self.writing.of(1) + self.synthesis.of(1)) / self.speech.of(1)
