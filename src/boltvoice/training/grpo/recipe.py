"""A recipe: everything that decides a training run, as one validated file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from boltvoice.errors import InputError
from boltvoice.models.folders import REPOSITORIES
from boltvoice.tasks import smalltalk
from boltvoice.tasks.families import FAMILIES
from boltvoice.yaml_fields import Keyed, Many, Maybe, Section, suggestion, unquoted_as
from boltvoice.yaml_files import read_yaml

BUNDLED = Path(__file__).with_name("recipes")
BUILT_IN = (*FAMILIES, smalltalk.FAMILY)

Whole = Annotated[int, Field(ge=0), unquoted_as(float)]  # So that `1e3` is read too.
Count = Annotated[int, Field(gt=0), unquoted_as(float)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]


class _Part(Section):
    model_config = ConfigDict(allow_inf_nan=False)


class OwnEnvironment(_Part):
    """A user's own source of tasks. Paths start from the recipe's folder."""

    name: str
    weight: Positive = 1
    agent: Maybe[str] = None
    scenarios: Maybe[str] = None
    gym: Maybe[str] = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if not (self.agent or self.scenarios or self.gym) or (self.gym and (self.agent or self.scenarios)):
            raise ValueError("Give one of agent, scenarios and gym. Scenarios may also name their agent")
        return self


class Modes(_Part):
    """A number for each mode."""

    thinking: Whole
    direct: Whole


class Rollouts(_Part):
    engine: Literal["tree", "transformers", "vllm"] = "transformers"
    per_prompt: Annotated[int, Field(ge=2)] = 8
    temperature: Positive = 1.0
    modes: Modes = Modes(direct=2, thinking=1)
    max_tokens: Modes = Modes(direct=1024, thinking=4096)

    @model_validator(mode="after")
    def _can_generate(self) -> Self:
        if not (
            self.modes.direct + self.modes.thinking and self.max_tokens.direct and self.max_tokens.thinking
        ):
            raise ValueError("At least one of the modes, and both max_tokens, must be above zero")
        return self

    def cap(self, thinking: bool) -> int:
        return self.max_tokens.thinking if thinking else self.max_tokens.direct


class Penalties(_Part):
    """Taken off a reward that runs from 0 to 1."""

    empty_answer: NotNegative = 0.5
    malformed_thought: NotNegative = 0.5
    invalid_call: NotNegative = 0.5
    repaired_call: NotNegative = 0.25


class LengthAdjustment(_Part):
    """On the judge's scale of 1 to 5."""

    reasoning_bonus: NotNegative = 0.5
    answer_bonus: NotNegative = 0.5
    top_percentile: Annotated[float, Field(gt=0, le=1)] = 0.2
    reasoning: NotNegative = 0.3
    answer: NotNegative = 0.35
    style: NotNegative = 0.05


class JudgeModel(_Part):
    model: Maybe[str] = None
    base_url: Maybe[str] = None


class Rewards(_Part):
    partial_credit: bool = False
    penalties: Penalties = Penalties()
    length: LengthAdjustment = LengthAdjustment()
    judge: JudgeModel = JudgeModel()


class Lora(_Part):
    rank: Count = 32
    alpha: Count = 64


class Optimiser(_Part):
    learning_rate: Positive = 4e-6
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup_steps: Whole = 0
    clip_low: Positive = 0.2
    clip_high: Positive = 0.28
    micro_batch: Count = 1
    precision: Literal["float32", "bfloat16"] = "float32"
    gradient_checkpointing: bool = False
    lora: Maybe[Lora] = None


class Recipe(_Part):
    version: Annotated[Literal[1], unquoted_as(int)] = 1
    model: Annotated[str, Field(min_length=1)]
    device: Literal["auto", "cpu", "gpu"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    steps: Count
    prompts_per_step: Count
    checkpoint_every: Count = 10
    held_out: Whole = 60
    environments: Keyed[NotNegative] = {}
    own_environments: Many[OwnEnvironment] = []
    rollouts: Rollouts = Rollouts()
    rewards: Rewards = Rewards()
    optimiser: Optimiser = Optimiser()
    trl: Keyed[Annotated[bool | int | float | str, unquoted_as(bool, float, str)]] = {}

    @field_validator("environments")
    @classmethod
    def _are_known(cls, weights: dict[str, float]) -> dict[str, float]:
        for name in weights.keys() - BUILT_IN:
            raise ValueError(f"There is no environment called {name!r}. {suggestion(name, BUILT_IN)}")
        return weights

    @model_validator(mode="after")
    def _has_tasks(self) -> Self:
        names = [*self.environments, *(own.name for own in self.own_environments)]
        if not (any(self.environments.values()) or self.own_environments):
            raise ValueError("Give at least one environment a weight above zero")
        if len(set(names)) < len(names):
            raise ValueError("Two environments have the same name")
        return self


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.yaml"))


def find_recipe(spec: str) -> Path:
    """Return the file that `spec` names, or the bundled recipe of that name."""
    if (path := Path(spec).expanduser()).is_file():
        return path.absolute()
    if spec in bundled_names():
        return BUNDLED / f"{spec}.yaml"
    raise InputError(f"There is no recipe called {spec!r}. Use {', '.join(bundled_names())} or a YAML file.")


def load_recipe(path: Path, **overrides: object) -> Recipe:
    """Overrides that are None are left out. The paths of models start from the recipe's folder."""
    fields = read_yaml(path, Recipe)[0].model_dump()
    judge = fields["rewards"]["judge"]
    for part in (fields, judge) if judge["model"] and not judge["base_url"] else (fields,):
        part["model"] = beside(path.parent, part["model"])
    return Recipe.model_validate(
        fields | {key: value for key, value in overrides.items() if value is not None}
    )


def beside(folder: Path, spec: str) -> str:
    """`spec` as a full path if it is one from `folder`, and otherwise as it is."""
    file, colon, attribute = spec.rpartition(":") if ".py:" in spec else (spec, "", "")
    path = folder / Path(file).expanduser()
    return f"{path.resolve()}{colon}{attribute}" if path.exists() and spec not in REPOSITORIES else spec
