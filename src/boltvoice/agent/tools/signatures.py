"""A tool's schema, from a function's type hints and docstring."""

import inspect
import logging
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.fields import FieldInfo

from boltvoice.agent.tools.context import ToolContext
from boltvoice.chat.messages import Schema
from boltvoice.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Signature:
    description: str
    schema: Schema
    context_parameter: str | None
    _model: type[pydantic.BaseModel]

    def bind(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments as the function's own types. Raises `InputError` if they are wrong."""
        try:
            checked = self._model.model_validate(arguments)
        except pydantic.ValidationError as error:
            raise InputError(describe(error)) from None
        return {str(field.alias): getattr(checked, key) for key, field in self._model.model_fields.items()}


def describe(error: pydantic.ValidationError) -> str:
    """Return the faults, short enough for a small model to act on."""
    faults = ((".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()[:5])
    return "; ".join(f"{place}: {message}" if place else message for place, message in faults)


def read_signature(function: Callable[..., object], name: str) -> Signature:
    if inspect.isasyncgenfunction(function):
        logger.warning("The tool %s yields, so its body never runs. Return one result.", name)
    docstring = docstring_parser.parse(inspect.getdoc(function) or "")
    notes = {entry.arg_name: entry.description for entry in docstring.params}
    try:
        hints = typing.get_type_hints(function, include_extras=True)
    except NameError as error:
        raise InputError(f"A type hint of the tool {name} cannot be resolved: {error}.") from None

    context_parameter = None
    fields: dict[str, Any] = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InputError(f"The tool {name} takes '{parameter}'. Give it named parameters only.")
        if parameter.name not in hints:
            raise InputError(f"The parameter '{parameter.name}' of the tool {name} needs a type hint.")
        if hints[parameter.name] is ToolContext:
            context_parameter = parameter.name
        else:
            # Fields go by number, so that a parameter may be called `schema`, `json` or `copy`.
            fields[f"field_{len(fields)}"] = _field(
                parameter, hints[parameter.name], notes.get(parameter.name)
            )
    try:
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
    except pydantic.PydanticUserError as error:
        reason = error.message.splitlines()[0].split(". ")[0]
        raise InputError(f"The tool {name} has a parameter that JSON cannot express: {reason}.") from None
    description = " ".join(f"{docstring.short_description or ''} {docstring.long_description or ''}".split())
    return Signature(description, schema, context_parameter, model)


def _field(parameter: inspect.Parameter, hint: Any, note: str | None) -> tuple[Any, Any]:
    details = [pydantic.Field(alias=parameter.name)]
    if note:
        details.append(pydantic.Field(description=" ".join(note.split())))
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default, *details], ...
    return Annotated[hint, *details], ... if parameter.default is parameter.empty else parameter.default
