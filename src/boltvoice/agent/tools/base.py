"""Tools: what the model is told about one, how its arguments are checked, and how it runs."""

import re
import string
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, overload

from boltvoice.agent.tools.context import ToolContext
from boltvoice.agent.tools.signatures import Signature, name_of, read_signature
from boltvoice.chat.messages import Schema, ToolSpec
from boltvoice.errors import InputError
from boltvoice.threads import call_anywhere

Confirm = bool | Literal["application"]

DEFAULT_TIMEOUT = 120.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Tool:
    """A tool described by a JSON Schema. Made directly, it is run by the application.

    The application sees `ToolStarted`, does the work and calls `Conversation.tool_result`. To have boltvoice
    run a function, use `@tool`, which also explains the options.
    """

    name: str
    description: str
    parameters: Schema
    background: bool = False
    confirm: Confirm = False
    question: str | None = None
    read_only: bool = False
    timeout: float | None = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,127}", self.name):
            raise InputError(f"{self.name!r} cannot name a tool. Use letters, digits, '_', '-' and '.'.")
        if self.timeout is not None and not self.timeout > 0:
            raise InputError(f"The timeout of the tool {self.name} must be above zero, or None for no limit.")
        if self.read_only and self.confirm:
            raise InputError(f"The tool {self.name} cannot be both read_only, to run early, and confirmed.")
        if self.question is not None:
            self._check_question(self.question)

    def _check_question(self, question: str) -> None:
        about = f"The question of the tool {self.name}"
        if self.confirm is not True:
            raise InputError(f"{about} would never be asked. Add confirm=True.")
        if not isinstance(question, str) or not question.strip():
            raise InputError(f"{about} is text, and cannot be empty.")
        try:
            fields = [field for _, field, _, _ in string.Formatter().parse(question) if field is not None]
        except ValueError:
            raise InputError(f"{about} has braces that do not pair. Write {{{{ for a plain one.") from None
        for name in (re.split(r"[.\[]", field)[0] for field in fields):
            if name not in self.parameters.get("properties", {}):
                raise InputError(f"{about} has {{{name}}}, and the tool has no parameter {name!r}.")

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters, background=self.background)

    @property
    def run_by_application(self) -> bool:
        return type(self).run is Tool.run

    def check(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the arguments to run with. Raises `InputError` if they are wrong."""
        from boltvoice.agent.tools.validation import validate

        validate(arguments, self.parameters)
        return arguments

    async def run(self, arguments: Mapping[str, Any], context: ToolContext) -> object:
        """Do the work, with what `check` returned. A tool that does not override this is never asked to."""
        raise NotImplementedError(f"The application runs the tool {self.name}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class FunctionTool(Tool):
    function: Callable[..., Any]
    signature: Signature

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def check(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        return self.signature.bind(arguments)

    async def run(self, arguments: Mapping[str, Any], context: ToolContext) -> object:
        if parameter := self.signature.context_parameter:
            arguments = {**arguments, parameter: context}
        return await call_anywhere(self.function, **arguments)


@overload
def tool(function: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(
    *,
    name: str | None = None,
    background: bool = False,
    confirm: Confirm = False,
    question: str | None = None,
    read_only: bool = False,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    background: bool = False,
    confirm: Confirm = False,
    question: str | None = None,
    read_only: bool = False,
    timeout: float | None = DEFAULT_TIMEOUT,
) -> FunctionTool | Callable[[Callable[..., Any]], FunctionTool]:
    """Make a function, partial or callable object into a tool. The model sees its type hints and docstring.

    Args:
        name: What the model calls it, if not by the function's name.
        background: Answer "pending" at once, and announce the outcome when it comes.
        confirm: Hold each call until the user or the application approves; with "application", only it.
        question: What the user is asked, such as "Book {day} at {time}?", with the call's arguments filled
            in. The default reads out the tool's name and arguments.
        read_only: It changes nothing, so it may run before the user's turn is final, and perhaps in vain.
        timeout: Seconds after which a call is given up, or None for no limit.
    """

    def make(function: Callable[..., Any]) -> FunctionTool:
        if not callable(function):
            raise InputError(
                "@tool's options have names, as in @tool(name=...). Its description is the docstring."
            )
        called = name or name_of(function)
        signature = read_signature(function, called)
        return FunctionTool(
            name=called,
            description=signature.description,
            parameters=signature.schema,
            background=background,
            confirm=confirm,
            question=question,
            read_only=read_only,
            timeout=timeout,
            function=function,
            signature=signature,
        )

    return make if function is None else make(function)
