"""Saying how to install what training needs."""

from importlib.util import find_spec

from boltvoice.errors import BoltvoiceError


def require_extra(*modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise BoltvoiceError(
            f"Training needs the `train` extra, and {missing[0]} is missing. "
            'In the folder that you installed boltvoice from, run: pip install ".[train]"'
        )
