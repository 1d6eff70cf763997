"""A tool's schema, from a function's type hints and docstring."""

import inspect
import logging
import sys
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.fields import FieldInfo

from boltvoice.agent.tools.context import ToolContext
from boltvoice.chat.messages import Schema
from boltvoice.chat.notation import name_in_words
from boltvoice.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Signature:
    description: str
    schema: Schema
    context_parameter: str | None
    module: str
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


def name_of(function: Callable[..., object]) -> str:
    """Return a function's name, or for a callable object, its class's in snake case."""
    inner, _ = _unbound(function)
    return getattr(inner, "__name__", None) or name_in_words(type(inner).__name__).replace(" ", "_")


def read_signature(function: Callable[..., object], name: str) -> Signature:
    inner, bound = _unbound(function)
    is_object = not (inspect.isroutine(inner) or inspect.isclass(inner) or hasattr(inner, "__wrapped__"))
    code = type(inner).__call__ if is_object else inner
    if inspect.isasyncgenfunction(code):
        logger.warning("The tool %s yields, so its body never runs. Return one result.", name)
    written = vars(function).get("__doc__") if isinstance(function, partial) else None
    written = written or (code.__doc__ or inner.__doc__ if is_object else inspect.getdoc(inner))
    docstring = docstring_parser.parse(inspect.cleandoc(written or ""))
    notes = {entry.arg_name: entry.description for entry in docstring.params}

    context_parameter = None
    fields: dict[str, Any] = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name in bound:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InputError(f"The tool {name} takes '{parameter}'. Give it named parameters only.")
        hint = _hint(parameter, code, name)
        bare = typing.get_args(hint)[0] if typing.get_origin(hint) is Annotated else hint
        if bare in (ToolContext, ToolContext | None):
            context_parameter = parameter.name
        else:
            # Fields go by number, so that a parameter may be called `schema`, `json` or `copy`.
            fields[f"field_{len(fields)}"] = _field(parameter, hint, notes.get(parameter.name))
    try:
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
    except pydantic.PydanticUserError as error:
        reason = error.message.splitlines()[0].split(". ")[0]
        raise InputError(f"The tool {name} has a parameter that JSON cannot express: {reason}.") from None
    description = " ".join(f"{docstring.short_description or ''} {docstring.long_description or ''}".split())
    return Signature(description, schema, context_parameter, getattr(code, "__module__", None) or "", model)


def _unbound(function: Any) -> tuple[Any, set[str]]:
    """Return what a partial calls, and the names that it has bound, which the model may not set."""
    bound: set[str] = set()
    while isinstance(function, partial):
        function, bound = function.func, bound | set(function.keywords)
    return function, bound


def _hint(parameter: inspect.Parameter, code: Any, name: str) -> Any:
    """Each is resolved by itself, since that of a bound parameter may exist only for the type checker."""
    if parameter.annotation is parameter.empty:
        raise InputError(f"The parameter '{parameter.name}' of the tool {name} needs a type hint.")
    holder = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    names = getattr(_unbound(inspect.unwrap(code))[0], "__globals__", None) or vars(
        sys.modules[code.__module__]
    )
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]
    except NameError as error:
        raise InputError(f"A type hint of the tool {name} cannot be resolved: {error}.") from None


def _field(parameter: inspect.Parameter, hint: Any, note: str | None) -> Any:
    details = [pydantic.Field(alias=parameter.name)]
    if note:
        details.append(pydantic.Field(description=" ".join(note.split())))
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default, *details]
    annotated = Annotated[hint, *details]
    return annotated if parameter.default is parameter.empty else (annotated, parameter.default)
