"""The errors that a user can act on. Each message says what happened and what to do."""


class BoltvoiceError(Exception):
    """Something failed at run time. The command line exits with status 1."""


class InputError(BoltvoiceError, ValueError):
    """An argument, file or request is wrong. The command line exits with status 2."""


class ContextOverflowError(InputError):
    """The prompt does not fit in the model's context."""


class ModelUnavailableError(BoltvoiceError):
    """A model is not on this machine and could not be fetched."""


class EngineError(BoltvoiceError):
    """The inference engine could not start, or failed during a request."""
