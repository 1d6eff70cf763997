"""The keys of a scenario file. `docs/evaluate/scenarios.md` explains each."""

import operator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from boltvoice.evals.expectations import Arguments, Expect
from boltvoice.yaml_fields import Data, Keyed, Many, Maybe, Section

VERSION = 1


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("there are no words here. Add some")
    return text.strip()


Text = Annotated[str, AfterValidator(_not_blank)]
State = Keyed[Data]


class Canned(Section):
    """What a call comes to, in place of running the tool."""

    when: Arguments = {}
    returns: Data = {"status": "done"}
    fails: Text = ""
    state: State = {}
    cancels: Many[str] = []
    # Left out when unused, so that a stored run still knows its cases by their content.
    says: Text = Field(default="", exclude_if=operator.not_)
    hands_over: Text = Field(default="", exclude_if=operator.not_)
    ends: bool = Field(default=False, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _ends_one_way(self) -> Self:
        if self.fails and "returns" in self.model_fields_set:
            raise ValueError("a call either 'returns' or 'fails'. Keep one")
        if sum(map(bool, (self.fails, self.says, self.hands_over))) > 1:
            raise ValueError("a call has at most one of 'fails', 'says' and 'hands_over'")
        return self


Tools = Keyed[Many[Canned]]


class Turn(Section):
    user: Text = ""
    audio: Text = ""
    update: Many[Text] = []
    notice: Text = ""
    state: State = {}
    tools: Tools = {}
    expect: Expect | None = None
    example: Text = ""

    @model_validator(mode="after")
    def _begins_one_way(self) -> Self:
        if sum(map(bool, (self.user, self.audio, self.update, self.notice))) != 1:
            raise ValueError("a turn has exactly one of 'user', 'audio', 'update' and 'notice'")
        return self

    @property
    def label(self) -> str:
        return self.user or self.audio or self.notice or f"update of {', '.join(self.update)}"


class Script(Section):
    name: Text
    category: Text = "general"
    state: State = {}
    tools: Tools = {}
    greeting: Expect | None = None
    turns: Many[Turn] = Field(min_length=1)


class DeclaredTool(Section):
    name: str
    description: str = ""
    parameters: Keyed[Data] = {"type": "object", "properties": {}}
    background: bool = False
    confirm: bool | Literal["application"] = False


class DeclaredAgent(Section):
    instructions: str
    tools: Many[DeclaredTool] = []
    language: Text = "en"
    greeting: Maybe[Text] = None


class ScenarioFile(Section):
    version: int
    agent: Maybe[Text | DeclaredAgent] = None
    tools: Tools = {}
    scenarios: Many[Script] = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _has_a_version(cls, given: object) -> object:
        if isinstance(given, dict) and "version" not in given:
            raise ValueError(f"'version' is missing. Begin the file with 'version: {VERSION}'")
        return given

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this boltvoice reads version {VERSION}. Write that, or upgrade boltvoice")
        return version
