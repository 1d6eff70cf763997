"""What the model, and so the user, is told of a tool's exception. The rest is for the log alone."""

import contextlib
import dis
import sys
from pathlib import PurePath

from boltvoice.chat.unicode import valid_text
from boltvoice.errors import BoltvoiceError


def explain(error: BaseException, module: str) -> str:
    """Return the exception's type, and its message only if it was meant. `module` is the tool's.

    The message of a library's exception may hold a URL with a key, a query or a path.
    """
    kind = type(error).__name__
    if isinstance(error, BoltvoiceError) or _raised_on_purpose(error, module):
        with contextlib.suppress(Exception):  # Its `__str__` may fail.
            return valid_text(f"{kind}: {error}")
    return f"{kind}: The tool failed."


def _raised_on_purpose(error: BaseException, module: str) -> bool:
    """Whether it comes from a `raise` statement of the application's own, or was handed over unraised."""
    if (step := error.__traceback__) is None:
        return True
    while step.tb_next:
        step = step.tb_next
    code, package = step.tb_frame.f_code, step.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    installed = {"site-packages", "dist-packages"}.intersection(PurePath(code.co_filename).parts)
    own = package == module.partition(".")[0] or not (installed or package in sys.stdlib_module_names)
    return own and dis.opname[code.co_code[step.tb_lasti]] == "RAISE_VARARGS"
