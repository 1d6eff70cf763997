"""The keys of a scenario file. `docs/evaluate/scenarios.md` explains each."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from boltvoice.evals.expectations import Arguments, Expect

VERSION = 1


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("there are no words here. Add some")
    return text.strip()


Text = Annotated[str, AfterValidator(_not_blank)]
State = dict[str, Any]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Canned(_Keys):
    """What a call comes to, in place of running the tool."""

    when: Arguments = {}
    returns: Any = {"status": "done"}
    fails: Text = ""
    state: State = {}
    cancels: list[str] = []

    @model_validator(mode="after")
    def _ends_one_way(self) -> Self:
        if self.fails and "returns" in self.model_fields_set:
            raise ValueError("a call either 'returns' or 'fails'. Keep one")
        return self


Tools = dict[str, list[Canned]]


class Turn(_Keys):
    user: Text = ""
    audio: Text = ""
    update: list[Text] = []
    notice: Text = ""
    state: State = {}
    tools: Tools = {}
    expect: Expect | None = None
    example: Text = ""

    @field_validator("expect", mode="before")
    @classmethod
    def _blank_is_a_mistake(cls, given: object) -> object:
        return {} if given is None else given

    @model_validator(mode="after")
    def _has_one_cue(self) -> Self:
        if sum(map(bool, (self.user, self.audio, self.update, self.notice))) != 1:
            raise ValueError("a turn has exactly one of 'user', 'audio', 'update' and 'notice'")
        return self

    @property
    def cue(self) -> str:
        return self.user or self.audio or self.notice or f"update of {', '.join(self.update)}"


class Script(_Keys):
    name: Text
    category: Text = "general"
    state: State = {}
    tools: Tools = {}
    turns: list[Turn] = Field(min_length=1)


class DeclaredTool(_Keys):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    background: bool = False
    confirm: bool | Literal["application"] = False


class DeclaredAgent(_Keys):
    instructions: str
    tools: list[DeclaredTool] = []
    language: Text = "en"


class ScenarioFile(_Keys):
    version: int
    agent: Text | DeclaredAgent | None = None
    tools: Tools = {}
    scenarios: list[Script] = Field(min_length=1)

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
